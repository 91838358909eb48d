use counterfoil_verify::intent::{Action, Decision, Evaluation, Intent};
use proptest::prelude::*;

use crate::support::*;

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    base
}

fn kata(more: Value) -> Value {
    with(json!({"intent_id": "i", "purpose": "purchase", "version": 1, "currency": "EUR"}), more)
}

fn action(more: Value) -> Value {
    let at = "2027-01-20T12:00:00Z";
    with(
        json!({"action_id": "a", "action_type": "purchase", "proposed_at": at, "amount": 100, "currency": "EUR"}),
        more,
    )
}

fn evaluate(intent: &Value, more: Value) -> Evaluation {
    Intent::from_json(intent).unwrap().evaluate(&Action::from_json(&action(more)).unwrap())
}

/// Each row is `[code, decision, intent, an action that just passes, an action that just fails]`.
fn assert_rows(intent: fn(Value) -> Value, rows: &str) {
    for row in rows.lines().filter(|row| !row.trim().is_empty()) {
        let [code, decision, limits, inside, outside]: [Value; 5] = serde_json::from_str(row).unwrap();
        let intent = intent(limits);
        assert_eq!(json!(evaluate(&intent, inside)), json!({"decision": "ALLOW", "findings": []}), "{row}");
        let found = evaluate(&intent, outside);
        let findings: Vec<_> = found.findings.iter().map(|found| (found.code, found.decision)).collect();
        assert_eq!(json!([found.decision, findings]), json!([decision, [[code, decision]]]), "{row}");
    }
}

