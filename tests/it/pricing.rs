//! Shipping, tax and discount codes, as a platform is quoted them.

use crate::support::*;

const GOODS: &str = "id,title,price,weight,shipping_class,tax_class,list_price
mug,Mug,100.00,400 g,,,
loom,Loom,149.00,14 kg,Bulky,,
beans,Beans,10.00,,,groceries,
plain,Plain mug,100.00,400 g,,Standard rate,
sale,Old mug,50.00,400 g,,,60.00
";
const POST: &str = "[[shipping]]\nid = 'post'\ntitle = 'Post'\nprice = '10.00'\n";
const CODE: &str = "on_sale_items = false\nonce_per_customer = false\n";

struct Till(Shop, Platform);

impl Till {
    fn prepare(tables: &str) -> (Shop, Platform) {
        let (shop, platform) = Shop::prepare_with_catalog(tables);
        std::fs::write(shop.path("products.csv"), GOODS).unwrap();
        (shop, platform)
    }

    fn new(tables: &str) -> Self {
        let (shop, platform) = Self::prepare(tables);
        Self(shop.started(), platform)
    }

    /// `place` is a country, a region, a postal code and a city, between commas.
    async fn quote(&self, items: &[&str], place: &str, more: Value) -> Value {
        let names = ["address_country", "address_region", "postal_code", "address_locality"];
        let mut to = json!({"street_address": "1 Main St", "address_locality": "Town"});
        names.into_iter().zip(place.split(',')).for_each(|(name, part)| to[name] = part.into());
        let lines: Vec<_> = items.iter().map(|id| json!({"item": {"id": id}, "quantity": 1})).collect();
        let method = json!({"destinations": [to], "groups": [{"selected_option_id": more["option"]}]});
        let body = json!({"line_items": lines, "fulfillment": {"methods": [method]}, "discounts": {"codes": more["codes"]}});
        self.0.open_checkout(&self.1, &body).await
    }

    /// Returns the total, or else the code of the first message.
    async fn total(&self, items: &[&str], place: &str) -> Value {
        verdict(&self.quote(items, place, json!({})).await)
    }

    async fn options(&self, items: &[&str], place: &str) -> Value {
        let quoted = self.quote(items, place, json!({})).await;
        let options = quoted["fulfillment"]["methods"][0]["groups"][0]["options"].as_array();
        options.map_or(outcome(&quoted).into(), |options| {
            options.iter().map(|each| each["id"].clone()).collect()
        })
    }
}

fn verdict(checkout: &Value) -> Value {
    match outcome(checkout) {
        "ready_for_complete" => list(&checkout["totals"]).last().unwrap()["amount"].clone(),
        other => other.into(),
    }
}

#[tokio::test]
async fn shipping_depends_on_place_weight_and_class() {
    let option =
        |id: &str, rest: &str| format!("[[shipping]]\nid = '{id}'\ntitle = '{id}'\nprice = 5\n{rest}\n");
    let till = Till::new(
        &[
            option("small", "countries = ['EU']\nmax_weight = '2 kg'"),
            option("heavy", "countries = ['DE', 'FI']\nmin_weight = '2 kg'\nmax_weight = '20 kg'"),
            option(
                "mainland",
                "countries = ['ES']\nexcept_postal_codes = ['35*', '38*']\nexcept_classes = ['bulky']",
            ),
            option(
                "royal",
                "countries = ['GB']\nexcept_postal_codes = ['PA20...PA49', 'KA27*', 'BT1...BT99']",
            ),
            option("riga", "countries = ['LV']\nclasses = ['Bulky']\nexcept_postal_codes = ['LV-1050']"),
            option("ground", "countries = ['US']\nexcept_regions = ['AK', 'Hawaii']"),
            option(
                "local",
                "countries = ['US']\nregions = ['CO']\npostal_codes = ['802*']\nclasses = ['Bulky']",
            ),
        ]
        .concat(),
    );
    for (items, place, wanted) in [
        (&["mug"][..], "FI", json!(["small"])),
        (&["loom"], "FI", json!(["heavy"])),
        (&["loom", "loom"], "FI", json!("address_undeliverable")),
        (&["beans"], "FI", json!("address_undeliverable")),
        (&["beans"], "ES,,28001", json!(["mainland"])),
        (&["beans"], "ES,,E-35001", json!("address_undeliverable")),
        (&["beans"], "ES", json!("missing")),
        (&["beans", "loom"], "ES,,28001", json!("address_undeliverable")),
        (&["mug"], "GB,,PA2 6AB", json!(["royal"])),
        (&["mug"], "GB,,KA2 7AB", json!(["royal"])),
        (&["mug"], "GB,,pa26 7ab", json!("address_undeliverable")),
        (&["mug"], "GB,,KA27 8AB", json!("address_undeliverable")),
        (&["mug"], "GB,,BT7 1NN", json!("address_undeliverable")),
        (&["loom"], "LV,,LV-1010", json!(["riga"])),
        (&["loom"], "LV,,LV-1050", json!("address_undeliverable")),
        (&["mug"], "US,AK,99762", json!("address_undeliverable")),
        (&["mug"], "US", json!("missing")),
        (&["mug", "loom"], "US,Colorado,80202", json!(["ground"])),
        (&["loom"], "US,CO,80202-1234", json!(["ground", "local"])),
    ] {
        assert_eq!(till.options(items, place).await, wanted, "{items:?} to {place}");
    }
}

