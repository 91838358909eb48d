//! The columns that Counterfoil reads, and what each catalog format calls them.

use strum::{EnumIter, IntoStaticStr};

pub(super) const MAX_OPTIONS: usize = 64;

#[derive(Clone, Copy, PartialEq, EnumIter)]
pub(super) enum Format {
    /// A product feed with Google Merchant Center's columns, plus those of Meta, OpenAI and Counterfoil.
    Feed,
    Shopify,
    WooCommerce,
    Wix,
    Magento,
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
    Tags,
    Weight,
    DownloadLink,
    Surcharge,
    DiscountMode,
    DiscountValue,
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
    pub fn name(self) -> &'static str {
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
                | DownloadLink
                | Gtin
                | ImageLink
                | ProductType
                | VariantOption
        )
    }
}

impl Format {
    pub fn required(self) -> [Column; 3] {
        match self {
            Self::Feed | Self::Magento => [Column::Id, Column::Title, Column::Price],
            Self::Shopify => [Column::ItemGroupId, Column::Title, Column::Price],
            Self::WooCommerce | Self::Wix => [Column::RowType, Column::Title, Column::Price],
        }
    }

    /// Whether a header has a name that only this format uses.
    pub fn is_marked_by(self, header: &[String]) -> bool {
        let has = |name: &str| header.iter().any(|found| found == name);
        match self {
            Self::Wix => has("fieldtype"),
            Self::Magento => {
                has("sku")
                    && has("name")
                    && !has("title")
                    && ["qty", "special_price", "attribute_set_code"].into_iter().any(has)
            }
            _ => false,
        }
    }

    /// Whether this format's reader uses a column, if only one that the merchant has mapped.
    pub fn reads(self, column: Column) -> bool {
        use Column::*;
        let describes = matches!(
            column,
            Brand | Rating | Tags | Gtin | GoogleProductCategory | ProductType | Weight | ShippingClass
        );
        let is_for_every_row = describes
            || matches!(
                column,
                Currency
                    | ListPrice
                    | SalePrice
                    | SalePriceEffectiveDate
                    | SalePriceStartDate
                    | SalePriceEndDate
            )
            || matches!(column, Quantity | Status | EnableSearch | TaxClass | DownloadLink)
            || matches!(column, MinimumOrderQuantity | MaximumOrderQuantity | SoldIndividually);
        is_for_every_row || !self.names(column).is_empty()
    }

    /// Whether a column of this format only looks as if it bore on a sale, or is one that its reader finds by name.
    pub fn has_no_use_for(self, name: &str) -> bool {
        let starts: &[&str] = match self {
            Self::Wix => &["preorder", "totalunits"],
            Self::Magento => &[
                "use_config_",
                "bundle_",
                "map_",
                "msrp_",
                "downloadable_",
                "deferred_stock_update",
                "gift_message_available",
                "hide_from_product_page",
                "is_qty_decimal",
                "notify_on_stock_below",
                "manage_stock",
                "out_of_stock_qty",
                "qty_increments",
                "enable_qty_increments",
                "visibility",
            ],
            _ => &[],
        };
        starts.iter().any(|start| name.starts_with(start))
    }

    /// Returns the header names that this format uses for a column, in order of preference. Where only one value is
    /// needed, the first non-blank cell is used.
    pub fn names(self, column: Column) -> Vec<&'static str> {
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
            (Self::Feed, Tags) => &["tags", "keywords"],
            (Self::Feed, Weight) => &[
                "weight",
                "shipping_weight",
                "weight_kg",
                "weight_g",
                "weight_lb",
                "weight_lbs",
                "weight_oz",
            ],
            (Self::Feed, GiftCard | InventoryTracker | Backorders | RowId | RowType) => &[],
            (Self::Feed, Surcharge | DiscountMode | DiscountValue) => &[],
            (Self::Feed, _) => &[column.name()],

