//! Rules of AP2 and RFC 9901 that the vectors leave out.

use counterfoil_verify::ap2::ErrorKind::*;
use counterfoil_verify::ap2::{Authorization, Error, ErrorKind, Usage};
use counterfoil_verify::jose::Digest;

use crate::support::*;

const ADD: &str = "/payment_root/content/constraints/-";

fn kind(outcome: Result<Authorization, Error>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

#[test]
fn disclosures_follow_rfc_9901() {
    let shop = Offline::new();
    let disclose = |parts: Value| encode(parts.to_string());
    let member = disclose(json!(["s", "a", 1]));
    let element = disclose(json!(["s", 1]));
    let of_member = Digest::of(&member);
    let of_element = Digest::of(&element);
    let alone = |parts: Value| (json!({"_sd": [Digest::of(disclose(parts.clone()))]}), vec![disclose(parts)]);
    let refused = [
        (json!({}), vec![member.clone()]),
        (json!({"_sd": [of_member]}), vec![member.clone(), member.clone()]),
        (json!({"_sd": [of_member, of_member]}), vec![]),
        (json!({"_sd": [of_member], "b": [{"...": of_member}]}), vec![]),
        (json!({"_sd": [of_member], "a": 2}), vec![member.clone()]),
        (json!({"_sd": [of_element]}), vec![element.clone()]),
        (json!({"b": [{"...": of_member}]}), vec![member.clone()]),
        (json!({"_sd": "x"}), vec![]),
        (json!({"_sd": [1]}), vec![]),
        (json!({"b": {"...": "x"}}), vec![]),
        (json!({"b": [{"...": "x", "c": 1}]}), vec![]),
        (json!({"b": {"_sd_alg": "sha-256"}}), vec![]),
        (json!({"_sd": [of_member]}), vec![format!("{member}=")]),
        alone(json!(["s"])),
        alone(json!([1, "a", 1])),
        alone(json!(["s", 1, 1])),
        alone(json!(["s", "a", 1, 1])),
        alone(json!(["s", "_sd", []])),
        alone(json!(["s", "...", 1])),
        alone(json!(["s", "delegate_payload", []])),
    ];
    for (claims, disclosures) in refused {
        assert_eq!(kind(shop.with_disclosures(claims.clone(), &disclosures)), Some(Unsound), "{claims}");
    }
    let decoys = json!({"_sd": [of_member, "decoy"], "b": [{"...": of_element}, {"...": "other"}], "c": [{}, 1], "d": []});
    assert_eq!(kind(shop.with_disclosures(decoys, &[element, member])), None);
}

#[test]
fn shapes_are_strict() {
    let shop = Offline::new();
    for changes in [
        json!({"/payment_root/header/crit": ["x"]}),
        json!({"/payment_root/header/kid": null}),
        json!({"/payment_root/content/exp": null}),
        json!({"/payment_root/content/exp": "soon"}),
        json!({"/payment_root/content/cnf": {"jwk": {"kty": "EC", "crv": "P-256", "x": encode([1; 32]), "y": encode([1; 32])}}}),
        json!({"/payment_hop/header/typ": "kb+sd-jwt+kb"}),
        json!({"/payment_hop/claims/aud": ["$seller"]}),
        json!({"/payment_hop/claims/iat": null}),
        json!({"/payment_hop/content/payee": ["shop", "Shop"]}),
        json!({"/payment_hop/content/payment_amount": [18950, "EUR"]}),
        json!({ADD: {"type": "payment.agent_recurrence", "frequency": {"ON_DEMAND": null}}}),
        json!({ADD: {"type": "payment.agent_recurrence", "frequency": "DAILY", "max_occurrences": null}}),
        json!({"/payment_hop/claims/sd_hash": null}),
        json!({"/payment_hop/claims/issuer_jwt_hash": "$sd_hash"}),
        json!({"/payment_hop/content/cnf": {"jwk": "$buyer_jwk"}}),
        json!({"/payment_hop/content/payment_amount/amount": -18950}),
        json!({"/payment_root/content/constraints/0/max": 18950.5}),
        json!({ADD: {"type": "payment.agent_recurrence", "frequency": "HOURLY"}}),
        json!({ADD: {"type": "payment.budget", "currency": "EUR", "max": -1}}),
    ] {
        assert_eq!(kind(shop.judge(changes.clone())), Some(Unsound), "{changes}");
    }
    let [checkout, payment] = shop.chains(json!({}));
    let repeated_member = format!("{}.e30.AA~", encode(r#"{"alg":"ES256","alg":"none"}"#));
    for chain in [
        String::new(),
        "~".into(),
        "~~~".into(),
        format!("{payment}~"),
        format!("~{payment}"),
        payment.replacen("~~", "~~~", 1),
        repeated_member,
    ] {
        assert_eq!(kind(shop.verify(&[checkout.clone(), chain.clone()])), Some(Unsound), "{chain}");
    }
    assert_eq!(kind(shop.verify(&[payment, checkout])), Some(Unsound));
}

#[test]
fn limits_are_named() {
    let shop = Offline::new();
    let [checkout, payment] = shop.chains(json!({}));
    let many =
        vec![json!({"type": "payment.reference", "conditional_transaction_id": "$open_checkout_hash"}); 65];
    let nest = |(digest, mut all): (Digest, Vec<String>), _| {
        all.push(encode(json!(["s", "a", {"_sd": [digest]}]).to_string()));
        (Digest::of(all.last().unwrap()), all)
    };
    let (outermost, nested) = (0..40).fold((Digest::of(""), Vec::new()), nest);
    for (outcome, limit) in [
        (shop.verify(&[checkout.clone(), payment.clone() + &"~x~".repeat(8)]), "limit is 8"),
        (shop.verify(&[checkout, payment + &"x~".repeat(255)]), "limit is 256"),
        (shop.judge(json!({"/payment_root/content/constraints": many})), "limit is 64"),
        (shop.with_disclosures(json!({"_sd": [outermost]}), &nested), "limit of 32"),
    ] {
        assert!(outcome.as_ref().unwrap_err().to_string().contains(limit), "{outcome:?}");
    }
}

#[test]
fn terms_fail_closed() {
    let shop = Offline::new();
    let pisp = json!({"legal_name": "A", "brand_name": "B", "domain_name": "c.test"});
    let instruments =
        |entry: Value| json!({ADD: {"type": "payment.allowed_payment_instruments", "allowed": [entry]}});
    let window = |not_after: &str, date: &str| json!({ADD: {"type": "payment.execution_date", "not_after": not_after}, "/payment_hop/content/execution_date": date});
    for (changes, expected) in [
        (json!({ADD: {"...": "hidden"}}), Some(ConstraintUnresolved)),
        (
            json!({"/checkout_root/content/constraints/0/items/-": {"...": "hidden"}}),
            Some(ConstraintUnresolved),
        ),
        (json!({ADD: {"max": 1}}), Some(ConstraintUnresolved)),
        (
            json!({ADD: {"type": "checkout.allowed_merchants", "allowed": ["$merchant"]}}),
            Some(ConstraintUnresolved),
        ),
        (
            json!({"/checkout_root/content/constraints/0/items/0/acceptable_items": []}),
            Some(ConstraintViolated),
        ),
        (
            json!({"/payment_root/content/constraints/2/allowed": [{"...": "hidden"}]}),
            Some(ConstraintViolated),
        ),
        (json!({"/payment_root/content/pisp": pisp}), Some(ConstraintViolated)),
        (json!({"/payment_root/content/pisp": pisp, "/payment_hop/content/pisp": pisp}), None),
        (
            json!({"/payment_root/content/risk_data": {"a": 1}, "/payment_hop/content/risk_data": {"a": 2}}),
            Some(ConstraintViolated),
        ),
        (
            json!({"/payment_root/content/payee": {"id": "shop", "name": "Another name"}}),
            Some(ConstraintViolated),
        ),
        (instruments(json!({"id": "$instrument", "type": "wallet"})), Some(ConstraintViolated)),
        (instruments(json!({"id": "$instrument", "type": "card", "network": "x"})), Some(ConstraintViolated)),
        (instruments(json!({"id": "$instrument", "type": "card", "description": "x"})), None),
        (window("2031-05-01", "2031-05-01T23:59:59Z"), None),
        (window("2031-05-01", "2031-05-01T23:30:00-01:00"), Some(ConstraintViolated)),
        (window("9999-12-31T23:59:59Z", "2031-05-01"), None),
        (window("2031-05-01", "tomorrow"), Some(ConstraintViolated)),
        (json!({"/payment_root/claims/nbf": "$now+600"}), Some(NotYetValid)),
        (json!({"/payment_hop/content/exp": "$now-120"}), Some(Expired)),
        (json!({"/payment_hop/content/exp": "$now-10"}), None),
        (json!({"/payment_hop/claims/iat": i64::MIN}), Some(Expired)),
    ] {
        assert_eq!(kind(shop.judge(changes.clone())), expected, "{changes}");
    }
}

#[test]
fn a_budget_is_in_major_units_of_its_own_currency() {
    for (currency, enough, too_little) in
        [("EUR", 189.5, 189.499), ("JPY", 18950.0, 18949.9), ("KWD", 18.95, 18.949)]
    {
        let shop = Offline { usage: Some(Usage::default()), ..Offline::selling(currency, &[("flight", 1)]) };
        let judge = |max: f64| {
            kind(shop.judge(json!({ADD: {"type": "payment.budget", "currency": currency, "max": max}})))
        };
        assert_eq!((judge(enough), judge(too_little)), (None, Some(BudgetExhausted)), "{currency}");
    }
}

#[test]
fn recurrence_is_spaced_and_only_the_root_grants_it() {
    let mut shop = Offline::new();
    let days_ago = |days: i64| {
        Some(Usage::new(1, 1, Some(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days))))
    };
    for (frequency, too_soon, due) in [
        ("DAILY", 0, 1),
        ("WEEKLY", 6, 7),
        ("BIWEEKLY", 13, 14),
        ("MONTHLY", 27, 31),
        ("QUARTERLY", 88, 92),
        ("ANNUALLY", 364, 366),
    ] {
        for (days, expected) in [(too_soon, Some(RecurrenceExceeded)), (due, None)] {
            shop.usage = days_ago(days);
            assert_eq!(
                kind(shop.judge(json!({ADD: {"type": "payment.agent_recurrence", "frequency": frequency}}))),
                expected,
                "{frequency}"
            );
        }
    }

    // The agent hands the payment mandate on to itself, with a recurrence that the root never gave.
    let [checkout, payment] = shop.roots(json!({}));
    let [_, middle] = shop.close(&[checkout.clone(), payment.clone()], json!({
        "/payment_hop/header/typ": "kb+sd-jwt+kb",
        "/payment_hop/content": {"vct": "mandate.payment.open.1", "exp": "$now+60", "cnf": {"jwk": "$buyer_jwk"}, "constraints": [
            {"type": "payment.reference", "conditional_transaction_id": Digest::of(&checkout)},
            {"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"},
        ]},
    }));
    let [checkout, rest] = shop.close(&[checkout, middle.split_once("~~").unwrap().1.into()], json!({}));
    let chains = [checkout, format!("{payment}~{rest}")];
    assert_eq!(kind(shop.verify(&chains)), Some(Spent));
    shop.usage = Some(Usage::default());
    assert_eq!(shop.verify(&chains).unwrap().mandates().len(), 3);
}