#[tokio::test]
async fn taxes_with_different_names_add_up() {
    let gst = "[[taxes]]\nname = 'GST'\ncountry = 'CA'\npercent = 5\non_shipping = false\n";
    let qst =
        "[[taxes]]\nname = 'QST'\ncountry = 'CA'\nregion = 'QC'\npercent = 9.975\non_shipping = false\n";
    let till = Till::new(&[POST, gst, qst].concat());
    assert_eq!(till.total(&["mug"], "CA,QC,H7A 0A1").await, 1000 + 11_498);
    assert_eq!(till.total(&["mug"], "CA,AB,T2P 1J9").await, 1000 + 10_500);
    assert_eq!(till.total(&["mug"], "CA").await, "missing");
    assert_eq!(till.total(&["beans"], "CA,QC,H7A 0A1").await, "address_undeliverable");
}

#[tokio::test]
async fn a_buyer_abroad_pays_the_same_gross_or_the_same_net() {
    let taxes = "[[taxes]]\ncountries = ['EU']\npercent = 19\n[[taxes]]\ncountry = 'FR'\npercent = 20\n\
        [[taxes]]\ncountry = 'CH'\npercent = 0\n";
    let gross = Till::new(&format!("prices_include_tax = true\n{POST}{taxes}"));
    let net = Till::new(&format!("prices_include_tax = true\nprices_include_tax_of = 'DE'\n{POST}{taxes}"));
    for (place, same_net, tax) in [
        ("DE,,10115", 14_900, "25.39"),
        ("FR,,75001", 15_025, "26.50"),
        ("CH,,8001", 12_521, "0.00"),
        ("DE,,D-27498", 12_521, "0.00"),
        ("ES,,35001", 12_521, "0.00"),
        ("ES,,28001", 14_900, "25.39"),
        ("FR,,97400", 12_521, "0.00"),
    ] {
        assert_eq!(net.total(&["loom"], place).await, same_net + 1000, "{place}");
        let total = list(&gross.quote(&["loom"], place, json!({})).await["totals"]).last().unwrap().clone();
        assert_eq!(
            (&total["amount"], text(&total["display_text"]).contains(tax)),
            (&json!(15_900), true),
            "{total}"
        );
    }
    assert_eq!(gross.total(&["loom"], "GB,,SW1A 1AA").await, "address_undeliverable");

    let exports = format!(
        "prices_include_tax = true\nprices_include_tax_of = 'DE'\n{POST}{taxes}[[taxes]]\npercent = 0\n"
    );
    let till = Till::new(&exports);
    let unaddressed = json!({"line_items": [{"item": {"id": "loom"}, "quantity": 1}]});
    assert_eq!(till.0.open_checkout(&till.1, &unaddressed).await["line_items"][0]["item"]["price"], 14_900);
}

