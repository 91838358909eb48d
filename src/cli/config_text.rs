//! Builds the text of a new configuration file from the templates.

pub(super) const TEMPLATE: &str = include_str!("../../config/counterfoil.toml");

/// Returns the configuration `text` with `key` set to `value` on the first line that sets it, even if that line is
/// commented out. The line's trailing comment is kept.
pub(super) fn with_setting(text: &str, key: &str, value: &str) -> String {
    let is_it = |line: &&str| line.trim_start_matches("# ").starts_with(&format!("{key} = "));
    let Some(line) = text.lines().find(is_it) else { return text.into() };
    let setting = format!("{key} = {value}");
    let new =
        line.split_once("  # ").map_or(setting.clone(), |(_, remark)| format!("{setting:<33}  # {remark}"));
    text.replacen(&format!("\n{line}\n"), &format!("\n{new}\n"), 1)
}

/// Returns the configuration template for a shop: without the flight settings, and with sample merchant details.
pub(super) fn shop_template() -> String {
    let is_for_flights = |table: &&str| {
        ["[quotes]", "[fares]", "[guests]", "[[buyers]]"].iter().any(|name| table.contains(name))
    };
    let text = TEMPLATE.split("\n\n").filter(|table| !is_for_flights(table)).collect::<Vec<_>>().join("\n\n");
    let lines = text.lines().filter(|line| !line.starts_with("require_envelope"));
    let text = lines.map(|line| format!("{line}\n")).collect::<String>().replace(" SERPAPI_API_KEY,", "");
    let details = include_str!("../../config/shop-merchant.toml");
    let text = text.replacen("\n\n[rail]", &format!("\n{details}\n[rail]"), 1);
    let ours =
        [("id", "\"my-shop\""), ("name", "\"My Shop\""), ("category", "\"retail\""), ("refundable", "true")];
    ours.into_iter().fold(text, |text, (key, value)| with_setting(&text, key, value))
}
