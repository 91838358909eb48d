//! What each format calls the things that we read.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail, ensure};
use strum::{EnumIter, IntoEnumIterator as _, IntoStaticStr};

use super::table::column_name;

#[derive(Clone, Copy, PartialEq, EnumIter)]
pub(super) enum Format {
    /// Google Merchant Center's columns, with Meta's, OpenAI's and our own.
    Feed,
    Shopify,
    WooCommerce,
}

/// In snake case, these are the names that `[catalog.columns]` takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Column {
    Id,
    Title,
    Description,
    Link,
    ImageLink,
    AdditionalImageLink,
    Brand,
    Gtin,
    GoogleProductCategory,
    ProductType,
    Price,
    Currency,
    ListPrice,
    SalePrice,
    SalePriceEffectiveDate,
    SalePriceStartDate,
    SalePriceEndDate,
    Installment,
    SubscriptionCost,
    Availability,
    Quantity,
    InventoryQuantity,
    InventoryTracker,
    Backorders,
    Status,
    EnableCheckout,
    EnableSearch,
    ExpirationDate,
    ItemGroupId,
    ItemGroupTitle,
    Color,
    Size,
    Material,
    Pattern,
    Gender,
    AgeGroup,
    VariantOption,
    RequiresShipping,
    IsDigital,
    TaxClass,
    Taxable,
    MerchantItemId,
    ConsumerNotice,
    GiftCard,
    MinimumOrderQuantity,
    MaximumOrderQuantity,
    SoldIndividually,
    /// This and the next are WooCommerce's.
    RowId,
    RowType,
}

impl Column {
    fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a file may have it more than once.
    pub fn may_repeat(self) -> bool {
        use Column::*;
        matches!(
            self,
            AdditionalImageLink
                | ConsumerNotice
                | Description
                | Gtin
                | ImageLink
                | ProductType
                | VariantOption
        )
    }
}

impl Format {
    fn required(self) -> [Column; 3] {
        match self {
            Self::Feed => [Column::Id, Column::Title, Column::Price],
            Self::Shopify => [Column::ItemGroupId, Column::Title, Column::Price],
            Self::WooCommerce => [Column::RowType, Column::Title, Column::Price],
        }
    }