#[tokio::test]
async fn a_fallback_rule_or_a_tax_class_never_hides_the_rate_file() {
    let rules = "standard_rate_classes = ['Groceries']\n[[taxes]]\ncountry = 'CA'\npercent = 0\n";
    let (mut shop, platform) = Till::prepare(&format!("{rules}{POST}"));
    let rates = "Country code,State code,Postcode,City,Rate %,Tax name,Priority,Compound,Shipping,Tax class\n\
        CA,,,,5,GST,1,0,0,\nCA,QC,,,0,GST,1,0,0,groceries\nTR,TR34,,,20,KDV,99,0,0,\n";
    std::fs::write(shop.path("rates.csv"), rates).unwrap();
    shop.tables.insert_str(0, "tax_rates = 'rates.csv'\n");
    let till = Till(shop.started(), platform);
    assert_eq!(till.total(&["mug"], "CA,AB,T2P 1J9").await, 1000 + 10_500);
    assert_eq!(till.total(&["plain"], "CA,AB,T2P 1J9").await, 1000 + 10_500);
    assert_eq!(till.total(&["beans"], "CA,AB,T2P 1J9").await, 1000 + 1050);
    assert_eq!(till.total(&["beans"], "CA,QC,H7A 0A1").await, 1000 + 1000);
    assert_eq!(till.total(&["mug"], "TR,34,34000").await, 1000 + 12_000);
}

#[tokio::test]
async fn a_rate_file_is_read_as_woocommerce_means_it_however_it_was_saved() {
    let clean = std::fs::read_to_string(repository("fixtures/shops/tax-rates.csv")).unwrap();
    let german = clean.replacen(
        clean.lines().next().unwrap(),
        "Land,Bundesland,PLZ,Stadt,Satz %,Name,Priorität,Kombiniert,Versand,Klasse",
        1,
    );
    let from_a_spreadsheet = format!("\u{feff}{}", clean.replace("02108", "2108").replace('\n', "\r\n"));
    for file in [clean.clone(), german, from_a_spreadsheet] {
        let (mut shop, platform) = Till::prepare(&format!("{POST}[[taxes]]\ncountry = 'US'\npercent = 0\n"));
        std::fs::write(shop.path("rates.csv"), file).unwrap();
        shop.tables.insert_str(0, "tax_rates = 'rates.csv'\n");
        let till = Till(shop.started(), platform);
        for (item, place, tax) in [
            ("mug", "US,MA,02108", 625),
            ("mug", "US,MD,21080", 0),
            ("mug", "US,CO,80202-1234,Denvr", 290 + 688),
            ("mug", "US,CO,81212,CANON CITY", 290 + 300),
            ("mug", "US,CO,80301", 290),
            ("beans", "US,CO,80202", 0),
            ("mug", "CA,PE,C1A 1A1", 550 + 1155),
        ] {
            let price = if item == "mug" { 10_000 } else { 1000 };
            assert_eq!(till.total(&[item], place).await, price + 1000 + tax, "{item} to {place}");
        }
        assert_eq!(till.total(&["mug"], "CA,ON,M5V 2T6").await, "address_undeliverable");
    }
    let (mut shop, _) = Till::prepare("");
    std::fs::write(shop.path("rates.csv"), clean.replace("2.9000", "2,9")).unwrap();
    shop.tables.insert_str(0, "tax_rates = 'rates.csv'\n");
    shop.write_config();
    shop.run(&["serve"]).expect(2, "row 3 has 11 cells");
}

