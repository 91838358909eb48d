//! The `checkout.line_items` constraint: checks that a cart exactly matches the items that a mandate requires.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use petgraph::Graph;
use petgraph::algo::dinics;
use serde::Deserialize;

use crate::text::{as_written, quoted};

/// One line of a `checkout.line_items` constraint: a quantity, and the items that may fill it.
#[derive(Debug, Deserialize)]
pub(super) struct Requirement {
    #[serde(rename = "id")]
    _id: String,
    acceptable_items: Vec<Item>,
    quantity: NonZeroU32,
}

#[derive(Debug, Deserialize)]
struct Item {
    id: String,
    title: String,
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let items = self
            .acceptable_items
            .iter()
            .map(|item| format!("{} (item {})", as_written(&item.title), as_written(&item.id)));
        write!(f, "{} × {}", self.quantity, items.collect::<Vec<_>>().join(" or "))
    }
}

/// Checks that the cart's units fill every requirement exactly, with none left over. This uses maximum flow, because an
/// item may suit several requirements and a greedy choice could miss a valid assignment.
pub(super) fn check(requirements: &[Requirement], cart: &BTreeMap<String, u64>) -> Result<(), String> {
    let required: u64 = requirements.iter().map(|requirement| u64::from(requirement.quantity.get())).sum();
    let in_cart: u64 = cart.values().sum();
    if required != in_cart {
        return Err(format!("the mandate is for {required} unit(s), and the checkout has {in_cart}"));
    }

    // Fast path: one requirement and one kind of item need no search.
    if let [only] = requirements
        && let [(id, _)] = cart.iter().take(2).collect::<Vec<_>>()[..]
        && only.acceptable_items.iter().any(|item| item.id == *id)
    {
        return Ok(());
    }
    let mut network = Graph::<(), u64>::new();
    let source = network.add_node(());
    let sink = network.add_node(());
    let items: BTreeMap<&str, _> = cart.keys().map(|id| (id.as_str(), network.add_node(()))).collect();
    for requirement in requirements {
        let node = network.add_node(());
        let quantity = u64::from(requirement.quantity.get());
        network.add_edge(source, node, quantity);
        for item in requirement.acceptable_items.iter().filter_map(|item| items.get(item.id.as_str())) {
            network.add_edge(node, *item, quantity);
        }
    }
    for ((id, node), quantity) in items.iter().zip(cart.values()) {
        if *quantity > 0 && network.neighbors_undirected(*node).next().is_none() {
            return Err(format!("the item {} is not among the disclosed acceptable_items", quoted(id)));
        }
        network.add_edge(*node, sink, *quantity);
    }

    match dinics(&network, source, sink) {
        (flow, _) if flow == required => Ok(()),
        (flow, _) => {
            Err(format!("only {flow} of the {required} required unit(s) can be filled from the checkout"))
        }
    }
}
