use crate::support::*;

const WORDS: &str = "$total for my sister Xanthippe's <b>wedding</b> मुझे";

fn kata(mut limits: Value) -> Value {
    for (name, value) in [
        ("intent_id", json!("i")),
        ("purpose", json!("purchase")),
        ("version", json!(1)),
        ("natural_language_source", json!(WORDS)),
    ] {
        limits[name] = value;
    }
    limits
}

fn findings(refusal: &Value) -> Vec<&str> {
    list(&refusal["error"]["findings"]).iter().map(|finding| text(&finding["code"])).collect()
}

async fn buy(
    shop: &Shop,
    quote: &Quote,
    form: Form,
    claim: &str,
    intent: &Value,
    is_confirmed: bool,
) -> Answer {
    shop.call(&shop.draft().with_intent(claim, intent, is_confirmed).unwrap().request(form, quote).unwrap())
        .await
}

#[tokio::test]
async fn an_escalation_spends_nothing_and_the_words_reach_only_the_dispute_file() {
    let shop = Shop::start("");
    for form in [Form::Jws, Form::Ap2] {
        let quote = shop.quote().await;
        let intent = kata(json!({"price_expectation": {"quoted_price": 1}}));
        let refusal = buy(&shop, &quote, form, "intent", &intent, false).await.unwrap_err();
        assert_eq!(
            (text(&refusal["error"]["code"]), findings(&refusal)),
            ("confirmation_required", vec!["TOLERANCE_NOT_DECLARED"])
        );
        assert_valid(&shop.get("/schemas/refusal.schema.json").await, &refusal);
        if form == Form::Ap2 {
            assert_eq!(claims(&refusal["error"]["checkout_receipt"])["error"], "unresolved_constraint");
        }
        let sale = buy(&shop, &quote, Form::Jws, "intent", &intent, true).await.unwrap();

        let entries = shop.entries(&format!("quote_id={}", text(&quote.claims["id"]))).await;
        for entry in &entries[1..] {
            let facts = ["intent_decision", "intent_codes", "intent_hash"].map(|name| &entry["facts"][name]);
            assert_eq!(json!(facts), json!(["STEP_UP", ["TOLERANCE_NOT_DECLARED"], canonical_hash(&intent)]));
        }
        let page = shop
            .client
            .get_text(&format!("/console/transactions/{}", text(&sale["correlation_id"])))
            .await
            .unwrap();
        assert!(page.contains("TOLERANCE_NOT_DECLARED") && page.contains("The person confirmed this cart"));
        assert!(!format!("{refusal}{sale}{}{page}{}", json!(entries), shop.log()).contains("Xanthippe"));

        std::fs::write(shop.path("case.json"), shop.run(&["dispute", "export", text(&sale["order_id"])]).out)
            .unwrap();
        shop.run(&["dispute", "verify", "case.json"]).expect(0, WORDS).expect(0, "the mandate confirms it");
    }
}