    /// Where only one value is wanted, the first of these that has one gives it.
    fn names(self, column: Column) -> Vec<&'static str> {
        use Column::*;
        let names: &[&str] = match (self, column) {
            (Self::Feed, Id) => &["id", "item_id"],
            (Self::Feed, Description) => &["description", "summary", "content"],
            (Self::Feed, Link) => &["link", "url"],
            (Self::Feed, ImageLink) => &["image_link", "image_url"],
            (Self::Feed, AdditionalImageLink) => &["additional_image_link", "additional_image_urls"],
            (Self::Feed, ProductType) => &["product_type", "product_category"],
            (Self::Feed, InventoryQuantity) => &[
                "inventory_quantity",
                "quantity_to_sell_on_facebook",
                "inventory",
                "sell_on_google_quantity",
            ],
            (Self::Feed, Status) => &["status", "visibility"],
            (Self::Feed, EnableCheckout) => &[
                "enable_checkout",
                "is_eligible_checkout",
                "native_commerce",
                "native_commerce_checkout_eligibility",
                "native_commerce_checkout_eligibility_cart_eligibility",
            ],
            (Self::Feed, EnableSearch) => &["enable_search", "is_eligible_search"],
            (Self::Feed, ItemGroupId) => &["group_id", "item_group_id"],
            (Self::Feed, Color) => &["color", "colour"],
            (Self::Feed, VariantOption) => {
                &["variant_dict", "variant_option", "additional_variant_attribute"]
            }
            (Self::Feed, TaxClass) => &["tax_class", "tax_category"],
            (Self::Feed, ConsumerNotice) => &[
                "consumer_notice",
                "consumer_notice_notice_type_notice_message",
                "consumer_notice_notice_message",
            ],
            (Self::Feed, GiftCard | InventoryTracker | Backorders | RowId | RowType) => &[],
            (Self::Feed, _) => &[column.name()],

            (Self::Shopify, Id) => &["variant_sku", "sku"],
            (Self::Shopify, ItemGroupId) => &["handle", "url_handle"],
            (Self::Shopify, GiftCard) => &["gift_card"],
            (Self::Shopify, Title) => &["title"],
            (Self::Shopify, Description) => &["body_html", "description"],
            (Self::Shopify, ImageLink) => &["variant_image", "variant_image_url"],
            (Self::Shopify, AdditionalImageLink) => &["image_src", "product_image_url"],
            (Self::Shopify, Brand) => &["vendor"],
            (Self::Shopify, Gtin) => &["variant_barcode", "barcode", "variant_barcodes", "barcodes"],
            (Self::Shopify, GoogleProductCategory) => &["google_shopping_google_product_category"],
            (Self::Shopify, ProductType) => &["product_category", "type"],
            (Self::Shopify, Price) => &["variant_price", "price"],
            (Self::Shopify, ListPrice) => &["variant_compare_at_price", "compare_at_price"],
            (Self::Shopify, InventoryQuantity) => &["variant_inventory_qty", "inventory_quantity"],
            (Self::Shopify, InventoryTracker) => &["variant_inventory_tracker", "inventory_tracker"],
            (Self::Shopify, Backorders) => {
                &["variant_inventory_policy", "continue_selling_when_out_of_stock"]
            }
            (Self::Shopify, Status) => &["status", "published", "published_on_online_store"],
            (Self::Shopify, RequiresShipping) => &["variant_requires_shipping", "requires_shipping"],
            (Self::Shopify, TaxClass) => &["variant_tax_code", "tax_code"],
            (Self::Shopify, Taxable) => &["variant_taxable", "charge_tax"],

            (Self::WooCommerce, Id) => &["sku"],
            (Self::WooCommerce, RowId) => &["id"],
            (Self::WooCommerce, RowType) => &["type"],
            (Self::WooCommerce, ItemGroupId) => &["parent"],
            (Self::WooCommerce, Title) => &["name"],
            (Self::WooCommerce, Description) => &["description", "short_description"],
            (Self::WooCommerce, ImageLink) => &["images"],
            (Self::WooCommerce, Brand) => &["brands"],
            (Self::WooCommerce, Gtin) => &["gtin,_upc,_ean,_or_isbn"],
            (Self::WooCommerce, ProductType) => &["categories"],
            (Self::WooCommerce, Price) => &["regular_price"],
            (Self::WooCommerce, SalePrice) => &["sale_price"],
            (Self::WooCommerce, SalePriceStartDate) => &["date_sale_price_starts"],
            (Self::WooCommerce, SalePriceEndDate) => &["date_sale_price_ends"],
            (Self::WooCommerce, Availability) => &["in_stock"],
            (Self::WooCommerce, InventoryQuantity) => &["stock"],
            (Self::WooCommerce, Backorders) => &["backorders_allowed"],
            (Self::WooCommerce, Status) => &["published", "visibility_in_catalog"],
            (Self::WooCommerce, TaxClass) => &["tax_class"],
            (Self::WooCommerce, Taxable) => &["tax_status"],
            (Self::WooCommerce, SoldIndividually) => &["sold_individually"],
            _ => &[],
        };
        names.to_vec()
    }

    /// The columns that hold the name and the value of a numbered option.
    fn option(self, number: usize) -> [String; 2] {
        match self {
            Self::Feed => ["category", "option"].map(|part| format!("custom_variant{number}_{part}")),
            Self::Shopify => ["name", "value"].map(|part| format!("option{number}_{part}")),
            Self::WooCommerce => ["name", "value_s"].map(|part| format!("attribute_{number}_{part}")),
        }
    }
}

