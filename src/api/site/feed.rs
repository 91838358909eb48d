//! `/feed.tsv`: the catalog as a Google Merchant Center product feed, at current prices. It omits stock counts, which
//! would reveal each product's sales.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use counterfoil_verify::money::Money;

use crate::api::common::reply;
use crate::api::{RequestMeta, Routes, Services, Site};
use crate::model::{Choice, Refusal, Taxonomy, Variant};

const COLUMNS: [&str; 20] = [
    "id",
    "title",
    "description",
    "link",
    "image_link",
    "additional_image_link",
    "availability",
    "price",
    "sale_price",
    "item_group_id",
    "color",
    "size",
    "material",
    "pattern",
    "variant_option",
    "brand",
    "gtin",
    "google_product_category",
    "product_type",
    "native_commerce",
];
/// The product option names that map to the feed's color, size, material and pattern columns.
const OPTIONS: [&[&str]; 4] = [&["color", "colour"], &["size"], &["material"], &["pattern"]];

/// How long a rendered feed is cached, as a multiple of the time it took to render. This limits the CPU time that
/// untrusted callers can use up.
const KEPT_FOR: u32 = 20;

pub(in crate::api) fn routes(site: &Site) -> Routes {
    let latest = Arc::new(tokio::sync::Mutex::new(None::<(Bytes, Instant)>));
    let handler = async move |State(services): State<Arc<Services>>,
                              Extension(meta): Extension<RequestMeta>| {
        // Runs as its own task, so that a client that disconnects and retries cannot start a second, parallel
        // rendering.
        let feed = tokio::spawn(async move {
            let mut latest = latest.lock().await;
            if let Some((feed, _)) = latest.as_ref().filter(|(_, until)| Instant::now() < *until) {
                return Ok(feed.clone());
            }
            let start = Instant::now();
            let variants = services.shop.backend.variants(services.clock.now()).await?;
            let feed = tokio::task::spawn_blocking(|| render(variants))
                .await
                .ok()
                .flatten()
                .ok_or_else(Refusal::crashed)?;
            Ok(latest.insert((feed, Instant::now() + start.elapsed() * KEPT_FOR)).0.clone())
        });
        let feed = feed.await.unwrap_or_else(|_| Err(Refusal::crashed()));
        reply::answer(
            &meta,
            feed.map(|feed| ([(header::CONTENT_TYPE, "text/tab-separated-values; charset=utf-8")], feed)),
        )
    };
    if site.has_shop { Routes::new().route("/feed.tsv", get(handler)) } else { Routes::new() }
}

fn render(variants: impl Iterator<Item = Variant>) -> Option<Bytes> {
    let mut writer = csv::WriterBuilder::new().delimiter(b'\t').from_writer(Vec::new());
    writer.write_record(COLUMNS).ok()?;
    for variant in variants {
        writer.write_record(row(&variant).map(cell)).ok()?;
    }
    writer.into_inner().ok().map(Into::into)
}

/// Makes text safe for a cell of the feed: control characters become spaces, and text that looks like a spreadsheet
/// formula gets a leading space, which feed readers drop.
fn cell(text: String) -> String {
    let text = text.replace(char::is_control, " ");
    if text.starts_with(['=', '+', '-', '@']) { format!(" {text}") } else { text }
}

fn row(variant: &Variant) -> [String; COLUMNS.len()] {
    let details = &variant.details;
    let text = |text: Option<&String>| text.cloned().unwrap_or_default();
    let amount = |money: Money| format!("{} {}", money.major(), money.currency());
    let is_called =
        |choice: &Choice, names: &[&str]| names.iter().any(|name| choice.name.eq_ignore_ascii_case(name));
    let [color, size, material, pattern] = OPTIONS.map(|names| {
        text(variant.options.iter().find(|choice| is_called(choice, names)).map(|choice| &choice.label))
    });
    let others =
        variant.options.iter().filter(|choice| !OPTIONS.iter().any(|names| is_called(choice, names)));
    let others = others
        .map(|Choice { name, label }| [name, label].map(|part| part.replace([':', ','], " ")).join(":"));
    let category = |taxonomy| {
        text(details.categories.iter().find(|each| each.taxonomy == taxonomy).map(|each| &each.value))
    };
    [
        variant.id.clone(),
        variant.title(),
        details.description.as_ref().or(variant.description.as_ref()).unwrap_or(&details.title).clone(),
        text(variant.link.as_ref()),
        text(variant.images().next()),
        variant.images().skip(1).take(10).map(|url| url.replace(',', "%2C")).collect::<Vec<_>>().join(","),
        <&str>::from(variant.availability).into(),
        amount(variant.list_price.unwrap_or(variant.price)),
        variant.list_price.map(|_| amount(variant.price)).unwrap_or_default(),
        variant.product_id.as_deref().filter(|id| *id != variant.id).unwrap_or_default().into(),
        color,
        size,
        material,
        pattern,
        others.collect::<Vec<_>>().join(","),
        text(details.brand.as_ref()),
        text(variant.gtin.as_ref()),
        category(Taxonomy::GoogleProductCategory),
        category(Taxonomy::Merchant),
        variant.allows_native_checkout.to_string(),
    ]
}
