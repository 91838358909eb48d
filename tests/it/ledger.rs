use crate::support::*;

async fn busy_shop() -> Shop {
    let shop = Shop::start("");
    shop.buy(Form::Ap2, json!({"/input/exercise": "A-01"})).await.unwrap();
    shop.buy(Form::Ap2, json!({"/values/cap": 1})).await.unwrap_err();
    shop.buy(Form::Ap2, json!({})).await.unwrap();
    shop
}

#[tokio::test]
async fn filters_and_pages_agree_at_every_source() {
    let shop = busy_shop().await;
    let all = shop.entries("").await;
    let page = shop.get("/ledger?limit=2&after=1").await;
    assert_eq!([&page["entries"], &page["next"]], [&json!(all[1..3]), &json!(3)]);
    assert_eq!(page["head"], json!({"seq": all.len(), "hash": all.last().unwrap()["hash"]}));
    assert!(shop.get(&format!("/ledger?limit={}", all.len())).await["next"].is_null());

    std::fs::write(shop.path("export"), shop.run(&["ledger", "export"]).out).unwrap();
    let sale = &all[4];
    for (name, value, count) in [
        ("type", "checkout.completed", 2),
        ("reason", "amount_exceeds_cap", 1),
        ("exercise", "A-01", 3),
        ("request_id", text(&sale["facts"]["request_id"]), 3),
        ("quote_id", text(&sale["facts"]["quote_id"]), 4),
        (
            "correlation_id",
            text(&sale["correlation_id"]),
            all.iter().filter(|entry| entry["correlation_id"] == sale["correlation_id"]).count(),
        ),
        (
            "from",
            text(&sale["at"]),
            all.iter().filter(|entry| text(&entry["at"]) >= text(&sale["at"])).count(),
        ),
        (
            "until",
            text(&sale["at"]),
            all.iter().filter(|entry| text(&entry["at"]) < text(&sale["at"])).count(),
        ),
        ("exercise", "' OR 1=1 --", 0),
    ] {
        let served = shop.entries(&format!("{name}={value}")).await;
        assert_eq!(served.len(), count, "{name}");
        for source in [&[][..], &["--url", &shop.client.url], &["--file", "export"]] {
            let ran = shop.run(
                &[&["ledger", "list", "--json", &format!("--{}", name.replace('_', "-")), value], source]
                    .concat(),
            );
            assert_eq!(
                ran.out.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>(),
                served,
                "{name} {source:?}"
            );
        }
    }
    assert_eq!(shop.entries("type=checkout.completed&exercise=A-01").await.len(), 1);
    shop.run(&["ledger", "show", "5"]).expect(0, text(&sale["hash"]));
    shop.run(&["ledger", "show", text(&sale["correlation_id"])]).expect(0, "checkout.completed");
    shop.run(&["ledger", "show", "999"]).expect(2, "no entry");
}

#[tokio::test]
async fn verify_names_the_first_bad_entry_of_an_export() {
    let shop = busy_shop().await;
    let export = shop.run(&["ledger", "export", "--url", &shop.client.url]).out;
    let check = |alter: &dyn Fn(&mut Vec<String>)| {
        let mut lines = export.lines().map(str::to_owned).collect();
        alter(&mut lines);
        std::fs::write(shop.path("export"), format!("\u{feff}{}\r\n", lines.join("\r\n"))).unwrap();
        shop.run(&["ledger", "verify", "--file", "export"])
    };
    let set = |line: &mut String, name: &str, value: Value| {
        let mut entry: Value = line.parse().unwrap();
        entry[name] = value;
        *line = entry.to_string();
    };
    check(&|_| ()).expect(0, "word of the export itself");
    check(&|lines| lines[4] = lines[4].replace("\"EUR\"", "\"USD\""))
        .expect(1, "entry 4: its contents do not match its hash");
    check(&|lines| drop(lines.remove(4))).expect(1, "entry 4: it is missing");
    check(&|lines| lines.swap(4, 6)).expect(1, "entry 4: it is missing or out of order");
    check(&|lines| set(&mut lines[4], "signature", json!(encode([1; 64]))))
        .expect(1, "entry 4: its signature");
    check(&|lines| set(&mut lines[4], "note", json!("added"))).expect(1, "entry 4: it cannot be read");
    check(&|lines| lines.truncate(6)).expect(1, "entry 6: it is missing");
    let renumber = |lines: &mut Vec<String>| {
        lines.remove(4);
        lines.iter_mut().enumerate().skip(1).for_each(|(seq, line)| set(line, "seq", json!(seq)));
    };
    check(&renumber).expect(1, "entry 4: its previous_hash");
}

#[tokio::test]
async fn the_store_resists_edits_and_shows_those_that_are_forced() {
    let mut shop = busy_shop().await;
    shop.run(&["ledger", "verify"]).expect(0, "entries verify");
    shop.kill();
    let database = shop.database();
    let (edit, delete) = (
        "UPDATE ledger SET entry = replace(entry, 'EUR', 'USD') WHERE seq = 3",
        "DELETE FROM ledger WHERE seq = 8",
    );
    for statement in [edit, delete] {
        assert!(database.execute_batch(statement).unwrap_err().to_string().contains("append-only"));
    }
    database
        .execute_batch(&format!("DROP TRIGGER ledger_no_update; DROP TRIGGER ledger_no_delete; {delete}"))
        .unwrap();
    shop.run(&["ledger", "verify"]).expect(1, "entry 8: it is missing");
    database.execute_batch(edit).unwrap();
    assert_eq!(shop.run(&["ledger", "verify", "--json"]).expect(1, "edited").json()["seq"], 3);
}