/// The merchant's own names for our columns. An empty one says that the file has no such column.
/// Beside them are the file's columns that the merchant has said to ignore.
#[derive(Clone, Default)]
pub(crate) struct ColumnNames(BTreeMap<Column, String>, Vec<String>);

impl ColumnNames {
    pub fn new(listed: &BTreeMap<String, String>, ignored: &[String]) -> anyhow::Result<Self> {
        let read = |(ours, theirs): (&String, &String)| {
            let column =
                Column::iter().find(|column| column.name() == column_name(ours)).ok_or_else(|| {
                    let known: Vec<_> = Column::iter().map(Column::name).collect();
                    anyhow!(
                        "catalog.columns has {ours:?}, which is not one of our names: {}",
                        known.join(", ")
                    )
                })?;
            Ok((column, column_name(theirs)))
        };
        Ok(Self(
            listed.iter().map(read).collect::<anyhow::Result<_>>()?,
            ignored.iter().map(|name| column_name(name)).collect(),
        ))
    }

    fn positions(&self, format: Format, column: Column, header: &[String]) -> Vec<usize> {
        let wanted = match self.0.get(&column) {
            Some(theirs) => vec![theirs.as_str()],
            // A name that the merchant has given to another column does not keep its usual meaning too.
            None => format
                .names(column)
                .into_iter()
                .filter(|name| self.0.values().chain(&self.1).all(|used| used != name))
                .collect(),
        };
        let all = |name: &str| (0..header.len()).filter(|at| header[*at] == name).collect::<Vec<_>>();
        wanted.into_iter().filter(|name| !name.is_empty()).flat_map(all).collect()
    }

    /// A WooCommerce export's header in English, but for the columns that the merchant has named.
    pub(super) fn in_english(&self, header: Vec<String>) -> Vec<String> {
        let Some(english) = super::translation::english(&header) else { return header };
        let is_named = |name: &String| self.0.values().chain(&self.1).any(|theirs| theirs == name);
        header
            .into_iter()
            .zip(english)
            .map(|(theirs, ours)| if is_named(&theirs) { theirs } else { ours })
            .collect()
    }

    /// Whether the merchant has said to ignore a column, by its own name or by turning ours off.
    fn ignores(&self, format: Format, name: &str) -> bool {
        self.1.iter().any(|ignored| ignored == name)
            || self.0.keys().any(|column| format.names(*column).contains(&name))
    }

    /// The format that a header comes closest to, and the required columns that it lacks.
    pub(super) fn best_format(&self, header: &[String]) -> (Format, Vec<Column>) {
        let lacking = |format: Format| {
            let is_lacking = |column: &Column| self.positions(format, *column, header).is_empty();
            (format, format.required().into_iter().filter(is_lacking).collect::<Vec<_>>())
        };
        // Only a WooCommerce export in another language needs a name for its type.
        let formats = Format::iter()
            .filter(|format| *format == Format::WooCommerce || !self.0.contains_key(&Column::RowType));
        // One or two common names, such as `name`, do not make a sheet an export.
        let close =
            formats.map(lacking).filter(|(format, lacking)| *format == Format::Feed || lacking.len() < 2);
        close.min_by_key(|(_, lacking)| lacking.len()).unwrap_or_else(|| lacking(Format::Feed))
    }
}

/// Where one file has each column.
pub(super) struct Layout {
    pub format: Format,
    pub names: Vec<String>,
    positions: Vec<Vec<usize>>,
    /// The name and the value of each numbered option.
    pub options: Vec<[usize; 2]>,
    /// The columns that are not read, and may bear on price, stock or what is offered.
    pub in_doubt: Vec<usize>,
}