#[tokio::test]
async fn codes_combine_only_if_each_allows_it() {
    let code = |name: &str, rest: &str| format!("[[discounts]]\ncode = '{name}'\n{CODE}{rest}\n");
    let till = Till::new(
        &[
            POST.into(),
            "[[shipping]]\nid = 'fast'\ntitle = 'Fast'\nprice = '30.00'\n".into(),
            code("TEN", "percent = 10\ncombines = true"),
            code("FIVE", "amount = 5\ncombines = true"),
            code("SHIP", "free_shipping = true\nshipping_options = ['post']\ncombines = true"),
            code("ALONE", "percent = 50"),
        ]
        .concat(),
    );
    for (codes, option, wanted) in [
        (json!(["five", "ten"]), "post", json!(9500)),
        (json!(["ten", "five", "ship"]), "post", json!(8500)),
        (json!(["ship"]), "fast", json!("discount_code_not_applicable")),
        (json!(["ten", "alone"]), "post", json!("discount_code_combination_disallowed")),
        (json!(["alone", "ten"]), "post", json!("discount_code_combination_disallowed")),
        (json!(["ten", "TEN"]), "post", json!("discount_code_already_applied")),
    ] {
        let quoted = till.quote(&["mug"], "DE", json!({"codes": codes, "option": option})).await;
        assert_eq!(verdict(&quoted), wanted, "{codes}");
    }
    let quoted = till.quote(&["mug"], "DE", json!({"codes": ["ship", "alone"], "option": "fast"})).await;
    assert_eq!(quoted["discounts"]["applied"][0]["code"], "ALONE");
    let quoted =
        till.quote(&["mug", "sale"], "DE", json!({"codes": ["ship", "ten"], "option": "post"})).await;
    let applied = list(&quoted["discounts"]["applied"])
        .iter()
        .map(|each| json!([each["code"], each["amount"], each["priority"]]));
    assert_eq!(applied.collect::<Value>(), json!([["TEN", 1000, 1], ["SHIP", 1000, 2]]));
    assert_eq!(
        list(&quoted["totals"]).iter().map(|each| each["amount"].clone()).collect::<Value>(),
        json!([15_000, -2000, 1000, 14_000])
    );
}

#[tokio::test]
async fn a_german_and_an_american_shop_total_as_by_hand() {
    let tax =
        |place: &str, percent: &str, more: &str| format!("[[taxes]]\n{place}\npercent = {percent}\n{more}\n");
    let post = |id: &str, price: &str, more: &str| {
        format!("[[shipping]]\nid = '{id}'\ntitle = '{id}'\nprice = '{price}'\n{more}\n")
    };
    let german = [
        "prices_include_tax = true\nprices_include_tax_of = 'DE'\n".into(),
        post("de", "4.90", "countries = ['DE']\nfree_over = 80"),
        post("ch", "26.90", "countries = ['CH']"),
        tax("countries = ['EU']", "19", ""),
        tax("countries = ['EU']", "7", "class = 'reduced'"),
        tax("country = 'CH'", "0", ""),
        "[[discounts]]\ncode = 'TEN'\npercent = 10\n".into(),
    ];
    let american = [
        post("us", "7.95", "free_over = 75"),
        tax("country = 'US'\nregion = 'CO'", "9.15", "on_shipping = false"),
        tax("country = 'US'\nregion = 'NY'", "8.875", ""),
        tax("country = 'US'\nregion = 'NY'", "0", "class = 'reduced'"),
    ];
    let goods = "id,title,price,tax_class\nsocks,A,18.90,\nbook,B,24.00,reduced\nsale,C,99.00,\nblanket,D,149.00,\n\
        pack,E,48.00,\nboots,F,61.00,\ncoffee,G,14.00,reduced\n";
    let [german, american] = [german.concat(), american.concat()].map(|tables| {
        let (shop, platform) = Till::prepare(&tables);
        std::fs::write(shop.path("products.csv"), goods).unwrap();
        Till(shop.started(), platform)
    });
    for (till, items, place, codes, total, tax) in [
        (&german, &["socks", "socks", "book"][..], "DE", json!([]), 6670, "8.20"),
        (&german, &["sale"], "DE", json!(["ten"]), 8910, "14.23"),
        (&german, &["blanket"], "CH", json!([]), 15_211, "0.00"),
        (&american, &["pack"], "US,CO", json!([]), 6034, ""),
        (&american, &["boots", "coffee"], "US,NY", json!([]), 8041, ""),
    ] {
        let quoted = till.quote(items, place, json!({"codes": codes})).await;
        assert_eq!(verdict(&quoted), total, "{items:?} to {place}");
        assert!(quoted["totals"].to_string().contains(tax), "{}", quoted["totals"]);
    }
}
