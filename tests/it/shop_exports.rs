//! What `catalog check` reads from Wix, Magento and WooCommerce in other languages, and how columns are mapped.

use crate::catalog_formats::{TERMS, check, read};
use crate::support::*;

fn sample(name: &str) -> String {
    std::fs::read_to_string(repository("fixtures/shops").join(name)).unwrap()
}

fn reads(name: &str, members: &str) -> Value {
    read(&check("", sample(name)).expect(0, ""), members)
}

#[test]
fn both_of_wixs_exports_are_read() {
    assert_eq!(
        reads("wix-export.csv", TERMS),
        json!([
            ["HERON-A5", 1000, null, 4, "in_stock"],
            ["HERON-A4", 1500, null, 0, "out_of_stock"],
            ["OTTER", 300, 400, null, "in_stock"]
        ])
    );
    let picture = "https://static.wixstatic.com/media/ab12~mv2.jpg";
    assert_eq!(
        reads(
            "wix-new-export.csv",
            "title price/amount list_price/amount availability categories/1/value image_link"
        ),
        json!([
            ["Cap (Red)", 1200, 1500, "in_stock", "winter", picture],
            ["Cap (Blue)", 1400, null, "out_of_stock", "winter", picture],
            ["Pin", 250, null, "in_stock", null, null],
        ])
    );
    check("", sample("wix-new-export.csv").replace("Note,FALSE", "Note,TRUE"))
        .expect(2, "needs a text or a choice");
}

#[test]
fn magentos_export_is_read() {
    assert_eq!(
        reads("magento-style.csv", TERMS),
        json!([["BAG-1", 3300, 4500, 6, "in_stock"], ["BAG-2", 3800, null, 0, "out_of_stock"]])
    );
    assert_eq!(
        reads(
            "magento-export.csv",
            "title price/amount quantity availability brand categories/0/value needs_shipping tax_class"
        ),
        json!([
            ["Tee (S)", 2000, 4, "in_stock", "Keel", "Men > Tops", true, null],
            ["Tee (L)", 1800, null, "backorder", "Keel", "Men > Tops", true, null],
            ["Sewing class", 5000, null, "in_stock", null, null, false, null],
        ])
    );
    let ambiguous = sample("magento-export.csv").replace("6/23/16", "6/3/16");
    check("", &ambiguous).expect(2, "catalog.date_order");
    check("catalog.date_order = 'month_first'", &ambiguous).expect(0, "1800");
}

#[test]
fn woocommerces_export_is_read_in_each_language_with_no_mapping() {
    assert_eq!(
        reads("woo-turkish.csv", TERMS),
        json!([["HAVLU", 18000, 24000, 3, "in_stock"], ["12", 6000, null, null, "in_stock"]])
    );
    let rows = "simple,A,Hat,1,visible,4,9,12,0.2,,\nsimple,B,Draft,0,visible,,,5,,,\nsimple,C,Gift,1,hidden,,,5,,,\n\
        \"simple, downloadable, virtual\",D,Pattern,1,visible,,,3,,Wolle,https://shop.example/a.pdf\n";
    for header in [
        "Type,SKU,Name,Published,Visibility in catalog,Stock,Sale price,Regular price,Weight (kg),Tags,Download 1 URL",
        "Typ,Artikelnummer,Name,Veröffentlicht,Sichtbarkeit im Katalog,Lager,Angebotspreis,Regulärer Preis,Gewicht (kg),Schlagwörter,Download 1 URL",
        "Type,UGS,Nom,Publié,Visibilité dans le catalogue,Stock,Tarif promo,Tarif régulier,Poids (kg),Étiquettes,URL de téléchargement 1",
        "Tipo,SKU,Nombre,Publicado,Visibilidad en el catálogo,Inventario,Precio rebajado,Precio normal,Peso (kg),Etiquetas,URL de la descarga 1",
        "Tipo,COD,Nome,Pubblicato,Visibilità nel catalogo,Magazzino,Prezzo in offerta,Prezzo di listino,Peso (kg),Tag,Download 1 URL",
        "Type,Artikelnummer,Naam,Gepubliceerd,Zichtbaarheid in catalogus,Voorraad,Actieprijs,Reguliere prijs,Gewicht (kg),Tags,URL download 1",
        "Tür,Stok kodu (SKU),İsim,Yayımlanmış,Katalogda görünürlük,Stok,İndirimli satış fiyatı,Normal fiyat,Ağırlık (kg),Etiketler,İndirme 1 URL'si",
    ] {
        assert_eq!(
            read(
                &check("", format!("{header}\n{rows}")).expect(0, ""),
                "id price/amount quantity grams tags downloads"
            ),
            json!([
                ["A", 900, 4, 200, null, []],
                ["D", 300, null, null, "Wolle", ["https://shop.example/a.pdf"]]
            ]),
            "{header}"
        );
    }
    // A name that we do not know could be the one that marks drafts.
    check("", "Type,UGS,Nom,En ligne,Tarif régulier\nsimple,A,Hat,0,5\n").expect(2, "column en_ligne");
}

