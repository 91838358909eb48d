//! The column names of each catalog format, and matching them to a file's header.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail, ensure};
use strum::{EnumIter, IntoEnumIterator as _, IntoStaticStr};

use super::table::column_name;

#[derive(Clone, Copy, PartialEq, EnumIter)]
pub(super) enum Format {
    /// A product feed with Google Merchant Center's columns, plus those of Meta, OpenAI and Counterfoil.
    Feed,
    Shopify,
    WooCommerce,
}

/// A catalog column that Counterfoil reads. The variant names, in snake case, are the keys of `[catalog.columns]`.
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
    Rating,
    ShippingClass,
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
    /// The `ID` column of a WooCommerce export, which has WooCommerce's own id for the product.
    RowId,
    RowType,
}

impl Column {
    fn name(self) -> &'static str {
        self.into()
    }

    /// Whether this column may appear more than once in a file.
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

    /// Returns the header names that this format uses for a column, in order of preference. Where only one value is
    /// needed, the first non-blank cell is used.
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
            (Self::Feed, Rating) => &["rating", "star_rating", "product_review_rating"],
            (Self::Feed, ShippingClass) => &["shipping_class", "shipping_label"],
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
            (Self::WooCommerce, ShippingClass) => &["shipping_class"],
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

    /// Returns the two header names, as [name column, value column], for the variant option (such as size) with this
    /// number. In a Shopify export, option 1 has `option1_name` and `option1_value`.
    fn option(self, number: usize) -> [String; 2] {
        match self {
            Self::Feed => ["category", "option"].map(|part| format!("custom_variant{number}_{part}")),
            Self::Shopify => ["name", "value"].map(|part| format!("option{number}_{part}")),
            Self::WooCommerce => ["name", "value_s"].map(|part| format!("attribute_{number}_{part}")),
        }
    }
}

/// The merchant's settings for the catalog's columns. The first field maps Counterfoil's columns to the file's header
/// names, where an empty name means that the file has no such column. The second field lists headers to ignore.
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
            // A header that the merchant has mapped to another column, or ignored, loses its default meaning.
            None => format
                .names(column)
                .into_iter()
                .filter(|name| self.0.values().chain(&self.1).all(|used| used != name))
                .collect(),
        };
        let all = |name: &str| (0..header.len()).filter(|at| header[*at] == name).collect::<Vec<_>>();
        wanted.into_iter().filter(|name| !name.is_empty()).flat_map(all).collect()
    }

    /// Translates a WooCommerce export's header to English, except for names that the merchant has mapped or ignored.
    /// Any other header is returned unchanged.
    pub(super) fn in_english(&self, header: Vec<String>) -> Vec<String> {
        let Some(english) = super::translation::english(&header) else { return header };
        let is_named = |name: &String| self.0.values().chain(&self.1).any(|theirs| theirs == name);
        header
            .into_iter()
            .zip(english)
            .map(|(theirs, ours)| if is_named(&theirs) { theirs } else { ours })
            .collect()
    }

    /// Whether the merchant has chosen to ignore the header `name`, either by listing it as ignored or by overriding
    /// the column that would normally read it.
    fn ignores(&self, format: Format, name: &str) -> bool {
        self.1.iter().any(|ignored| ignored == name)
            || self.0.keys().any(|column| format.names(*column).contains(&name))
    }

    /// Returns the catalog format that best matches a header, and that format's required columns that are missing.
    pub(super) fn best_format(&self, header: &[String]) -> (Format, Vec<Column>) {
        let lacking = |format: Format| {
            let is_lacking = |column: &Column| self.positions(format, *column, header).is_empty();
            (format, format.required().into_iter().filter(is_lacking).collect::<Vec<_>>())
        };
        // A mapping for `row_type` implies a WooCommerce export in another language.
        let formats = Format::iter()
            .filter(|format| *format == Format::WooCommerce || !self.0.contains_key(&Column::RowType));
        // A common header such as `name` is not enough to identify a Shopify or WooCommerce export.
        let close =
            formats.map(lacking).filter(|(format, lacking)| *format == Format::Feed || lacking.len() < 2);
        close.min_by_key(|(_, lacking)| lacking.len()).unwrap_or_else(|| lacking(Format::Feed))
    }
}

/// A catalog file's detected format and the position of each column in it.
pub(super) struct Layout {
    pub format: Format,
    pub names: Vec<String>,
    positions: Vec<Vec<usize>>,
    /// The positions, as [name column, value column], of each variant option (such as size or color) in the file.
    pub options: Vec<[usize; 2]>,
    /// The positions of the unrecognized columns that might affect price, stock or visibility.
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
        // In an export in an unknown language, any unrecognized column could be the one that marks drafts.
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

    /// Finds duplicate headers among the columns that may appear only once. Returns the positions of each duplicate
    /// pair, as [earlier, later].
    pub fn twins(&self) -> Vec<[usize; 2]> {
        let pairs = Column::iter()
            .filter(|column| !column.may_repeat())
            .flat_map(|column| self.positions(column).array_windows());
        pairs.filter(|[one, other]| self.name(*one) == self.name(*other)).copied().collect()
    }

    /// Returns the positions of the file's columns that Counterfoil does not read.
    pub fn unread(&self) -> Vec<usize> {
        let read: Vec<_> = self.positions.iter().flatten().chain(self.options.iter().flatten()).collect();
        (0..self.names.len()).filter(|at| !read.contains(&at)).collect()
    }
}

/// Whether an unrecognized column's name suggests that it affects price, currency, stock or visibility.
fn may_matter(name: &str) -> bool {
    const STEMS: &str = "activ amount archiv availab bestand checkout currenc deleted devise disab discontinu discount disponib draft eligib enabl \
        end_date excluded expir hidden hide included individually inventor lager loyalty menge minimum moneda msrp on_hand onhand onsale pause precio preco preis prezzo pric \
        prijs privat prix promo publish qty quantit remaining sale sell_ sellable shipping sold status stock tax units variants vat visib voorraad währung";
    // These columns are only descriptive, or are internal to the merchant.
    const HARMLESS: &str = "attribute_ auto_pricing availability_date compare_at cost download_ google_shopping_ low_stock_amount metafields \
        promotion_id purchase_price shipping_class shipping_height shipping_label shipping_length shipping_weight shipping_width taxonomy unit_pric";
    let starts_a_word = |stem: &str| {
        name.match_indices(stem)
            .any(|(at, _)| at == 0 || stem.len() > 4 || name.as_bytes().get(at - 1) == Some(&b'_'))
    };
    (name.contains("price") || STEMS.split_whitespace().any(starts_a_word))
        && !HARMLESS.split(' ').any(|harmless| name.contains(harmless))
}