impl Layout {
    pub fn new(header: &[String], mapping: &ColumnNames) -> anyhow::Result<Self> {
        let (format, lacking) = mapping.best_format(header);
        let is_missing = |(_, theirs): &(&Column, &String)| !theirs.is_empty() && !header.contains(theirs);
        if let Some((ours, theirs)) = mapping.0.iter().find(is_missing) {
            bail!("catalog.columns says that {} is called {theirs}, and it has no such column", ours.name());
        }
        if let Some(unused) = mapping.0.keys().find(|column| format.names(**column).is_empty()) {
            bail!("catalog.columns names {}, which is not read from this kind of file", unused.name());
        }
        let lacking: Vec<_> =
            lacking.iter().filter_map(|column| format.names(*column).first().copied()).collect();
        ensure!(
            lacking.is_empty(),
            "it has no column called {}; if it has another name, say so under [catalog.columns], as in title = \"name\"",
            lacking.join(" or ")
        );
        let position = |name: String| header.iter().position(|found| *found == name);
        let option = |number| {
            let [name, value] = format.option(number).map(position);
            Some([name?, value?])
        };
        let mut layout = Self {
            format,
            in_doubt: Vec::new(),
            names: header.to_vec(),
            positions: Column::iter().map(|column| mapping.positions(format, column, header)).collect(),
            options: (1..=64).filter_map(option).collect(),
        };
        // In an export whose language is not known, any column may be the one that hides a draft.
        let is_foreign =
            format == Format::WooCommerce && !header.iter().any(|name| name == "type" || name == "published");
        let matters = |name: &str| {
            (may_matter(name) || (is_foreign && !super::translation::is_known(name)))
                && !mapping.ignores(format, name)
        };
        layout.in_doubt = layout.unread().into_iter().filter(|at| matters(layout.name(*at))).collect();
        Ok(layout)
    }

    pub fn positions(&self, column: Column) -> &[usize] {
        self.positions.get(column as usize).map_or(&[], Vec::as_slice)
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.positions(column).first().copied()
    }

    pub fn name(&self, position: usize) -> &str {
        self.names.get(position).map_or("", String::as_str)
    }

    /// Columns that have one name, where only one value could count.
    pub fn twins(&self) -> Vec<[usize; 2]> {
        let pairs = Column::iter()
            .filter(|column| !column.may_repeat())
            .flat_map(|column| self.positions(column).array_windows());
        pairs.filter(|[one, other]| self.name(*one) == self.name(*other)).copied().collect()
    }

    /// The positions of the columns that nothing reads.
    pub fn unread(&self) -> Vec<usize> {
        let read: Vec<_> = self.positions.iter().flatten().chain(self.options.iter().flatten()).collect();
        (0..self.names.len()).filter(|at| !read.contains(&at)).collect()
    }
}

/// Whether a column that we do not read may bear on price, currency, stock or visibility.
fn may_matter(name: &str) -> bool {
    const STEMS: &str = "activ amount archiv availab bestand checkout currenc deleted devise disab discontinu discount disponib draft eligib enabl \
        end_date excluded expir hidden hide included individually inventor lager loyalty menge minimum moneda msrp on_hand onhand onsale pause precio preco preis prezzo pric \
        prijs privat prix promo publish qty quantit remaining sale sell_ sellable shipping sold status stock tax units variants vat visib voorraad währung";
    // These only describe, or are the merchant's own business.
    const HARMLESS: &str = "attribute_ auto_pricing availability_date compare_at cost download_ google_shopping_ low_stock_amount metafields \
        promotion_id purchase_price shipping_class shipping_height shipping_label shipping_length shipping_weight shipping_width taxonomy unit_pric";
    let starts_a_word = |stem: &str| {
        name.match_indices(stem)
            .any(|(at, _)| at == 0 || stem.len() > 4 || name.as_bytes().get(at - 1) == Some(&b'_'))
    };
    (name.contains("price") || STEMS.split_whitespace().any(starts_a_word))
        && !HARMLESS.split(' ').any(|harmless| name.contains(harmless))
}