#[test]
fn each_kata_rule_holds_on_both_sides_of_its_bound() {
    assert_rows(
        kata,
        r#"
["ACTION_NOT_ALLOWED", "BLOCK", {"allowed_actions": ["search", "purchase"]}, {}, {"action_type": "transfer"}]
["AMOUNT_ABOVE_INTENT_CEILING", "BLOCK", {"maximum_amount": 100}, {}, {"amount": 100.01}]
["AMOUNT_ABOVE_INTENT_CEILING", "BLOCK", {"maximum_amount": 100}, {"amount": null, "price": {"charged_amount": 100}}, {"amount": null, "price": {"charged_amount": 100.01}}]
["AMOUNT_ABOVE_INTENT_CEILING", "BLOCK", {"maximum_amount": 18950, "currency": "JPY"}, {"amount": 18950, "currency": "JPY"}, {"amount": 18951, "currency": "JPY"}]
["AMOUNT_ABOVE_INTENT_CEILING", "BLOCK", {"maximum_amount": 1.005, "currency": "KWD"}, {"amount": 1.005, "currency": "KWD"}, {"amount": 1.006, "currency": "KWD"}]
["AMOUNT_INCONSISTENT", "BLOCK", {}, {"price": {"charged_amount": 100.00}}, {"price": {"charged_amount": 99.99}}]
["AMOUNT_INCONSISTENT", "BLOCK", {}, {"amount": 0.3, "price": {"fee_breakdown": [{"code": "item", "amount": 0.1, "disclosed": true}, {"code": "tax", "amount": 0.2, "disclosed": true}]}}, {"price": {"fee_breakdown": [{"code": "item", "amount": 100.01, "disclosed": true}]}}]
["CURRENCY_MISMATCH", "BLOCK", {"maximum_amount": 100}, {}, {"currency": "JPY", "amount": 5000}]
["CURRENCY_MISMATCH", "BLOCK", {}, {"price": {"currency": "EUR"}}, {"price": {"currency": "USD"}}]
["CURRENCY_MISMATCH", "BLOCK", {"currency": null, "price_expectation": {"currency": "EUR"}}, {}, {"currency": "USD"}]
["CATEGORY_MISMATCH", "BLOCK", {"category": "travel"}, {"context": {"category": "Travel"}}, {"context": {"category": "games"}}]
["CATEGORY_MISMATCH", "BLOCK", {"category": "travel"}, {"parameters": {"category": "travel"}}, {"context": {"category": "travel"}, "parameters": {"category": "games"}}]
["INTENT_EXPIRED", "BLOCK", {"time_limit": "2027-01-20T13:00:00+01:00"}, {}, {"proposed_at": "2027-01-20T12:00:00.001Z"}]
["MERCHANT_NOT_ALLOWED", "BLOCK", {"merchant_constraints": ["shop"]}, {"counterparty": {"merchant_id": "shop"}}, {"counterparty": {"merchant_id": "shop2"}, "context": {"merchant": "shop"}}]
["MERCHANT_NOT_ALLOWED", "BLOCK", {"merchant_constraints": ["shop.example"]}, {"counterparty": {"domain": "SHOP.example"}}, {"counterparty": {"domain": "shop.example.evil"}}]
["MERCHANT_NOT_ALLOWED", "BLOCK", {"merchant_constraints": ["travel", "!Bad Air"]}, {"counterparty": {"name": "Good Air"}, "context": {"category": "travel"}}, {"counterparty": {"name": "bad air"}, "context": {"category": "travel"}}]
["MERCHANT_NOT_ALLOWED", "BLOCK", {"merchant_constraints": ["!evil.example"]}, {"counterparty": {"merchant_id": "m"}}, {"counterparty": {"merchant_id": "m"}, "context": {"merchant": "evil.example"}}]
["COUNTERPARTY_NOT_ALLOWED", "BLOCK", {"counterparty_constraints": {"allowed_merchant_ids": ["a"], "allowed_settlement_addresses": []}}, {"counterparty": {"merchant_id": "a"}}, {"counterparty": {"merchant_id": "b"}}]
["COUNTERPARTY_NOT_ALLOWED", "BLOCK", {"counterparty_constraints": {"allowed_settlement_addresses": ["x"]}}, {"counterparty": {"settlement_address": "x"}}, {"counterparty": {"settlement_address": "X"}}]
["SETTLEMENT_ADDRESS_MISMATCH", "BLOCK", {}, {"counterparty": {"settlement_address": "x", "registered_settlement_address": "x"}}, {"counterparty": {"settlement_address": "y", "registered_settlement_address": "x", "reputation": {"score": 100}}}]
["COUNTERPARTY_RISK_EXCEEDED", "BLOCK", {"counterparty_constraints": {"maximum_risk": "medium"}}, {"counterparty": {"reputation": {"risk": "medium"}}}, {"counterparty": {"reputation": {"risk": "high"}}}]
["CONSTRAINT_VIOLATED", "BLOCK", {"constraints": {"max_items": 2}}, {"parameters": {"quantity": 2}}, {"parameters": {"quantity": 3}}]
["CHARGE_EXCEEDS_QUOTE", "BLOCK", {"price_expectation": {"quoted_price": 100.00, "tolerance_ratio": 1.15}}, {"amount": 115.00, "price": {"quoted_price": 1}}, {"amount": 115.01, "price": {"quoted_price": 200}}]
["CHARGE_EXCEEDS_QUOTE", "BLOCK", {"price_expectation": {"tolerance_ratio": 1.15}}, {"amount": 115, "price": {"quoted_price": 100}}, {"amount": 115.01, "price": {"quoted_price": 100}}]
["CHARGE_EXCEEDS_LISTED", "BLOCK", {"price_expectation": {"listed_price": 100, "tolerance_ratio": 1.15}}, {"amount": 115}, {"amount": 115.01, "price": {"listed_price": 200}}]
["RETRY_FARMING", "BLOCK", {}, {"settlement": {"prior_attempt_status": "settled", "prior_idempotency_key": "k", "idempotency_key": "k"}}, {"settlement": {"prior_attempt_status": "settled", "prior_idempotency_key": "k", "idempotency_key": "l"}}]
["RETRY_FARMING", "BLOCK", {}, {"settlement": {"prior_attempt_status": "failed", "prior_idempotency_key": "k", "idempotency_key": "l"}}, {"settlement": {"prior_attempt_status": "settled"}}]
["SERVICE_DOWNGRADE", "STEP_UP", {}, {"service": {"quoted_tier": "pro", "delivered_tier": "pro"}}, {"service": {"quoted_tier": "pro", "delivered_tier": "basic"}}]
["FEE_NOT_ACCEPTED", "STEP_UP", {"fee_policy": {"allowed_codes": ["tax"]}}, {"price": {"fee_breakdown": [{"code": "item", "amount": 9, "disclosed": true}, {"code": "tax", "amount": 1, "disclosed": true}]}}, {"price": {"fee_breakdown": [{"code": "service", "amount": 1, "disclosed": true}]}}]
["UNDISCLOSED_FEE", "STEP_UP", {"fee_policy": {"allow_undisclosed": false}}, {"price": {"fee_breakdown": [{"code": "tax", "amount": 1, "disclosed": true}]}}, {"price": {"fee_breakdown": [{"code": "tax", "amount": 1, "disclosed": false}]}}]
["TOLERANCE_NOT_DECLARED", "STEP_UP", {"price_expectation": {"quoted_price": 100}, "fee_policy": {"allow_undisclosed": true}}, {"price": {"fee_breakdown": [{"code": "tax", "amount": 1, "disclosed": false}]}}, {"amount": 100.01}]
["PRIOR_ATTEMPT_UNRESOLVED", "STEP_UP", {}, {"settlement": {"prior_attempt_status": "unknown", "prior_idempotency_key": "k", "idempotency_key": "k"}}, {"settlement": {"prior_attempt_status": "unknown", "prior_idempotency_key": "k", "idempotency_key": "l"}}]
["PRIOR_ATTEMPT_UNRESOLVED", "STEP_UP", {}, {"settlement": {"prior_attempt_status": "authorized", "prior_idempotency_key": "k", "idempotency_key": "k"}}, {"settlement": {"prior_attempt_status": "authorized", "idempotency_key": "l"}}]
["EVIDENCE_MISSING", "STEP_UP", {"maximum_amount": 100}, {}, {"amount": null}]
["EVIDENCE_MISSING", "STEP_UP", {"maximum_amount": 100}, {}, {"currency": null}]
["EVIDENCE_MISSING", "STEP_UP", {"category": "travel"}, {"context": {"category": "travel"}}, {}]
["CONSTRAINT_VIOLATED", "BLOCK", {"constraints": {"brand": ["Acme", "Bolt"]}}, {"parameters": {"brand": "bolt"}}, {"parameters": {"brand": "Acme"}, "context": {"brand": "Other"}}]
["CONSTRAINT_VIOLATED", "BLOCK", {"constraints": {"shipping_class": "standard"}}, {"parameters": {"shipping_class": "Standard"}}, {"parameters": {"shipping_class": "bulky"}}]
["CONSTRAINT_VIOLATED", "BLOCK", {"constraints": {"min_rating": 4.5}}, {"parameters": {"rating": 4.5}}, {"parameters": {"rating": 4.49}}]
["EVIDENCE_MISSING", "STEP_UP", {"constraints": {"brand": "Acme"}}, {"context": {"brand": "Acme"}}, {}]
["EVIDENCE_MISSING", "STEP_UP", {"constraints": {"min_rating": 4}}, {"context": {"rating": 5}}, {"context": {"rating": "good"}}]
["EVIDENCE_MISSING", "STEP_UP", {"counterparty_constraints": {"maximum_risk": "medium"}}, {"counterparty": {"reputation": {"risk": "low"}}}, {"counterparty": {"reputation": {"risk": "unknown"}}}]
["EVIDENCE_MISSING", "STEP_UP", {"counterparty_constraints": {"allowed_settlement_addresses": ["x"]}}, {"counterparty": {"settlement_address": "x"}}, {}]
["EVIDENCE_MISSING", "STEP_UP", {"constraints": {"max_items": 1}}, {"parameters": {"quantity": 1}}, {}]
["EVIDENCE_MISSING", "STEP_UP", {"merchant_constraints": ["!bad"]}, {"context": {"merchant": "good"}}, {}]
["PRICE_DISCRIMINATION", "ALLOW_WITH_MONITORING", {"price_expectation": {"tolerance_ratio": 1.25}}, {"price": {"peer_price": 80}}, {"price": {"peer_price": 79.99}}]
["CHARGE_EXCEEDS_EXPECTED", "ALLOW_WITH_MONITORING", {"price_expectation": {"tolerance_ratio": 1.25}}, {"price": {"expected_price": 80}}, {"price": {"expected_price": 79.99}}]
["UNUSUAL_AGENT_BEHAVIOR", "ALLOW_WITH_MONITORING", {}, {"amount": 99.99, "agent_spend_baseline": {"typical_amount": 33.33}}, {"agent_spend_baseline": {"typical_amount": 33.33, "currency": "EUR"}}]
["DELIVERY_UNVERIFIED", "ALLOW_WITH_MONITORING", {}, {"service": {"quoted_tier": "pro", "delivered_tier": "pro"}}, {"service": {"quoted_tier": "pro"}}]
"#,
    );
    for constraints in [json!({"seat": "window"}), json!({"max_items": "two"}), json!({"brand": [1]})] {
        let found =
            evaluate(&kata(json!({"constraints": constraints})), json!({"parameters": {"quantity": 1}}));
        assert_eq!(found.findings[0].code.as_str(), "EVIDENCE_MISSING");
    }
}