#[test]
fn a_column_is_mapped_under_its_documented_name() {
    let export = "Tyyppi,Koodi,Nimi,Hinta,Varasto,Näkyy,Isä,Ominaisuus,Arvo\n\
        variable,H,Hat,,,visible,,,\nvariation,H1,Hat,12,4,visible,H,Koko,S\nsimple,G,Gift,0,,hidden,,,\n";
    let columns = "[catalog.columns]\nrow_type = 'Tyyppi'\nid = 'Koodi'\ntitle = 'Nimi'\nprice = 'Hinta'\nquantity = 'Varasto'\n\
        enable_search = 'Näkyy'\nitem_group_id = 'Isä'\noption1_name = 'Ominaisuus'\noption1_value = 'Arvo'";
    assert_eq!(read(&check(columns, export).expect(0, ""), "title quantity"), json!([["Hat (S)", 4]]));
    assert_eq!(
        reads("woo-no-ids.csv", "id price/amount quantity"),
        json!([["mint-balm", 19900, 12], ["rose-oil", 49900, 5]])
    );
}

#[test]
fn dates_counts_and_weights_are_read_unless_they_are_ambiguous() {
    assert_eq!(reads("date-year-first.csv", "id"), json!([["mug"], ["jug"]]));
    let expired = sample("date-year-first.csv").replace("2031", "2021");
    assert_eq!(read(&check("", expired + "cup,Cup,1,12/31/2099\n"), "id"), json!([["cup"]]));
    assert_eq!(reads("stock-thousands.csv", "quantity"), json!([[1200], [4]]));
    check("", sample("shopify-long-handle.csv")).expect(0, "more than 50 characters");
    let weights = "id;title;price;weight\na;A;1;1,5 kg\nb;B;1;1.200 g\nc;C;1;2 lb\nd;D;1;3\n";
    assert_eq!(read(&check("", weights), "grams"), json!([[1500], [1200], [907], [null]]));
    assert_eq!(read(&check("catalog.weight_unit = 'oz'", weights), "grams")[3], json!([85]));
}

#[test]
fn magentos_own_settings_and_downloads_are_respected() {
    let header = "sku,store_view_code,attribute_set_code,product_type,name,product_online,price,qty,is_in_stock,\
        manage_stock,use_config_manage_stock,allow_backorders,use_config_backorders,downloadable_links\n";
    let rows = "A,,Default,simple,Bag,1,5,0,0,0,1,0,1,\nB,,Default,simple,Cap,1,5,2,1,1,1,1,1,\n";
    assert_eq!(
        read(&check("", [header, rows].concat()).expect(0, ""), TERMS),
        json!([["A", 500, null, 0, "out_of_stock"], ["B", 500, null, 2, "in_stock"]])
    );
    let film =
        "C,,Default,downloadable,Film,1,5,9,1,0,0,0,1,\"title=HD,price=9,url=https://shop.example/a.mp4\"\n";
    check("", [header, rows, film].concat()).expect(2, "a download with a price of its own");
}

#[test]
fn a_wix_variant_has_its_products_classes() {
    let file = "handleId,fieldType,name,sku,price,surcharge,productOptionName1,productOptionDescription1,Tax,Size\n\
        p,Product,Book,,10,,Cover,Soft;Hard,reduced,bulky\np,Variant,,HARD,,5,,Hard,,\n";
    let checked =
        check("catalog.columns = { tax_class = 'Tax', shipping_class = 'Size' }", file).expect(0, "");
    assert_eq!(read(&checked, "price/amount tax_class shipping_class"), json!([[1500, "reduced", "bulky"]]));
}

#[test]
fn a_shopify_markets_blank_price_is_the_usual_one() {
    let file = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price,Price / United States\n\
        stove,Stove,Title,Default Title,STOVE,89.00,79.00\nmug,Mug,Title,Default Title,MUG,12.00,\n";
    let checked = check("catalog.columns = { price = 'Price / United States' }", file).expect(0, "");
    assert_eq!(read(&checked, "price/amount"), json!([[7900], [1200]]));
}

#[test]
fn a_column_of_downloads_is_read_from_any_export() {
    let file = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price,download_link\n\
        guide,Guide,Title,Default Title,GUIDE,5.00,https://shop.example/guide.pdf\n";
    assert_eq!(
        read(&check("", file).expect(0, ""), "downloads/0"),
        json!([["https://shop.example/guide.pdf"]])
    );
}

#[test]
fn a_shopify_products_classes_reach_all_its_variants_and_a_variants_reach_no_other() {
    let file = "Handle,Title,Type,Option1 Name,Option1 Value,Variant SKU,Variant Price,Variant Tax Code\n\
        tea,Sencha,Tea,Size,100 g,S1,8.90,food\ntea,,,,250 g,S2,19.90,\nmug,Mug,,Title,Default Title,M,9.00,\n";
    let classes = |column: &str| {
        let settings = format!(
            "[catalog]\nignore_columns = ['Variant Tax Code']\ncolumns = {{ tax_class = '{column}', shipping_class = 'Type' }}"
        );
        read(&check(&settings, file).expect(0, ""), "tax_class shipping_class")
    };
    assert_eq!(classes("Type"), json!([["tea", "Tea"], ["tea", "Tea"], [null, null]]));
    assert_eq!(classes("Variant Tax Code"), json!([["food", "Tea"], [null, "Tea"], [null, null]]));
}