            (Self::Shopify, Id) => &["variant_sku", "sku"],
            (Self::Shopify, ItemGroupId) => &["handle", "url_handle"],
            (Self::Shopify, GiftCard) => &["gift_card"],
            (Self::Shopify, Title) => &["title"],
            (Self::Shopify, Description) => &["body_html", "description"],
            (Self::Shopify, ImageLink) => &["variant_image", "variant_image_url"],
            (Self::Shopify, AdditionalImageLink) => &["image_src", "product_image_url"],
            (Self::Shopify, Tags) => &["tags"],
            (Self::Shopify, Weight) => &["variant_grams", "weight_value_grams"],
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
            (Self::WooCommerce, Tags) => &["tags"],
            (Self::WooCommerce, Weight) => &["weight_kg", "weight_g", "weight_lbs", "weight_oz", "weight"],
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
            (Self::WooCommerce, Status) => &["published"],
            (Self::WooCommerce, EnableSearch) => &["visibility_in_catalog"],
            (Self::WooCommerce, DownloadLink) => &["download_url", "download_link"],
            (_, DownloadLink) => &["download_link"],
            (Self::WooCommerce, TaxClass) => &["tax_class"],
            (Self::WooCommerce, Taxable) => &["tax_status"],
            (Self::WooCommerce, SoldIndividually) => &["sold_individually"],

            (Self::Wix, Id) => &["sku"],
            (Self::Wix, ItemGroupId) => &["handleid", "handle"],
            (Self::Wix, RowType) => &["fieldtype"],
            (Self::Wix, Title) => &["name"],
            (Self::Wix, ProductType) => &["collection", "categoryslugs"],
            (Self::Wix, Description) => &["description", "plaindescription"],
            (Self::Wix, AdditionalImageLink) => &["productimageurl", "media"],
            (Self::Wix, ListPrice) => &["strikethroughprice"],
            (Self::Wix, Gtin) => &["barcode"],
            (Self::Wix, Status) => &["visible"],
            (Self::Wix, InventoryQuantity) => &["inventory"],
            (Self::Wix, DiscountMode) => &["discountmode"],
            (Self::Wix, DiscountValue) => &["discountvalue"],
            (Self::Wix, Brand | Price | Surcharge | Weight) => &[column.name()],

            (Self::Magento, Id) => &["sku"],
            (Self::Magento, RowType) => &["product_type"],
            (Self::Magento, Title) => &["name"],
            (Self::Magento, Description) => &["description", "short_description"],
            (Self::Magento, ImageLink) => &["base_image"],
            (Self::Magento, Tags) => &["meta_keywords"],
            (Self::Magento, ProductType) => &["categories"],
            (Self::Magento, SalePrice) => &["special_price"],
            (Self::Magento, SalePriceStartDate) => &["special_price_from_date", "special_from_date"],
            (Self::Magento, SalePriceEndDate) => &["special_price_to_date", "special_to_date"],
            (Self::Magento, Availability) => &["is_in_stock"],
            (Self::Magento, InventoryQuantity) => &["qty"],
            (Self::Magento, Backorders) => &["allow_backorders"],
            (Self::Magento, Status) => &["product_online", "status"],
            (Self::Magento, TaxClass) => &["tax_class_name"],
            (Self::Magento, MinimumOrderQuantity) => &["min_cart_qty"],
            (Self::Magento, MaximumOrderQuantity) => &["max_cart_qty"],
            (Self::Magento, Brand | Price | Weight) => &[column.name()],
            _ => &[],
        };
        names.to_vec()
    }

    /// Returns the header names of the variant option with this number: those for its name, and those for its value.
    pub fn option(self, number: usize) -> [Vec<String>; 2] {
        let patterns: [&[&str]; 2] = match self {
            Self::Feed => [&["custom_variant#_category"], &["custom_variant#_option"]],
            Self::Shopify => [&["option#_name"], &["option#_value"]],
            Self::WooCommerce => [&["attribute_#_name"], &["attribute_#_value_s"]],
            Self::Wix => [&["productoptionname#"], &["productoptiondescription#", "productoptionchoices#"]],
            Self::Magento => [&[], &[]],
        };
        patterns.map(|names| names.iter().map(|name| name.replace('#', &number.to_string())).collect())
    }
}