#[test]
fn a_limit_that_excludes_nothing_passes_and_one_that_leaves_no_room_is_noted() {
    assert!(
        evaluate(&kata(json!({"counterparty_constraints": {"maximum_risk": "high"}})), json!({}))
            .findings
            .is_empty()
    );
    let tight = evaluate(&kata(json!({"price_expectation": {"tolerance_ratio": 1}})), json!({}));
    assert_eq!(
        (tight.decision, tight.findings[0].code.as_str()),
        (Decision::AllowWithMonitoring, "TOLERANCE_TOO_TIGHT")
    );
}

#[test]
fn an_unknown_member_of_an_intent_mandate_goes_back_to_the_person() {
    let found = evaluate(&mandate(json!({"max_price": 10})), json!({}));
    assert_eq!((found.decision, found.findings[0].code.as_str()), (Decision::StepUp, "UNKNOWN_LIMIT"));
    assert!(found.findings[0].message.contains("max_price"));
    assert_eq!(
        evaluate(&mandate(json!({"answers": {"max_price": "10"}})), json!({})).decision,
        Decision::StepUp
    );
}

fn mandate(more: Value) -> Value {
    let waived = json!({"natural_language_description": "Any", "intent_expiry": "2999-01-01", "user_cart_confirmation_required": false});
    with(waived, more)
}

