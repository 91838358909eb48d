use crate::support::*;

/// A target whose seeds are all turned away at the door would explore nothing.
#[test]
fn each_fuzz_target_accepts_its_valid_seeds() {
    let targets = [
        ("chain", fuzz::chain as fn(&[u8]) -> bool),
        ("checkout_body", fuzz::checkout_body),
        ("message_signature", fuzz::message_signature),
        ("signed_note", fuzz::signed_note),
        ("policy", fuzz::policy),
        ("price", fuzz::price),
        ("catalog", fuzz::catalog),
    ];
    for (name, target) in targets {
        for seed in repository(".fuzz/seeds").join(name).read_dir().unwrap().map(Result::unwrap) {
            let is_valid = seed.file_name().to_str().unwrap().starts_with("valid");
            assert_eq!(target(&std::fs::read(seed.path()).unwrap()), is_valid, "{seed:?}");
        }
    }
}