#[tokio::test]
async fn a_flight_is_judged_by_the_sellers_own_facts() {
    let mut shop = Shop::start("");
    let found = shop.search(json!({"adults": 2})).await.unwrap();
    let quote = Quote::unchecked(&shop.client.url, text(&found["quote"]["quote_jws"])).unwrap();
    let euros = |minor: u64| minor as f64 / 100.0;
    let outside = kata(json!({
        "maximum_amount": euros(quote.total().minor() - 1), "category": "games", "constraints": {"max_items": 1},
        "merchant_constraints": ["!127.0.0.1"],
    }));
    for (form, is_confirmed) in [(Form::Jws, false), (Form::Jws, true), (Form::Ap2, false)] {
        let refusal = buy(&shop, &quote, form, "intent", &outside, is_confirmed).await.unwrap_err();
        assert_eq!(refusal["error"]["code"], "constraint_violated");
        assert_eq!(
            findings(&refusal),
            [
                "CATEGORY_MISMATCH",
                "AMOUNT_ABOVE_INTENT_CEILING",
                "MERCHANT_NOT_ALLOWED",
                "CONSTRAINT_VIOLATED"
            ]
        );
    }
    let mandate = json!({
        "natural_language_description": WORDS, "intent_expiry": future_day(), "user_cart_confirmation_required": false,
        "merchants": ["DEMO travel seller"], "skus": [quote.claims["offer_id"]], "requires_refundability": true,
    });
    let inside = kata(
        json!({"maximum_amount": euros(quote.total().minor()), "category": "travel", "constraints": {"max_items": 2}}),
    );
    let draft = shop.draft().with_intent("intent_mandate", &mandate, false).unwrap();
    let both = draft.with_intent("intent", &inside, false).unwrap().request(Form::Jws, &quote).unwrap();
    assert_eq!(findings(&shop.call(&both).await.unwrap_err()), ["NOT_REFUNDABLE"]);
    shop.tables += "[merchant]\nrefundable = true\n";
    shop.restart();
    let sale = shop.call(&both).await.unwrap();

    // A dispute is judged by the policy of the day, whatever the configuration says by now.
    shop.tables = shop.tables.replace("refundable = true", "category = 'games'");
    shop.write_config();
    std::fs::write(shop.path("case.json"), shop.run(&["dispute", "export", text(&sale["order_id"])]).out)
        .unwrap();
    shop.run(&["dispute", "verify", "case.json"]).expect(0, "within the limits of the person's intent");
}

#[tokio::test]
async fn the_intent_stage_needs_an_intent_and_no_quote() {
    let shop = Shop::start("");
    let stage = "/mandate/claims/stage";
    for changes in [
        json!({stage: "intent", "/mandate/claims/quote_hash": null}),
        json!({stage: "intent", "/mandate/claims/intent": kata(json!({}))}),
    ] {
        assert_eq!(code(&shop.buy(Form::Jws, changes).await), "mandate_invalid");
    }
}

#[test]
fn the_library_is_exact_in_every_currency_and_lets_no_part_of_an_intent_be_withheld() {
    let judge = |offline: &Offline, limits| {
        let constraint = json!({"type": "counterfoil.intent", "intent": kata(limits)});
        offline
            .judge(json!({"/payment_root/content/constraints/-": constraint}))
            .map_or_else(|error| error.code(), |_| "ok")
    };
    for (currency, total, less) in [("EUR", 189.5, 189.49), ("JPY", 18950.0, 18949.9), ("KWD", 18.95, 18.949)]
    {
        let offline = Offline::selling(currency, &[("flight", 1)]);
        assert_eq!(judge(&offline, json!({"currency": currency, "maximum_amount": total})), "ok");
        assert_eq!(judge(&offline, json!({"currency": currency, "maximum_amount": less})), "invalid_mandate");
    }
    let offline = Offline::new();
    let digest = encode([7; 32]);
    for hidden in [
        json!({"_sd": [digest]}),
        json!({"merchant_constraints": [{"...": digest}]}),
        json!({"category": "travel"}),
    ] {
        assert_eq!(judge(&offline, hidden), "unresolved_constraint");
    }
}

