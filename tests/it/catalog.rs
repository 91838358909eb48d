use crate::support::*;

fn check(currency: &str, bytes: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("counterfoil.toml"), format!("merchant.currency = '{currency}'"))
        .unwrap();
    std::fs::write(folder.path().join("products.csv"), bytes).unwrap();
    run_in(folder.path(), &[], &["catalog", "check", "products.csv", "--json"])
}

fn priced(currency: &str, price: &str) -> Ran {
    check(currency, format!("id;title;price\nmug;Mug;{price}\n"))
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let clean = check("EUR", PRODUCTS).expect(0, "1250").out;
    let european = PRODUCTS.replace(',', ";").replace('.', ",");
    let utf16 = format!("\u{feff}{}", PRODUCTS.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{}", PRODUCTS.replace('\n', "\r\n")).into_bytes(),
        format!("Spring range;;;\n;;;\n{european};;;\n").into_bytes(),
        PRODUCTS.replace("id,title,price", "ID, Title ,PRICE").replace('\n', "\r\r").into_bytes(),
        PRODUCTS.replace('\n', ",ignored\n").into_bytes(),
        utf16,
    ] {
        assert_eq!(check("EUR", &saved).out, clean, "{:?}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn a_price_reads_as_people_type_it() {
    for (currency, minor, spellings) in [
        ("EUR", 1250, &["12.50", "12,50", "12.5", "12.50 EUR", "€12.50", "eur 12,50", "12,50\u{a0}€"][..]),
        ("EUR", 123_450, &["1.234,50", "1,234.50", "1 234,50", "1'234.50"]),
        ("JPY", 1200, &["1200", "¥1,200", "1200.00"]),
        ("KWD", 1250, &["1.250", "1.25 KWD"]),
    ] {
        for spelling in spellings {
            assert_eq!(
                priced(currency, spelling).expect(0, "").json()["price"]["amount"],
                minor,
                "{spelling}"
            );
        }
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    for (price, why) in [
        ("1.234", "could be 1234"),
        ("12.50 USD", "not a price in EUR"),
        ("$12.50", "not a price in EUR"),
        ("-5", "negative"),
        ("12.5055", "more than 2 decimals"),
        ("1,2,3", "not a number"),
        ("free", "not a price"),
        ("", "empty"),
    ] {
        priced("EUR", price).expect(2, "row 2, column price").expect(2, why);
    }
    check("EUR", format!("{PRODUCTS}\nmug,Again,1,1")).expect(2, "row 5, column id").expect(2, "row 2 too");
    check("EUR", "id,title,price\nmug,Mug,12,50\n").expect(2, "row 2 has 4 cells");
    check("EUR", "id,title,price\nmug,\"Mug,1\ntea,Tea,2\n").expect(2, "never closed");
    check("EUR", "id,title,price\na,\"Mug,1\nb,Tea,2\nc,\"Pot,3\n").expect(2, "never closed");
    check("EUR", "id,title,price,description\na,12\" pan,12.50,\"two\nlines\"\n").expect(0, "1250");
    for split in ["id,title,price,quantity\na,Mug,12,50,\n", "id,title,price,\na,Mug,12,50\n"] {
        check("EUR", split).expect(2, "row 2, column price");
    }
    check("EUR", "id,title,price\na,A,x\nb,,1\n")
        .expect(2, "row 2, column price")
        .expect(2, "row 3, column title");
    check("EUR", "id,title,price,Stock\na,A,1,2\n").expect(2, "column stock");
    check("EUR", "id,name,price\nmug,Mug,1\n").expect(2, "no column called title");
    check("EUR", b"id,title,price\nmug,Caf\xe9,1\n").expect(2, "UTF-8");
}

#[tokio::test]
async fn a_reload_keeps_what_was_sold_and_a_bad_file_changes_nothing() {
    let (shop, platform) = Shop::with_catalog("");
    let sold = shop.open_checkout(&platform, &cart("mug", 8)).await;
    let pending = shop.open_checkout(&platform, &cart("mug", 1)).await;
    assert_eq!(outcome(&shop.complete(&platform, &sold, &paying_with("card")).await), "completed");

    std::fs::write(shop.path("products.csv"), "id,title,price\nmug,Mug,1.234\n").unwrap();
    eventually("the file is refused", async || shop.get("/health").await["catalog"]["stale"] == true).await;
    eventually("the cause is logged", async || shop.log().contains("row 2, column price")).await;
    assert_eq!(shop.open_checkout(&platform, &cart("mug", 1)).await["totals"], pending["totals"]);

    std::fs::write(shop.path("products.csv"), PRODUCTS.replace("12.50,10", "15.00,11")).unwrap();
    eventually("the file is read", async || shop.get("/health").await["status"] == "ok").await;
    let too_many = shop.open_checkout(&platform, &cart("mug", 4)).await;
    assert!(text(&too_many["messages"][0]["content"]).contains("only 3 left"));
    let repriced = shop.complete(&platform, &pending, &paying_with("card")).await;
    assert_eq!((outcome(&repriced), &repriced["totals"][0]["amount"]), ("price_changed", &json!(1500)));
    assert_eq!(outcome(&shop.complete(&platform, &pending, &paying_with("card")).await), "completed");
}

#[tokio::test]
async fn a_search_ranks_filters_and_pages() {
    let (shop, platform) = Shop::with_catalog("");
    let search =
        async |request: Value| platform.post(&shop.client, "/catalog/search", &request).await.unwrap();
    let ids =
        |found: &Value| list(&found["products"]).iter().map(|each| each["id"].clone()).collect::<Value>();
    assert_eq!(ids(&search(json!({"query": "GRÉEN teas in a mug"})).await), json!(["tea", "mug"]));
    assert_eq!(ids(&search(json!({"filters": {"price": {"min": 891}}})).await), json!(["mug"]));
    let first = search(json!({"query": "", "pagination": {"limit": 1}})).await;
    let second = search(json!({"query": "", "pagination": {"cursor": first["pagination"]["cursor"]}})).await;
    assert_eq!([ids(&first), ids(&second)], [json!(["mug"]), json!(["tea"])]);
    assert_eq!(second["pagination"]["has_next_page"], false);
}