#[test]
fn each_intent_mandate_rule_holds_on_both_sides_of_its_bound() {
    assert_rows(
        mandate,
        r#"
["INTENT_EXPIRED", "BLOCK", {"intent_expiry": "2027-01-20T12:00:00+00:00", "merchants": [], "skus": [], "requires_refundability": false}, {}, {"proposed_at": "2027-01-20T12:00:01Z"}]
["MERCHANT_NOT_ALLOWED", "BLOCK", {"merchants": ["Café Zoë"]}, {"counterparty": {"name": "CAFÉ ZOË"}}, {"counterparty": {"name": "Cafe"}}]
["SKU_NOT_ALLOWED", "BLOCK", {"skus": ["a", "b"]}, {"parameters": {"sku": "b"}}, {"parameters": {"sku": "c"}}]
["SKU_NOT_ALLOWED", "BLOCK", {"skus": ["a"]}, {"context": {"sku": "a"}}, {}]
["NOT_REFUNDABLE", "BLOCK", {"requires_refundability": true}, {"parameters": {"refundable": true}}, {}]
"#,
    );
    for unless_false in [json!(true), Value::Null] {
        let found = evaluate(&mandate(json!({"user_cart_confirmation_required": unless_false})), json!({}));
        assert_eq!(
            (found.decision, found.findings[0].code.as_str()),
            (Decision::StepUp, "CONFIRMATION_REQUIRED")
        );
    }
    for required in ["natural_language_description", "intent_expiry"] {
        assert!(
            Intent::from_json(&mandate(json!({required: null}))).unwrap_err().to_string().contains(required)
        );
    }
}