#[tokio::test]
async fn a_shop_escalates_a_fee_and_completes_under_direct_mandates() {
    let (mut shop, platform) =
        Shop::with_catalog("[[taxes]]\npercent = 20\n[[discounts]]\ncode = 'TEN'\npercent = 10\n");
    shop.offer_ap2();
    let mut cart = cart("mug", 1);
    cart["discounts"] = json!({"codes": ["TEN"]});
    for allowed in [json!(["tax"]), json!(["shipping"])] {
        let checkout = shop.open_checkout(&platform, &cart).await;
        let signed = Platform::verified(&shop.client, &checkout).await.unwrap();
        let draft = shop
            .draft()
            .with_intent("intent", &kata(json!({"fee_policy": {"allowed_codes": allowed}})), false)
            .unwrap();
        let mut completion =
            Platform::completion(&draft, &draft.authorize(Form::Ap2, &signed).unwrap(), &signed).unwrap();
        let mut reply = shop.complete(&platform, &checkout, &completion).await;
        if allowed[0] == "shipping" {
            assert_eq!(
                (text(&reply["status"]), outcome(&reply)),
                ("requires_escalation", "confirmation_required")
            );
            assert_eq!(findings(&reply["messages"][0]["refusal"]), ["FEE_NOT_ACCEPTED"]);
            for pointer in ["/ap2/checkout_mandate", "/payment/instruments/0/credential/token"] {
                let chain = completion.pointer_mut(pointer).unwrap();
                let closed: Value =
                    serde_json::from_slice(&decode(text(chain).rsplit('~').nth(1).unwrap())).unwrap();
                let direct =
                    shop.wallet.authority.token("example+sd-jwt", &json!({"delegate_payload": [closed[1]]}));
                *chain = json!(direct.unwrap() + "~");
            }
            reply = shop.complete(&platform, &checkout, &completion).await;
        }
        assert_eq!(outcome(&reply), "completed", "{reply}");
    }
}

#[test]
fn buy_acts_on_an_intent_file() {
    let shop = Shop::start("");
    let buy = |file: &str, more: &[&str]| {
        shop.run(&[&["buy", "--intent", repository(file).to_str().unwrap()], more].concat())
    };
    buy("fixtures/intents/trip.json", &[]).expect(0, "Bought");
    buy("fixtures/intents/trip.json", &["--mandate", "ap2", "--adults", "3", "--confirm"])
        .expect(1, "CONSTRAINT_VIOLATED");
    buy("fixtures/intents/ask-first.json", &[]).expect(1, "CONFIRMATION_REQUIRED");
    buy(
        "fixtures/intents/trip.json",
        &["--intent", repository("fixtures/intents/ask-first.json").to_str().unwrap()],
    )
    .expect(1, "CONFIRMATION_REQUIRED");
    buy("fixtures/intents/ask-first.json", &["--confirm"]).expect(0, "Bought");
    buy("fixtures/intents/ask-first.json", &["--mandate", "ap2"]).expect(1, "CONFIRMATION_REQUIRED");
    buy("fixtures/intents/ask-first.json", &["--mandate", "token"]).expect(2, "--mandate jws");
    run_in(&repository("fixtures/intents"), &[], &["intent", "check", "trip.json", "action.json"])
        .expect(1, "EUR 320.00");
}

fn waived(more: Value) -> Value {
    let mut mandate = json!({"natural_language_description": WORDS, "intent_expiry": future_day(), "user_cart_confirmation_required": false});
    mandate.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    mandate
}

const ASKING: &str = "[intents]\noffer_choices = true\nquestions = [{ id = 'seat', text = 'Window or aisle?', options = ['window', 'aisle'] }]\n";

