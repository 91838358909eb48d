//! Tests against the published vectors for the Merkle tree, signed notes and RFC 8785.

use std::convert::Infallible;

use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::merkle::{self, Frontier, Node, Subtree};
use crate::jose::{VerifierKey, json};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/ledger");

fn read(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{FOLDER}/{name}")).unwrap()).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn node(value: &Value) -> Option<Node> {
    Node::parse(value.as_str()?)
}

#[test]
fn every_proof_in_a_small_tree_verifies_and_reads_few_hashes() {
    let mut tree = Frontier::default();
    let mut stored = Vec::new();
    let mut roots = Vec::new();
    for size in 1..=70_u64 {
        stored.push(tree.push(Node::leaf(&size.to_le_bytes())));
        roots.push(tree.root());
        for index in 0..size {
            let mut reads = 0;
            let mut lookup = |Subtree { end, height }| {
                reads += 1;
                Ok::<_, Infallible>(stored[end as usize - 1][height as usize])
            };
            let leaf = stored[index as usize][0];
            let earlier = (index + 1, roots[index as usize]);
            let Ok(inclusion) = merkle::inclusion_proof(index, size, &mut lookup);
            let Ok(consistency) = merkle::consistency_proof(index + 1, size, &mut lookup);
            assert!(merkle::is_included(leaf, index, &inclusion, size, tree.root()));
            assert!(!merkle::is_included(Node::leaf(b"other"), index, &inclusion, size, tree.root()));
            assert!(merkle::is_consistent(earlier, (size, tree.root()), &consistency));
            assert!(reads <= 4 * (size.ilog2() + 1), "{reads} reads in a tree of {size}");
        }
    }
}

#[test]
#[ignore = "reads reference data"]
fn merkle_vectors() {
    let known = read("merkle-rfc6962/tree.json");
    let mut tree = Frontier::default();
    for (size, root) in list(&known["root_hex_by_size"]).enumerate() {
        assert_eq!(hex::encode(tree.root().0), *root);
        tree.push(Node::leaf(&hex::decode(known["leaves_hex"][size].as_str().unwrap_or_default()).unwrap()));
    }
    let inclusion = read("merkle-rfc6962/inclusion.json");
    let consistency = read("merkle-rfc6962/consistency.json");
    assert_eq!(list(&inclusion).chain(list(&consistency)).count(), 196);
    for case in list(&inclusion).chain(list(&consistency)) {
        let holds = || {
            let proof = list(&case["proof"]).map(node).collect::<Option<Vec<_>>>()?;
            let number = |name: &str| case[name].as_u64();
            Some(match number("leafIdx") {
                Some(index) => merkle::is_included(
                    node(&case["leafHash"])?,
                    index,
                    &proof,
                    number("treeSize")?,
                    node(&case["root"])?,
                ),
                None => merkle::is_consistent(
                    (number("size1")?, node(&case["root1"])?),
                    (number("size2")?, node(&case["root2"])?),
                    &proof,
                ),
            })
        };
        // One vector expects a 12-byte root to pass. This crate accepts only 32-byte SHA-256 roots.
        let has_short_root = case["root1"].is_string() && node(&case["root1"]).is_none();
        assert_eq!(holds() == Some(true), case["wantErr"] == false && !has_short_root, "{case}");
    }
}

#[test]
#[ignore = "reads reference data"]
fn signed_note_vectors() {
    for case in list(&read("signed-note/notes.json")) {
        let key = VerifierKey::parse(case["vkey"].as_str().unwrap());
        let note = case["note"].as_str().unwrap();
        assert_eq!(key.is_some(), case["name"] == "c2sp-ed25519", "only Ed25519 keys are read");
        if let Some(key) = key {
            assert_eq!(key.open(note), Ok("This is an example message.\n"));
            assert!(key.open(&note.replacen("This", "That", 1)).is_err());
        }
    }
    let log = read("tlog-sample/log.json");
    let mut tree = Frontier::default();
    let keys = [VerifierKey::parse(log["vkey"].as_str().unwrap()).unwrap()];
    for (size, note) in list(&log["checkpoint_by_size"]).enumerate() {
        assert_eq!(
            Checkpoint::open(note.as_str().unwrap(), &keys),
            Ok(Checkpoint { size: tree.size(), root: tree.root() })
        );
        tree.push(Node::leaf(log["entries_utf8"][size].as_str().unwrap_or_default().as_bytes()));
    }
    assert_eq!(tree.size(), 16);
}

#[test]
#[ignore = "reads reference data"]
fn canonical_json_vectors() {
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        let file = |side| std::fs::read(format!("{FOLDER}/jcs-rfc8785/{side}/{name}.json")).unwrap();
        assert_eq!(json::canonical(&json::parse(&file("input")).unwrap()).unwrap(), file("output"), "{name}");
    }
}
