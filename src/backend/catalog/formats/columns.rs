//! Matches a file's header to a catalog format and its columns.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use strum::IntoEnumIterator as _;

use super::names::{Column, Format, MAX_OPTIONS};
use super::table::column_name;
use super::translation;

/// The merchant's settings for the catalog's columns. Each value is a name in the file's header.
#[derive(Clone, Default)]
pub(crate) struct ColumnNames {
    /// An empty name means that the file has no such column.
    columns: BTreeMap<Column, String>,
    /// Keyed by Shopify's names for a variant's options, such as `option1_name` and `option1_value`.
    options: BTreeMap<String, String>,
    ignored: Vec<String>,
}

fn option_keys(number: usize) -> [String; 2] {
    ["name", "value"].map(|part| format!("option{number}_{part}"))
}

impl ColumnNames {
    pub fn new(listed: &BTreeMap<String, String>, ignored: &[String]) -> anyhow::Result<Self> {
        let mut names =
            Self { ignored: ignored.iter().map(|name| column_name(name)).collect(), ..Self::default() };
        for (key, theirs) in listed {
            let (ours, theirs) = (column_name(key), column_name(theirs));
            let is_documented = |column: &Column| Format::Feed.names(*column).contains(&ours.as_str());
            if let Some(column) =
                Column::iter().find(|column| column.name() == ours).or(Column::iter().find(is_documented))
            {
                names.columns.insert(column, theirs);
            } else if (1..=MAX_OPTIONS).flat_map(option_keys).any(|known| known == ours) {
                names.options.insert(ours, theirs);
            } else {
                let known: Vec<_> = Column::iter().map(Column::name).collect();
                bail!(
                    "catalog.columns has {key:?}, which is not one of our names: {}, option1_name, option1_value",
                    known.join(", ")
                );
            }
        }
        Ok(names)
    }

    /// Whether the merchant has mapped or ignored a header, which then loses its usual meaning.
    fn has(&self, name: &str) -> bool {
        self.columns.values().chain(self.options.values()).chain(&self.ignored).any(|used| used == name)
    }

    fn mapped(&self, format: Format, column: Column) -> Option<&String> {
        // The docs call the stock count `quantity`, whatever the format.
        let is_the_count = column == Column::InventoryQuantity && format != Format::Feed;
        self.columns.get(&column).or(self.columns.get(&Column::Quantity).filter(|_| is_the_count))
    }

    fn positions(&self, format: Format, column: Column, header: &[String]) -> Vec<usize> {
        let wanted = match self.mapped(format, column) {
            // Shopify leaves a market's price blank where it is the usual one.
            Some(theirs)
                if (format, column) == (Format::Shopify, Column::Price) && theirs.starts_with("price_") =>
            {
                [vec![theirs.as_str()], format.names(column)].concat()
            }
            Some(theirs) => vec![theirs.as_str()],
            None => format.names(column).into_iter().filter(|name| !self.has(name)).collect(),
        };
        let all = |name: &str| (0..header.len()).filter(|at| header[*at] == name).collect::<Vec<_>>();
        wanted.into_iter().filter(|name| !name.is_empty()).flat_map(all).collect()
    }

    /// Returns the positions of each variant option's name and value.
    fn options(&self, format: Format, header: &[String]) -> Vec<[usize; 2]> {
        let option = |number| {
            let mut parts = option_keys(number).into_iter().zip(format.option(number)).map(|(key, usual)| {
                let wanted = self.options.get(&key).map_or(usual, |theirs| vec![theirs.clone()]);
                header.iter().position(|name| wanted.contains(name))
            });
            Some([parts.next()??, parts.next()??])
        };
        (1..=MAX_OPTIONS).filter_map(option).collect()
    }

    /// Returns a WooCommerce export's header in English, except for names that the merchant has mapped or ignored. Any
    /// other header is unchanged. The flag says whether some names may have been left untranslated.
    pub(super) fn in_english(&self, header: &[String]) -> (Vec<String>, bool) {
        let Some((english, is_by_name)) = translation::english(header) else { return (header.into(), false) };
        let chosen = header
            .iter()
            .zip(english)
            .map(|(theirs, ours)| if self.has(theirs) { theirs.clone() } else { ours });
        (chosen.collect(), is_by_name)
    }

    /// Whether the merchant has chosen to ignore the header `name`, either by listing it as ignored or by overriding
    /// the column that would normally read it.
    fn ignores(&self, format: Format, name: &str) -> bool {
        let is_overridden =
            |column| self.mapped(format, column).is_some() && format.names(column).contains(&name);
        self.has(name) || Column::iter().any(is_overridden)
    }

    /// Returns the catalog format that best matches a header, and that format's required columns that are missing.
    pub(super) fn best_format(&self, header: &[String]) -> (Format, Vec<Column>) {
        let lacking = |format: Format| {
            let is_lacking = |column: &Column| self.positions(format, *column, header).is_empty();
            (format, format.required().into_iter().filter(is_lacking).collect::<Vec<_>>())
        };
        // A mapping for `row_type` implies a WooCommerce export in another language.
        let formats = Format::iter().filter(|format| {
            *format == Format::WooCommerce
                || !self.columns.contains_key(&Column::RowType)
                || format.is_marked_by(header)
        });
        // A common header such as `name` is not enough to identify a Shopify or WooCommerce export.
        let close = formats.map(lacking).filter(|(format, lacking)| match format {
            Format::Feed => true,
            Format::Magento | Format::Wix => format.is_marked_by(header),
            _ => lacking.len() < 2,
        });
        let is_mapped_as_a_feed =
            self.columns.contains_key(&Column::Id) && self.columns.contains_key(&Column::Title);
        let rank = |(format, lacking): &(Format, Vec<_>)| {
            (lacking.len(), is_mapped_as_a_feed || !format.is_marked_by(header))
        };
        close.min_by_key(rank).unwrap_or_else(|| lacking(Format::Feed))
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
        let (header, is_translated) = &mapping.in_english(header);
        let (format, lacking) = mapping.best_format(header);
        let mapped = mapping.columns.iter().map(|(column, theirs)| (column.name(), theirs));
        for (ours, theirs) in mapped.chain(mapping.options.iter().map(|(key, theirs)| (key.as_str(), theirs)))
        {
            ensure!(
                theirs.is_empty() || header.contains(theirs),
                "catalog.columns says that {ours} is called {theirs}, and it has no such column"
            );
        }
        if let Some(unused) = mapping.columns.keys().find(|column| !format.reads(**column)) {
            bail!("catalog.columns names {}, which is not read from this kind of file", unused.name());
        }
        let lacking: Vec<_> =
            lacking.iter().filter_map(|column| format.names(*column).first().copied()).collect();
        ensure!(
            lacking.is_empty(),
            "it has no column called {}; if it has another name, say so under [catalog.columns], as in title = \"name\"",
            lacking.join(" or ")
        );
        let mut layout = Self {
            format,
            in_doubt: Vec::new(),
            names: header.to_vec(),
            positions: Column::iter().map(|column| mapping.positions(format, column, header)).collect(),
            options: mapping.options(format, header),
        };
        // In an export in another language, any unrecognized column could be the one that marks drafts.
        let is_foreign = format == Format::WooCommerce
            && (*is_translated || !header.iter().any(|name| name == "type" || name == "published"));
        let matters = |name: &str| {
            (may_matter(name) || (is_foreign && !translation::is_known(name)))
                && !format.has_no_use_for(name)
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
