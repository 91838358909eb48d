//! Pricing tests, including property tests over random shops and carts with fixed seeds.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::pricing::{Counts, price};
use super::{Catalog, PricingRules};
use crate::config::Config;
use crate::model::{PricedCart, tax_by_rate};

fn priced(tables: &str, products: &str, cart: Value) -> PricedCart {
    let config = Config::parse(tables, Path::new("")).unwrap();
    let now = Timestamp::UNIX_EPOCH;
    let rules = PricingRules::new(&config).unwrap();
    let reading = crate::app::reading_rules(&config).unwrap();
    let catalog = Catalog::default().followed_by(products, now, &reading).unwrap();
    let counts = Counts { left: HashMap::new(), used_up: HashSet::new() };
    price(&serde_json::from_value(cart).unwrap(), &catalog.listings, &counts, &rules, now).ok().unwrap()
}

/// The tax rates that the tests choose from, in thousandths of a percent.
const RATES: [u64; 5] = [0, 5_500, 7_000, 8_875, 19_000];

/// Prices a random cart in a random shop. Returns (priced cart, standard tax rate in thousandths of a percent, whether
/// shipping is taxed). With `is_plain`, the shop uses only the features of Counterfoil 0.1, such as a single tax rate.
fn any_order(random: &mut fastrand::Rng, is_plain: bool) -> (PricedCart, u64, bool) {
    let amount = |random: &mut fastrand::Rng| {
        let scale = random.choice([1, 30, 100_000]).unwrap();
        let cents = random.u64(1..100);
        format!("{}.{cents:02}", random.u64(..scale))
    };
    let rates = [(); 3].map(|()| (random.choice(RATES).unwrap(), random.bool()));
    let mut tables = format!("catalog.prices_include_tax = {}\n", random.bool());
    tables += &format!("[[shipping]]\nid = 'post'\ntitle = 'Post'\nprice = '{}'\n", amount(random));
    tables += if !is_plain && random.bool() { "free_over = 40\n" } else { "" };
    let off = if random.bool() {
        format!("percent = {}", random.u8(..=100))
    } else {
        format!("amount = '{}'", amount(random))
    };
    tables += &format!(
        "[[discounts]]\ncode = 'OFF'\ncombines = true\n{off}\n{}",
        if !is_plain && random.bool() { "products = [0, 2]\n" } else { "" }
    );
    for ((rate, on_shipping), class) in
        rates.iter().zip(["standard", "a", "b"]).take(if is_plain { 1 } else { 3 })
    {
        tables += &format!(
            "[[taxes]]\npercent = {}\non_shipping = {on_shipping}\nclass = '{class}'\n",
            *rate as f64 / 1e3
        );
    }
    if !is_plain {
        for class in ["standard", "a", "b"].iter().take(3 * usize::from(random.bool())) {
            let (rate, on_shipping) = (random.choice(RATES).unwrap() as f64 / 1e3, random.bool());
            tables += &format!(
                "[[taxes]]\nname = 'Second'\npercent = {rate}\non_shipping = {on_shipping}\nclass = '{class}'\n"
            );
        }
        let (off, is_free) = (amount(random), random.bool());
        tables += &format!(
            "[[discounts]]\ncode = 'MORE'\namount = '{off}'\nfree_shipping = {is_free}\ncombines = {}\n",
            random.bool()
        );
    }
    let mut products = "id,title,price,tax_class,requires_shipping,taxable\n".to_owned();
    for id in 0..5 {
        let [ships, is_taxed] = [(); 2].map(|()| is_plain || random.u8(..4) > 0);
        products += &format!(
            "{id},Thing,{},{},{ships},{is_taxed}\n",
            amount(random),
            if is_plain { "" } else { random.choice(["", "a", "b"]).unwrap() }
        );
    }
    let lines: Vec<_> = (0..random.u8(1..8))
        .map(|_| json!({"item": {"id": random.u8(..5).to_string()}, "quantity": random.u8(1..9)}))
        .collect();
    let cart = json!({"lines_made": 0, "lines": lines, "codes": ["off", "more"], "destination": {"address_country": "DE"}});
    (priced(&tables, &products, cart), rates[0].0, rates[0].1)
}