#[tokio::test]
async fn a_seller_asks_and_offers_a_choice_and_the_agent_comes_back_with_the_answer() {
    let shop = Shop::start(ASKING);
    for form in [Form::Jws, Form::Ap2] {
        let found = shop.search(json!({})).await.unwrap();
        let quotes: Vec<_> = list(&found["options"])
            .iter()
            .map(|option| Quote::unchecked(&shop.client.url, text(&option["quote_jws"])).unwrap())
            .collect();
        let under = async |quote, more| buy(&shop, quote, form, "intent_mandate", &waived(more), false).await;
        let refusal = under(&quotes[0], json!({})).await.unwrap_err();
        assert_valid(&shop.get("/schemas/refusal.schema.json").await, &refusal);
        let error = &refusal["error"];
        assert_eq!(error["code"], "confirmation_required");
        assert_eq!(
            error["questions"],
            json!([{"id": "seat", "options": ["window", "aisle"], "text": "Window or aisle?"}])
        );
        let offered: Vec<_> =
            list(&error["choices"]).iter().map(|choice| json!([choice["sku"], choice["amount"]])).collect();
        let quoted: Vec<_> =
            quotes.iter().map(|quote| json!([quote.claims["offer_id"], quote.total().minor()])).collect();
        assert!(offered == quoted && offered.len() > 1, "{offered:?} {quoted:?}");

        let title = |at: usize| text(&error["choices"][at]["title"]);
        assert!(title(0) != title(1) && title(0).contains(&format!(" at {}", future_day())), "{}", title(0));
        let skus = json!([error["choices"][1]["sku"]]);
        let refusal =
            under(&quotes[1], json!({"skus": skus, "answers": {"seat": "roof"}})).await.unwrap_err();
        assert_eq!(
            (findings(&refusal), refusal["error"].get("choices")),
            (vec!["QUESTION_UNANSWERED"], None)
        );
        let sale = under(&quotes[1], json!({"skus": skus, "answers": {"seat": "Aisle"}})).await.unwrap();
        assert!(!json!(shop.entries("").await).to_string().contains("Aisle"));
        std::fs::write(shop.path("case.json"), shop.run(&["dispute", "export", text(&sale["order_id"])]).out)
            .unwrap();
        shop.run(&["dispute", "verify", "case.json"])
            .expect(0, r#"asked "Window or aisle?", and the intent answers "Aisle""#);
    }
    shop.buy(Form::Ap2, json!({})).await.unwrap();
}

#[tokio::test]
async fn a_shop_judges_by_its_catalog_and_offers_the_products_variants() {
    let (mut shop, platform) = Shop::prepare_with_catalog(ASKING);
    let products = "id,item_group_id,title,color,price,brand,star_rating,shipping_label,availability\n\
        red,mug,Mug,Red,12.50,Acme,\"4,6\",standard,in_stock\nblue,mug,Mug,Blue,13.50,Acme,4.6,standard,in_stock\n\
        gone,mug,Mug,Green,13.50,Acme,4.6,standard,out_of_stock\ntea,,Tea,,8.90,,,,in_stock\n";
    std::fs::write(shop.path("products.csv"), products).unwrap();
    shop = shop.started();
    shop.offer_ap2();
    let under = async |item: &str, intent: Value| {
        let checkout = shop.open_checkout(&platform, &cart(item, 1)).await;
        let signed = Platform::verified(&shop.client, &checkout).await.unwrap();
        let draft = shop.draft().with_intent("intent", &intent, false).unwrap();
        let completion =
            Platform::completion(&draft, &draft.authorize(Form::Ap2, &signed).unwrap(), &signed).unwrap();
        shop.complete(&platform, &checkout, &completion).await
    };
    let refusal_in = |checkout: Value| {
        list(&checkout["messages"]).iter().find_map(|message| message.get("refusal").cloned()).unwrap()
    };
    let limits = json!({"brand": "acme", "shipping_class": ["standard"], "min_rating": 4.6});
    let sold = under("red", kata(json!({"constraints": limits}))).await;
    std::fs::write(shop.path("case.json"), shop.run(&["dispute", "export", text(&sold["order"]["id"])]).out)
        .unwrap();
    shop.run(&["dispute", "verify", "case.json"]).expect(0, "within the limits");
    assert_eq!(
        findings(&refusal_in(under("tea", kata(json!({"constraints": limits}))).await)),
        ["EVIDENCE_MISSING"; 3]
    );
    for limit in [json!({"brand": "Bolt"}), json!({"shipping_class": "bulky"}), json!({"min_rating": 4.7})] {
        assert_eq!(
            findings(&refusal_in(under("red", kata(json!({"constraints": limit}))).await)),
            ["CONSTRAINT_VIOLATED"]
        );
    }
    let choices = json!([{"sku": "blue", "title": "Mug (Blue)", "amount": 1350}, {"sku": "red", "title": "Mug (Red)", "amount": 1250}]);
    assert_eq!(refusal_in(under("blue", waived(json!({}))).await)["error"]["choices"], choices);
}
