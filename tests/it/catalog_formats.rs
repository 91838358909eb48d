//! What `catalog check` reads from each format.

use crate::support::*;

pub fn check(config: &str, bytes: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("counterfoil.toml"), config).unwrap();
    std::fs::write(folder.path().join("products"), bytes).unwrap();
    run_in(folder.path(), &[], &["catalog", "check", "products", "--json"])
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(repository("fixtures/catalogs").join(name)).unwrap()
}

/// The named members of each variant.
pub fn read(ran: &Ran, members: &str) -> Value {
    let picked = |line: &str| {
        let variant: Value = line.parse().unwrap();
        members
            .split(' ')
            .map(|path| variant.pointer(&format!("/{path}")).cloned().unwrap_or_default())
            .collect::<Value>()
    };
    ran.out.lines().map(picked).collect()
}

fn reads(name: &str, members: &str) -> Value {
    read(&check(OWN_SHIPPING, sample(name)).expect(0, ""), members)
}

const OWN_SHIPPING: &str = "catalog.ignore_columns = ['shipping']";

pub const TERMS: &str = "id price/amount list_price/amount quantity availability";

#[test]
fn feeds_are_read_for_what_they_mean() {
    assert_eq!(reads("sale-price.csv", TERMS), json!([["lamp", 3490, 5000, null, "in_stock"]]));
    assert_eq!(
        reads("variants.csv", "product_id title"),
        json!([
            ["anchor", "Anchor hoodie (Blue, S)"],
            ["anchor", "Anchor hoodie (Blue, L)"],
            ["anchor", "Anchor hoodie (Red, L)"]
        ])
    );
    assert_eq!(reads("stock-column.csv", "id quantity on_hand"), json!([["last", 1, true]]));
    check("", sample("currency-column.csv")).expect(2, r#""USD" is not EUR"#);
    assert_eq!(
        reads("html-description.csv", "title description"),
        json!([["Pot & saucer", "Red clay\nSmall"]])
    );
    let one_bad = check("", sample("one-bad-row.csv")).expect(2, "row 3, column price");
    assert_eq!(read(&one_bad, "id availability"), json!([["a", "out_of_stock"]]));
    assert_eq!(read(&check("", sample("half-written.csv")).expect(2, "row 3"), "id"), json!([["mug"]]));
    assert_eq!(reads("google-rss.xml", TERMS), json!([["cap", 2000, null, null, "in_stock"]]));
    assert_eq!(
        reads("google-atom.xml", "id price/amount title description link additional_image_link/0"),
        json!([[
            "scarf-red",
            3000,
            "Scarf & pin (Red)",
            "Soft\nWarm",
            "https://shop.example/scarf?a=1&b=2",
            "https://shop.example/2.jpg"
        ]])
    );
    assert_eq!(
        reads("meta.tsv", "title quantity availability brand gtin"),
        json!([
            ["Soap (Lime)", 7, "in_stock", "Suds", "4006381333931"],
            ["Soap (Rose)", 0, "out_of_stock", "Suds", null],
            ["Soap (Pine)", null, "backorder", "Suds", null],
        ])
    );
    assert_eq!(
        reads("openai.jsonl", "title price/amount availability needs_shipping"),
        json!([["Tee (Slim, S)", 1200, "preorder", true], ["Guide", 350, "in_stock", false]])
    );
}

#[test]
fn exports_are_read_for_what_they_mean() {
    assert_eq!(
        reads("shopify-export.csv", TERMS),
        json!([["CAP-S", 1500, 2000, 2, "in_stock"], ["CAP-L", 1600, null, 0, "out_of_stock"]])
    );
    assert_eq!(
        reads("shopify-new-headers.csv", "id quantity availability needs_shipping additional_image_link/0"),
        json!([
            ["sock_39-to-42", 3, "in_stock", true, "https://shop.example/2.jpg"],
            ["0042", null, "backorder", true, "https://shop.example/2.jpg"],
            ["pattern", null, "in_stock", false, null],
        ])
    );
    assert_eq!(
        reads("woo-export.csv", &format!("{TERMS} product_id")),
        json!([["cap-s", 1500, 2000, 2, "in_stock", "cap"]])
    );
    assert_eq!(
        reads(
            "woo-shared-stock.csv",
            "title price/amount quantity availability needs_shipping description categories/1/value"
        ),
        json!([
            ["Yarn (Red)", 650, 3, "in_stock", true, "Soft\nStrong", "Gifts, small"],
            ["Yarn (Blue)", 700, 3, "in_stock", true, "Soft\nStrong", "Gifts, small"],
            ["Pattern", 200, null, "in_stock", false, null, null],
            ["Needles", 300, null, "backorder", true, null, null],
        ])
    );
}

/// As a spreadsheet writes it again, with its own delimiter and quoting.
fn saved_again(text: &str, from: u8, to: u8, style: csv::QuoteStyle) -> String {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(from).has_headers(false).from_reader(text.as_bytes());
    let mut writer = csv::WriterBuilder::new()
        .delimiter(to)
        .quote_style(style)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    reader.records().for_each(|row| writer.write_record(&row.unwrap()).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn each_format_reads_the_same_when_saved_again() {
    let tables = [
        "variants.csv",
        "stock-column.csv",
        "html-description.csv",
        "meta.tsv",
        "shopify-new-headers.csv",
        "woo-shared-stock.csv",
    ];
    for name in tables.into_iter().chain(["google-atom.xml", "google-rss.xml", "openai.jsonl"]) {
        let text = sample(name);
        let clean = check(OWN_SHIPPING, &text).expect(0, "").out;
        let mut savings = vec![text.replace('\n', "\r\n"), text.trim_end_matches('\n').into()];
        if tables.contains(&name) {
            let from = if name.ends_with("tsv") { b'\t' } else { b',' };
            let styles = [
                (b';', csv::QuoteStyle::Necessary),
                (b'\t', csv::QuoteStyle::Necessary),
                (b',', csv::QuoteStyle::Always),
            ];
            savings.extend(
                styles.map(|(to, style)| saved_again(&text.replace("TRUE", "WAHR"), from, to, style)),
            );
        }
        for marked in savings.iter().map(|saved| format!("\u{feff}{saved}")) {
            for bytes in
                [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.clone().into_bytes()]
            {
                assert_eq!(check(OWN_SHIPPING, bytes).expect(0, "").out, clean, "{marked}");
            }
        }
    }
    let ambiguous = sample("woo-shared-stock.csv").replace("2020-01-31 23:59:59", "1/2/2020 23:59");
    check(OWN_SHIPPING, ambiguous).expect(2, "read only one way");
}

#[test]
fn a_stray_quote_swallows_no_row() {
    let prices = |ran: Ran| read(&ran, "title price/amount");
    let tabbed = "id\ttitle\tprice\na\t\"Big mug\t5.00\nb\tTV 32\"\t300.00\nc\t\"Hi\" card\t1.00\n";
    assert_eq!(
        prices(check("", tabbed).expect(0, "")),
        json!([["\"Big mug", 500], ["TV 32\"", 30000], ["\"Hi\" card", 100]])
    );
    let with_commas = check("", tabbed.replace('\t', ",")).expect(2, "row 2 has a quotation mark");
    assert_eq!(prices(with_commas), json!([["TV 32\"", 30000], ["Hi card", 100]]));
}

#[test]
fn a_cell_out_of_its_column_is_never_believed() {
    let ids = |ran: Ran| read(&ran, "id price/amount");
    let in_zloty = "id\ttitle\tprice\na\t\"Big mug\t5,00 zł\nb\tCup\t6,00 zł\nc\tPlate 9\"\t70,00 zł\n";
    assert_eq!(
        ids(check("merchant.currency = 'PLN'", in_zloty).expect(0, "")),
        json!([["a", 500], ["b", 600], ["c", 7000]])
    );
    let after_a_comma =
        "id,title,description,price\na,\"Mug, big\",\"Nice,5.00\nb,Cup,x,6.00\nc,Plate,9\",70.00\n";
    assert_eq!(ids(check("", after_a_comma).expect(2, "row 2")), json!([["b", 600], ["c", 7000]]));
    let prose = "id,title,price,description\ntee,Tee,20.00,\"Soft\nSizes: 36,38,40\nWash cold\"\n";
    assert_eq!(ids(check("", prose).expect(0, "")), json!([["tee", 2000]]));
    let broken = "id\ttitle\tprice\tdescription\tstatus\na\tMug\t5\tOne\ntwo\tdraft\nb\tCup\t6\nc\tPot\t7\tx\tactive\n";
    assert_eq!(ids(check("", broken).expect(2, "row 2 seems to go on")), json!([["b", 600], ["c", 700]]));
    check("", "id,title,price,sale_price,quantity\na,Mug,12.50,9,90,\n").expect(2, "column sale_price");

    let inches: String = (0..5000).map(|id| format!("p{id}\tTV 55\"\t\"Best ever\t12.00\n")).collect();
    assert_eq!(
        check("", format!("id\ttitle\tdescription\tprice\n{inches}")).expect(0, "").out.lines().count(),
        5000
    );
}

#[test]
fn an_id_does_not_depend_on_whether_another_row_is_sold() {
    let shared = sample("shopify-export.csv").replace("CAP-L", "CAP-S");
    assert_eq!(read(&check("", &shared).expect(0, "shares its SKU"), "id"), json!([["cap_S"], ["cap_L"]]));
    assert_eq!(
        read(&check("", shared.replace("16.00", "oops")).expect(2, "row 3"), "id"),
        json!([["cap_S"]])
    );
}

#[test]
fn what_bears_on_a_sale_is_honoured_or_takes_the_row_off_sale() {
    let with =
        |columns: &str, cells: &str| check("", format!("id,title,price,{columns}\na,A,10.00,{cells}\n"));
    for (columns, cells) in [
        ("expiration_date", "2020-01-01"),
        ("status", "draft"),
        ("native_commerce", ""),
        ("enable_search", "false"),
        ("enable_checkout,native_commerce", "true,false"),
    ] {
        assert_eq!(with(columns, cells).expect(0, "").out, "", "{columns}");
    }
    for (period, price) in [
        ("2020-01-01/2020-02-01", 1000),
        ("2090-01-01T00:00-0800/2091-01-01", 1000),
        ("2020-01-01 / 2090-01-01", 800),
    ] {
        let ran = with("sale_price,sale_price_effective_date", &format!("8.00,{period}"));
        assert_eq!(read(&ran.expect(0, ""), "price/amount"), json!([[price]]));
    }
    with("installment", "24:30.00 EUR").expect(2, "only a down payment");
    with("sale_price", "8.00 USD").expect(2, "not a price in EUR");
    for column in ["shipping", "stock", "price_usd", "excluded_destination", "lagerbestand", "is_active"] {
        with(column, "1").expect(2, &format!("add \"{column}\" to catalog.ignore_columns"));
    }
    with("status", "Entwurf").expect(2, "not a status that we know");
    with("mpn,shipping_weight,shipping", "x,1 kg,").expect(0, "1000");
}

#[test]
fn other_names_are_mapped() {
    let sheet = "SKU;Name;Preis;Lager;title\na;Becher;12,50;4;Other\n";
    check("", sheet).expect(2, "[catalog.columns]");
    let mapping =
        "[catalog.columns]\nid = 'SKU'\ntitle = 'name'\nprice = 'Preis'\ninventory_quantity = 'Lager'";
    assert_eq!(
        read(&check(mapping, sheet).expect(0, ""), "id title price/amount quantity"),
        json!([["a", "Becher", 1250, 4]])
    );
    check(&mapping.replace("Lager", "Bestand"), sheet).expect(2, "called bestand");
    check("catalog.columns.titel = 'name'", sheet).expect(2, "not one of our names");
}

#[test]
fn hostile_or_cut_xml_is_refused() {
    let feed = sample("google-rss.xml");
    check("", feed.replace("<rss", "<!DOCTYPE rss [<!ENTITY a 'aaaa'><!ENTITY b '&a;&a;'>]><rss"))
        .expect(2, "DOCTYPE");
    check("", "<a>".repeat(1_000_000)).expect(2, "nested deeper");
    check("", feed.replace("</channel></rss>", "")).expect(2, "cut short");
    check("", feed.replace("</g:price>", "</g:price><g:price>2.00 EUR</g:price>")).expect(2, "price twice");

    let folder = tempfile::tempdir().unwrap();
    std::fs::File::create(folder.path().join("huge.xml")).unwrap().set_len(1 << 40).unwrap();
    run_in(folder.path(), &[], &["catalog", "check", "huge.xml"]).expect(2, "larger than the limit");
}

#[test]
fn a_shop_starts_from_any_format_with_no_samples() {
    for name in ["shopify-export.csv", "woo-export.csv", "google-rss.xml", "openai.jsonl", "meta.tsv"] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), sample(name).replace("EUR", "USD")).unwrap();
        let shop = folder.path().join("shop");
        let names_currency = sample(name).contains("EUR");
        let facts = if names_currency {
            "--country=US --ignore-column=shipping"
        } else {
            "--country=DE --currency=EUR"
        };
        let command =
            format!("init shop --shop --from {name} --tax-percent=19 --shipping-price=4.90 {facts}");
        run_in(folder.path(), &[], &command.split(' ').collect::<Vec<_>>()).expect(0, "variant(s)");
        let listed =
            run_in(&shop, &[], &["catalog", "check"]).expect(0, if names_currency { "USD" } else { "EUR" });
        let config = std::fs::read_to_string(shop.join("counterfoil.toml")).unwrap();
        assert!(
            !listed.out.contains("teapot")
                && !config.contains("\n[[discounts]]")
                && !shop.join("products.csv").exists()
        );
        assert_eq!(config.contains("prices_include_tax = false"), names_currency);
    }
}

#[test]
fn a_row_past_the_limit_is_refused_before_it_is_split() {
    let commas = format!("id,title,price\nmug,Mug,1{}\n", ",".repeat(10 << 20));
    let json_line =
        format!("{{\"id\":\"mug\",\"title\":\"Mug\",\"price\":1,\"x\":[{}0]}}\n", "0,".repeat(5 << 20));
    for file in [commas, json_line] {
        check("", file).expect(2, "longer than the limit of 1 MiB");
    }
}

#[test]
fn a_shopify_gift_card_is_not_offered() {
    let export = "Handle,Title,Variant SKU,Variant Price,Gift Card\nmug,Mug,mug,5.00,false\ngift,Gift,gift,25.00,true\n";
    assert_eq!(read(&check("", export).expect(0, ""), "id"), json!([["mug"]]));
}
