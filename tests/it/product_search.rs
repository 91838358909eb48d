//! Searching a shop's catalog as shoppers and their agents do.

use crate::support::*;

const OUTDOORS: &str = "id,title,price,tags,product_type,description
shirt,Logo T-Shirt,22.00,,Apparel,
knife,Pocket Knife,35.00,,Gear,
cell,Headlamp Battery,9.00,,Gear,
parka,Summit Parka,180.00,\"winter, coat\",Apparel,
socks,Men's Merino Socks,18.00,winter,Apparel,Warm socks
dear,Men's Ski Socks,38.00,,Apparel,Warm socks
glove,Winter Glove,30.00,,Apparel,Hatched palm
mug,Enamel Mug,14.00,cup,Kitchen,
shoe,Air Max 90,139.00,,Gear,
tent,Tent for 4 People,210.00,,Gear,
";
const WOOL: &str = "id,title,price,tags,description
pdf,Anleitung als PDF,5.90,,So strickt man Socken
yarn,Sockenwolle,7.50,,
men,Herren-Wollsocken Merino,18.90,Strümpfe,
women,Damen-Kuschelsocken,14.90,Strümpfe,
hat,Strickmütze,24.00,,
";

async fn shop(language: &str, products: &str) -> impl AsyncFn(&str) -> (Vec<String>, Value) + use<> {
    let (mut shop, platform) = Shop::prepare_with_catalog("");
    shop.tables += &format!("[merchant]\nlanguage = '{language}'\n");
    std::fs::write(shop.path("products.csv"), products).unwrap();
    let shop = shop.started();
    async move |query| {
        let found = platform.post(&shop.client, "/catalog/search", &json!({"query": query})).await.unwrap();
        (
            list(&found["products"]).iter().map(|each| text(&each["id"]).to_owned()).collect(),
            found["messages"][0].clone(),
        )
    }
}

#[tokio::test]
async fn english_words_match_in_any_form_and_spelling() {
    let search = shop("en", OUTDOORS).await;
    for (query, wanted) in [
        ("tshirt", &["shirt"][..]),
        ("knives", &["knife"]),
        ("batteries", &["cell"]),
        ("cup", &["mug"]),
        ("winter coat", &["parka"]),
        ("merrino", &["socks"]),
        ("soks", &["dear", "socks"]),
        ("warm socks for men under 30", &["socks"]),
        ("something under $15", &["cell", "mug"]),
        ("between 20 and 30 euros", &["shirt", "glove"]),
        ("air max 90", &["shoe"]),
        ("tent for up to 4 people", &["tent"]),
        ("winter hat", &[]),
        ("umbrella", &[]),
    ] {
        assert_eq!(search(query).await.0, wanted, "{query}");
    }
    assert!(text(&search("socks under 30").await.1["content"]).contains("at most EUR 30.00"));
    assert!(text(&search("umbrella").await.1["content"]).contains("Apparel; Gear; Kitchen"));
}

#[tokio::test]
async fn german_compounds_and_umlauts_match() {
    let search = shop("de", WOOL).await;
    for (query, first) in [
        ("Herrensocken", "men"),
        ("Damensocken", "women"),
        ("Merinosocken", "men"),
        ("Muetze", "hat"),
        ("Mützen", "hat"),
        ("Struempfe", "women"),
        ("Sokken", "women"),
    ] {
        assert_eq!(search(query).await.0.first().map(String::as_str), Some(first), "{query}");
    }
    assert_eq!(search("Socken").await.0[..2], ["women", "men"]);
}