#[test]
fn the_parts_always_sum_to_the_total() {
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..1000 {
        let (priced, ..) = any_order(&mut random, false);
        let sum = |part: fn(&crate::model::LineShare) -> u64| priced.shares.iter().map(part).sum::<u64>();
        assert_eq!(sum(|share| share.discount), priced.subtotal() - priced.discounted());
        assert_eq!(
            (sum(|share| share.shipping), sum(|share| share.tax())),
            (priced.shipping(), priced.tax.unwrap_or(0))
        );
        let mut total = 0;
        for (line, share) in priced.lines.iter().zip(&priced.shares) {
            assert!(share.discount <= line.amount() && !(line.is_virtual && share.shipping > 0));
            total += line.amount() - share.discount
                + share.shipping
                + if priced.tax_is_included { 0 } else { share.tax() };
        }
        let shown = priced.totals();
        assert_eq!(shown.iter().rev().skip(1).map(|each| each.amount).sum::<i64>(), total.cast_signed());
        assert_eq!(priced.total(), total);
        let taxes = tax_by_rate(&priced.shares);
        assert_eq!(taxes.iter().map(|each| each.tax).sum::<u64>(), priced.tax.unwrap_or(0));
        for at_rate in taxes {
            let exact = at_rate.taxable as f64 * at_rate.percent.parse::<f64>().unwrap() / 100.0;
            // Where prices include two taxes, the taxable amount also bears the other's rounding on each line.
            let is_stacked =
                priced.tax_is_included && priced.shares.iter().any(|share| share.taxes.len() > 1);
            let slack = if is_stacked { 0.19 * 2.0 * priced.lines.len() as f64 } else { 0.0 };
            assert!((at_rate.tax as f64 - exact).abs() < 0.6 + slack, "{} is not {exact}", at_rate.tax);
        }
    }
}

/// Checks that tax totals match release 0.1, which applied one rate to the whole order and rounded once.
#[test]
fn the_first_releases_rules_give_the_totals_that_they_gave() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let (priced, rate, on_shipping) = any_order(&mut random, true);
        let base = priced.discounted() + if on_shipping { priced.shipping() } else { 0 };
        let whole = 100_000 + if priced.tax_is_included { rate } else { 0 };
        assert_eq!(priced.tax.unwrap_or(0), (2 * base * rate + whole) / (2 * whole));
    }
}

#[test]
fn the_most_specific_tax_applies() {
    let tables = r#"
        shipping = [{id = "post", title = "Post", price = 0}]
        taxes = [
            {country = "US", percent = 1},
            {country = "US", region = "NY", percent = 2},
            {country = "US", postal_codes = ["100*", "11200...11299"], percent = 3},
            {country = "US", postal_codes = [10001], percent = 4},
            {class = "Zero rate", percent = 0},
            {country = "GB", postal_codes = ["SW1A 1AA"], percent = 5},
        ]"#;
    let tax = |item: &str, country: &str, region: &str, code: Option<&str>| {
        let to = json!({"address_country": country, "address_region": region, "postal_code": code, "street_address": "1", "address_locality": "A"});
        let cart = json!({"lines_made": 0, "lines": [{"item": {"id": item}, "quantity": 1}], "codes": [], "destination": to});
        let priced = priced(tables, "id,title,price,tax_class\na,A,1,\nz,Z,1,zero-rate\n", cart);
        priced.first_error().map_or(Ok(priced.tax), |error| Err(error.code.clone()))
    };
    for (region, code, rate) in [
        ("OR", "97201", 1),
        ("NY", "14201", 2),
        ("NY", "10002", 3),
        ("NY", "11215", 3),
        ("NY", "10001-1234", 4),
    ] {
        assert_eq!(
            (tax("a", "US", region, Some(code)), tax("z", "US", region, Some(code))),
            (Ok(Some(rate)), Ok(Some(0)))
        );
    }
    assert_eq!(
        [Some("sw1a1aa"), Some("SW1A 2AA"), None].map(|code| tax("a", "GB", "", code)),
        [Ok(Some(5)), Err("address_undeliverable".into()), Err("missing".into())]
    );
}

#[test]
fn a_code_and_free_shipping_keep_to_their_conditions() {
    let tables = r#"
        shipping = [{id = "post", title = "Post", price = 5, free_over = 30}]
        taxes = [{percent = 0}]
        discounts = [
            {code = "BIG", amount = 5, minimum = 30},
            {code = "CAPS", percent = 50, products = ["cap"]},
            {code = "SOON", percent = 50, first_day = 1970-01-02},
        ]"#;
    let terms = |code: &str, items: &[&str]| {
        let lines: Vec<_> = items.iter().map(|id| json!({"item": {"id": id}, "quantity": 1})).collect();
        let cart = json!({"lines_made": 0, "lines": lines, "codes": [code], "destination": {"address_country": "DE"}});
        let priced = priced(tables, "id,title,price,item_group_id\nmug,Mug,10,\ncap-s,Cap,20,cap\n", cart);
        let said = priced.messages.iter().find_map(|message| message.code.strip_prefix("discount_code_"));
        (priced.total(), said.unwrap_or_default().to_owned())
    };
    assert_eq!(terms("BIG", &["cap-s"]), (2500, "minimum_not_met".into()));
    assert_eq!(terms("BIG", &["cap-s", "mug"]), (3000, String::new()));
    assert_eq!(terms("CAPS", &["mug"]), (1500, "not_applicable".into()));
    assert_eq!(terms("CAPS", &["mug", "mug", "cap-s"]), (3000, String::new()));
    assert_eq!(terms("SOON", &["cap-s", "mug"]), (3000, "invalid".into()));
}
