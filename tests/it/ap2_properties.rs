use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn changing_any_byte_of_a_valid_chain_is_refused() {
    let shop = Offline::new();
    let chains = shop.chains(json!({}));
    shop.verify(&chains).unwrap();
    for (side, position) in
        (0..2).flat_map(|side| (0..chains[side].len()).map(move |position| (side, position)))
    {
        let mut altered = chains.clone();
        let other = if &chains[side][position..=position] == "A" { "B" } else { "A" };
        altered[side].replace_range(position..=position, other);
        assert!(shop.verify(&altered).is_err(), "byte {position} of chain {side}");
    }
}

/// Moves members and elements into disclosures, as `choices` says.
fn conceal(value: &Value, choices: &mut impl Iterator<Item = bool>, disclosures: &mut Vec<String>) -> Value {
    let mut hide = |name: Option<&String>, value: &Value| {
        let value = conceal(value, choices, disclosures);
        if choices.next() != Some(true) {
            return Err(value);
        }
        let salt = disclosures.len().to_string();
        disclosures.push(encode(
            name.map_or_else(|| json!([salt, value]), |name| json!([salt, name, value])).to_string(),
        ));
        Ok(json!(Digest::of(disclosures.last().unwrap())))
    };
    match value {
        Value::Array(all) => all
            .iter()
            .map(|one| hide(None, one).map_or_else(|kept| kept, |digest| json!({"...": digest})))
            .collect(),
        Value::Object(all) => all.iter().fold(json!({"_sd": []}), |mut object, (name, one)| {
            match hide(Some(name), one) {
                Ok(digest) => object["_sd"].as_array_mut().unwrap().push(digest),
                Err(kept) => object[name] = kept,
            }
            object
        }),
        leaf => leaf.clone(),
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[a-zé\"]{0,4}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..4).prop_map(|members| json!(members)),
        ]
    })
}

/// Tries every way of giving each unit to a requirement.
fn can_fill(units: &[usize], requirements: &mut [(Vec<usize>, u32)]) -> bool {
    let Some((unit, rest)) = units.split_first() else {
        return requirements.iter().all(|(_, left)| *left == 0);
    };
    (0..requirements.len()).any(|index| {
        requirements[index].1 > 0 && requirements[index].0.contains(unit) && {
            requirements[index].1 -= 1;
            let filled = can_fill(rest, requirements);
            requirements[index].1 += 1;
            filled
        }
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    /// A preset claim must come out equal to the closed mandate's, which shows what the disclosures built.
    #[test]
    fn disclosures_rebuild_any_value_in_any_order(value in any_json(), choices in any::<[bool; 32]>(), turn in 0..32_usize) {
        let shop = Offline::new();
let value = json!({"v": value});
let mut disclosures = Vec::new();
        let concealed = conceal(&value, &mut choices.into_iter(), &mut disclosures);
        let turn = turn % disclosures.len().max(1);
        disclosures.rotate_left(turn);
        let [checkout, payment] = shop.roots(json!({"/payment_root/content/risk_data": concealed}));
        let judge = |sent: &[String]| {
            let payment = sent.iter().fold(payment.clone(), |root, disclosure| format!("{root}{disclosure}~"));
            shop.verify(&shop.close(&[checkout.clone(), payment], json!({"/payment_hop/content/risk_data": value})))
        };
        prop_assert!(judge(&disclosures).is_ok());
        prop_assert!(disclosures.is_empty() || judge(&disclosures[1..]).is_err());
    }

    #[test]
    fn a_spliced_chain_is_refused_without_a_panic(start in 0..1200_usize, length in 0..400_usize, filler in "[~.A-Cé=]{0,6}") {
        let shop = Offline::new();
        let mut chains = shop.chains(json!({}));
        let original = chains[1].clone();
        chains[1].replace_range(start..(start + length).min(original.len()), &filler);
        prop_assert_eq!(shop.verify(&chains).is_ok(), chains[1] == original);
    }

    #[test]
    fn line_items_agree_with_exhaustive_search(
        mut requirements in prop::collection::vec((prop::collection::vec(0..3_usize, 1..3), 1..3_u32), 1..4),
        units in prop::collection::vec(0..3_usize, 6),
        extra in prop::bool::weighted(0.1),
    ) {
        let wanted = requirements.iter().map(|(_, quantity)| *quantity as usize).sum::<usize>();
        let units = &units[..(wanted + usize::from(extra)).min(6)];
let names = ["a", "b", "c"];
        let shop = Offline::selling("EUR", &units.iter().map(|unit| (names[*unit], 1)).collect::<Vec<_>>());
        let items: Vec<_> = requirements.iter().map(|(accepted, quantity)| {
            let accepted: Vec<_> = accepted.iter().map(|item| json!({"id": names[*item], "title": ""})).collect();
            json!({"id": "r", "quantity": quantity, "acceptable_items": accepted})
        }).collect();
        let verdict = shop.judge(json!({"/checkout_root/content/constraints/0/items": items}));
        prop_assert_eq!(verdict.is_ok(), can_fill(units, &mut requirements));
    }

    #[test]
    fn money_is_exact(a in 0..=Money::MAX_MINOR, b in 0..=Money::MAX_MINOR, code in prop::sample::select(&["EUR", "JPY", "KWD"][..])) {
        let money = |minor| Money::new(minor, code.parse().unwrap());
        let first = money(a).unwrap();
let second = money(b).unwrap();
let dollar = Money::new(b, "USD".parse().unwrap()).unwrap();
        prop_assert_eq!(first.checked_add(second), money(a + b).ok());
        prop_assert_eq!(first.is_within(second), a <= b);
        prop_assert!(first.checked_add(dollar).is_none() && !first.is_within(dollar));
        prop_assert_eq!(serde_json::from_value::<Money>(json!(first)).unwrap(), first);
        prop_assert_eq!(first.to_string()[4..].replace('.', "").parse::<u64>().unwrap(), a);
    }
}
