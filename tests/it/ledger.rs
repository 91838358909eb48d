use crate::support::*;

async fn busy_shop() -> Shop {
    let shop = Shop::prepare("").on_sqlite().started();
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
    let database = shop.sqlite();
    let edit = "UPDATE ledger SET entry = replace(entry, 'EUR', 'USD') WHERE seq = 3";
    let delete = "DELETE FROM ledger WHERE seq = 8";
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

#[tokio::test]
async fn an_earlier_checkpoint_exposes_a_cut_or_rewritten_history() {
    let mut shop = busy_shop().await;
    shop.run(&["ledger", "verify", "--save-checkpoint", "earlier"]).expect(0, "entries verify");
    shop.quote().await;
    let since = ["ledger", "verify", "--since", "earlier"];
    shop.run(&[&since[..], &["--quick", "--url", &shop.client.url]].concat())
        .expect(0, "extends the earlier");

    // The seller drops its tail, then writes another with its own keys. Each ledger is sound in itself.
    shop.kill();
    shop.sqlite().execute_batch("DROP TRIGGER ledger_no_delete; DELETE FROM ledger WHERE seq > 6").unwrap();
    shop.run(&["ledger", "verify"]).expect(0, "All 6 entries verify");
    shop.run(&since).expect(1, "entry 7: it is missing; the earlier checkpoint covers");
    // It hides its own record of the head too, which by now may or may not have been written.
    std::fs::remove_file(shop.path("data/ledger-head")).ok();
    shop.restart();
    for _ in 0..3 {
        shop.buy(Form::Ap2, json!({})).await.unwrap();
    }
    shop.run(&["ledger", "verify"]).expect(0, "entries verify");
    shop.run(&since).expect(1, "history was rewritten");

    std::fs::write(
        shop.path("bundle"),
        Shop::start("").get("/.well-known/spiffe-bundle.json").await.to_string(),
    )
    .unwrap();
    shop.run(&["ledger", "verify", "--bundle", "bundle"]).expect(1, "not in the trust bundle");
}

#[tokio::test]
async fn the_csv_sums_to_the_takings_and_holds_no_formula() {
    let shop = busy_shop().await;
    let sales = shop.entries("type=checkout.completed").await;
    let [_exercise, sale] = &sales[..] else { panic!("{sales:?}") };
    shop.run(&["refund", text(&sale["facts"]["order_id"]), "--amount", "1.50", "--id", "=1+1"]).expect(0, "");
    let export = shop.run(&["ledger", "export"]).out.replace("\"rest\"", "\"=cmd|x;@y\"");
    std::fs::write(shop.path("export"), export).unwrap();
    let table =
        shop.run(&["ledger", "export", "--format", "csv", "--file", "export"]).expect(0, "'=cmd|x @y").out;
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    let cents = rows
        .iter()
        .filter(|row| !row[5].is_empty())
        .map(|row| row[5].replace('.', "").parse::<i64>().unwrap());
    assert_eq!(cents.sum::<i64>(), sale["facts"]["amount"].as_i64().unwrap() - 150);
}

#[tokio::test]
async fn a_closed_ledger_opens_only_to_a_reading_token() {
    let shop = Shop::start("[ledger]\naccess = 'operator'");
    let sale = shop.buy(Form::Ap2, json!({})).await.unwrap();
    let token =
        |options: &[&str]| shop.run(&[&["token", "--subject", "a"], options].concat()).out.trim().to_owned();
    let reader = token(&["--scope", "ledger:read"]);
    let buyer = token(&["--max-amount", "1"]);
    let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status();
    for path in [
        "/ledger",
        "/console",
        "/console/exercises",
        &format!("/console/transactions/{}", text(&sale["correlation_id"])),
    ] {
        assert_eq!(status(shop.http("GET", path)).await, 401, "{path}");
        assert_eq!(status(shop.http("GET", path).bearer_auth(&buyer)).await, 401, "{path}");
        assert_eq!(status(shop.http("GET", path).bearer_auth(&reader)).await, 200, "{path}");
    }
    for path in ["/ledger/checkpoint", "/ledger/proof/1", "/ledger/consistency?from=1&to=2"] {
        assert_eq!(status(shop.http("GET", path)).await, 200, "{path}");
    }
    shop.run(&["ledger", "verify", "--url", &shop.client.url, "--token", &reader])
        .expect(0, "entries verify");
}
