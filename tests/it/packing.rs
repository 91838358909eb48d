//! What the store packs comes back byte for byte.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use counterfoil::internals::{pack, unpack};
use proptest::prelude::*;

use crate::support::*;

/// Tokens within tokens, in every encoding that is nearly base64url.
fn evidence() -> impl Strategy<Value = String> {
    let leaf = prop_oneof!["\\PC{0,40}", "(ey|Wy)[A-Za-z0-9_=+/-]{0,20}", r#"[.~"\x00ÿþ]{0,4}"#];
    leaf.prop_recursive(7, 64, 4, |inner| {
        let parts =
            prop::collection::vec((inner, prop::sample::select(vec![".", "~", "\"", "~~", ""])), 0..4);
        (parts, prop::sample::select(vec!["{\"", "[\"", ""]), 0..8, any::<Vec<u8>>()).prop_map(
            |(parts, opening, form, bytes)| {
                let text =
                    parts.into_iter().fold(opening.to_owned(), |text, (part, mark)| text + &part + mark);
                match form {
                    0 => text,
                    1 => URL_SAFE.encode(text),
                    2 => STANDARD.encode(text),
                    // Bits that no byte uses are set, so a lenient decoder would lose them.
                    3 => encode(text + "x") + "B",
                    4 => encode([opening.as_bytes(), &bytes, &[0xFF, 0xFE]].concat()),
                    _ => encode(text),
                }
            },
        )
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_comes_back_exactly(text in evidence(), quote in evidence()) {
        let text = format!(r#"{text}"{quote}".{}~{quote}{text}"#, encode(format!(r#"{{"{quote}"#)));
        prop_assert_eq!(unpack(&pack(&text, &quote).unwrap(), &quote).unwrap(), text);
    }

    #[test]
    fn a_row_that_was_cut_short_is_refused(text in evidence(), kept in any::<prop::sample::Index>()) {
        let packed = pack(&text, "").unwrap();
        prop_assert!(unpack(&packed[..kept.index(packed.len())], "").is_err());
    }
}

#[tokio::test]
async fn a_mandate_with_odd_text_is_exported_as_it_was_sent() {
    let shop = Shop::start("");
    let quote = shop.quote().await;
    let odd = json!("ÿþ \u{0} \u{2028} 😀 \"eyJ9\" ~.~ WyJd");
    let draft =
        changed(&shop.draft(), json!({"/checkout_root/claims/note": odd, "/payment_hop/content/note": odd}));
    let request = draft.request(Form::Ap2, &quote).unwrap();
    let sale = shop.call(&request).await.unwrap();
    let stored = shop.packed("evidence").remove(0);
    let file = shop.run(&["dispute", "export", text(&sale["order_id"])]).json();
    let text_stored = unpack(&stored, &quote.jws).unwrap();
    for side in ["checkout", "payment"] {
        assert_eq!(file["evidence"]["authorization"][side]["text"], request.input["mandate_ap2"][side]);
    }
    assert_eq!(text_stored, serde_json_canonicalizer::to_string(&file["evidence"]).unwrap());
    assert!(stored.len() * 3 < text_stored.len());
}