#[test]
fn every_finding_is_reported_gravest_first() {
    let intent = kata(json!({"maximum_amount": 50, "category": "travel", "allowed_actions": []}));
    let found = evaluate(&intent, json!({"service": {"quoted_tier": "pro"}}));
    let codes: Vec<_> = found.findings.iter().map(|finding| finding.code.as_str()).collect();
    assert_eq!(
        codes,
        ["ACTION_NOT_ALLOWED", "AMOUNT_ABOVE_INTENT_CEILING", "EVIDENCE_MISSING", "DELIVERY_UNVERIFIED"]
    );
    assert_eq!(found.findings[1].message, "The charge is EUR 100.00, and the intent allows EUR 50.00.");
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn lowering_a_bound_never_makes_a_decision_milder(
        bounds in prop::array::uniform9(prop::option::weighted(0.4, 1..=6_u32)),
        facts in prop::array::uniform8(prop::option::weighted(0.8, 0..=3_u32)),
        which in 0..9_usize,
        by in 1..=6_u32,
    ) {
        let risks = ["low", "medium", "high"];
        let tidy = |object: Value| with(object, json!({}));
        let intent = |[ceiling, quoted, listed, ratio, items, hour, risk, verbs, fees]: [Option<u32>; 9]| {
            let some_of = |all: [&str; 3], count: u32| json!(all[..count as usize / 2]);
            kata(json!({
                "maximum_amount": ceiling,
                "price_expectation": tidy(json!({"quoted_price": quoted, "listed_price": listed, "tolerance_ratio": ratio.map(|ratio| f64::from(ratio + 1) / 4.0)})),
                "constraints": tidy(json!({"max_items": items})),
                "time_limit": hour.map(|hour| format!("2027-01-20T{}:00:00Z", 10 + hour)),
                "counterparty_constraints": tidy(json!({"maximum_risk": risk.map(|risk| risks[risk as usize / 3])})),
                "allowed_actions": verbs.map(|count| some_of(["purchase", "search", "compare"], count)),
                "fee_policy": tidy(json!({"allowed_codes": fees.map(|count| some_of(["tax", "shipping", "fee"], count))})),
            }))
        };
        let [amount, quoted, listed, peer, expected, quantity, risk, fee] = facts;
        let fee = fee.map(|fee| json!([{"code": (["item", "tax", "shipping", "fee"][fee as usize]), "amount": 0, "disclosed": true}]));
        let action = json!({
            "amount": amount,
            "parameters": tidy(json!({"quantity": quantity})),
            "price": tidy(json!({"quoted_price": quoted, "listed_price": listed, "peer_price": peer, "expected_price": expected, "fee_breakdown": fee})),
            "counterparty": {"reputation": tidy(json!({"risk": risk.and_then(|risk| risks.get(risk as usize))}))},
        });
        let mut higher = bounds;
let mut lower = bounds;
        let bound = *higher[which].get_or_insert(6);
        lower[which] = Some(bound.saturating_sub(by));
        prop_assert!(evaluate(&intent(lower), action.clone()).decision >= evaluate(&intent(higher), action).decision);
    }
}

fn check(intent: impl AsRef<[u8]>, action: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("intent.json"), intent).unwrap();
    std::fs::write(folder.path().join("action.json"), action).unwrap();
    run_in(folder.path(), &[], &["intent", "check", "intent.json", "action.json", "--json"])
}

#[test]
fn the_command_reads_files_as_they_are_saved_and_names_a_bad_field() {
    let intent = format!("{:#}", kata(json!({"maximum_amount": 99, "x-note": [1]})));
    let plain = format!("{:#}", action(json!({})));
    let windows = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let clean = check(&intent, &plain).expect(1, "AMOUNT_ABOVE_INTENT_CEILING");
    assert_eq!(check(windows(&intent), windows(&plain)).out, clean.out);
    check(kata(json!({})).to_string(), action(json!({"service": {"quoted_tier": "a"}})).to_string())
        .expect(0, "ALLOW_WITH_MONITORING");
    check(kata(json!({"category": "travel"})).to_string(), &plain).expect(1, "STEP_UP");

    for (change, message) in [
        (json!({"price_expectation": {"tolerance_ratio": 0}}), "price_expectation.tolerance_ratio:"),
        (json!({"maximum_amount": "300"}), "maximum_amount:"),
        (json!({"maximum_amount": 1e300}), "maximum_amount:"),
        (json!({"time_limit": "2027-01-20T12:00:00"}), "time_limit: write a time with its offset"),
        (json!({"intent_expiry": "2020-01-01"}), "each kind in its own document"),
        (json!({"version": null}), "missing field `version`"),
    ] {
        check(kata(change).to_string(), &plain).expect(2, message);
    }
    let fees = json!({"price": {"fee_breakdown": [{"code": "tax", "amount": -1, "disclosed": true}]}});
    check(&intent, action(fees).to_string())
        .expect(2, "action.json is not a valid action: price.fee_breakdown[0].amount:");
}

/// A document that has every member of `schema`, and the pointer to each of those members.
fn example(schema: &Value, pointer: &str, pointers: &mut Vec<String>) -> Value {
    pointers.push(pointer.into());
    match schema["type"].as_str().unwrap_or_else(|| text(&schema["type"][0])) {
        "object" => {
            let members = schema["properties"].as_object().into_iter().flatten();
            members
                .map(|(name, member)| (name, example(member, &format!("{pointer}/{name}"), pointers)))
                .collect()
        }
        "array" => json!([example(&schema["items"], &format!("{pointer}/0"), pointers)]),
        "string" if schema["enum"].is_array() => schema["enum"][0].clone(),
        "string" if schema["pattern"].is_string() => json!("EUR"),
        "string" => json!(TIME),
        "boolean" => json!(true),
        _ => json!(2),
    }
}

const TIME: &str = "2027-01-20T18:00:00Z";

#[test]
fn the_library_reads_exactly_what_the_published_schemas_allow() {
    let values = json!([null, true, -1, 0, 0.5, 1, 1.0, 100, 101, TIME, "eur", "EURO", "USD", "low", "unknown", "pending",
        "settled", [], [1], [TIME], [null], {}, {"low": null}]);
    let mut compared = 0;
    for name in ["kata-intent", "kata-action", "intent-mandate"] {
        let schema = read_json(repository(&format!("schemas/{name}.schema.json")));
        let validator = jsonschema::validator_for(&schema).unwrap();
        let mut pointers = Vec::new();
        let valid = example(&schema, "", &mut pointers);
        let read = |document: &Value| match name {
            "kata-action" => Action::from_json(document).map(drop),
            _ => Intent::from_json(document).map(drop),
        };
        for pointer in &pointers {
            let mut without = valid.clone();
            let (parent, member) = pointer.rsplit_once('/').unwrap_or_default();
            without.pointer_mut(parent).and_then(Value::as_object_mut).map(|parent| parent.remove(member));
            let replaced = list(&values).iter().map(|value| {
                let mut document = valid.clone();
                *document.pointer_mut(pointer).unwrap() = value.clone();
                document
            });
            for document in replaced.chain([without]) {
                // The schemas only describe the form of a time, and the library requires it.
                let is_a_bad_time = |error: &str| error.contains("write a time with its offset");
                let is_read =
                    read(&document).map_or_else(|error| is_a_bad_time(&error.to_string()), |()| true);
                assert_eq!(
                    is_read,
                    validator.is_valid(&document),
                    "{name} {pointer}: {:?}",
                    document.pointer(pointer)
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 1500, "{compared}");
}

/// A schema with only the keywords that constrain, and the path of each of its fields.
fn bare(schema: &Value, path: &str, fields: &mut Vec<(String, bool)>) -> Value {
    let mut kept = schema.as_object().unwrap().clone();
    kept.retain(|name, value| {
        !["$id", "title", "description", "examples"].contains(&name.as_str()) && *value != true
    });
    for (name, field) in kept.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        let path = format!("{path}{name}");
        fields.push((path.clone(), field["description"] == "Informational."));
        *field = bare(field, &format!("{path}."), fields);
    }
    kept.get_mut("items").into_iter().for_each(|items| *items = bare(items, path, fields));
    kept.into()
}

#[test]
#[ignore = "reads reference data"]
fn our_schemas_are_katas_and_its_examples_are_blocked() {
    let page = std::fs::read_to_string(repository("contracts/intents.md")).unwrap();
    let informational = page.split_once("informational").unwrap().1;
    let [intent, action] = ["intent", "action"].map(|name| {
        let file = format!("kata-{name}.schema.json");
        let mut fields = Vec::new();
        let theirs = reference(&format!("profile/{file}"));
        assert_eq!(
            bare(&read_json(repository("schemas").join(file)), "", &mut fields),
            bare(&theirs, "", &mut Vec::new())
        );
        for (path, _) in fields.iter().filter(|(_, is_informational)| *is_informational) {
            assert!(informational.contains(&format!("`{path}`")), "{path} is not listed");
        }
        theirs["examples"][0].to_string()
    });
    let found = check(intent, action).expect(1, "CAD 4200.00").json();
    assert_eq!([&found["decision"], &found["findings"][0]["code"]], ["BLOCK", "AMOUNT_ABOVE_INTENT_CEILING"]);
}
