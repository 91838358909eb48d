//! Which settings a running seller can take from a changed file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use counterfoil_verify::jose::Digest;
use toml::{Table, Value};

use super::Config;

const RELOADED: [&str; 7] =
    ["authorities", "buyers", "discounts", "platforms", "policy.revoked_tokens", "shipping", "taxes"];

/// Each of these changes what the reloaded amounts mean, or whose they are.
const FOUNDATIONS: [&str; 5] =
    ["backend.kind", "catalog.prices_include_tax", "catalog.products", "merchant.currency", "merchant.id"];

/// By name, as in `taxes` or `merchant.name`.
pub(crate) struct Changes {
    pub reloaded: Vec<String>,
    pub need_restart: Vec<String>,
}

impl Config {
    /// The same for files that differ only in comments and layout.
    pub fn digest(&self) -> Digest {
        Digest::of_json(&settings(&self.written))
    }
    /// This configuration, with what is safe to take from `file`.
    pub fn reloaded(&self, file: Self) -> anyhow::Result<(Self, Changes)> {
        let mut running = settings(&self.written);
        let written = settings(&file.written);
        let names: BTreeSet<_> = running.keys().chain(written.keys()).cloned().collect();
        let (reloaded, need_restart): (Vec<_>, Vec<_>) = names
            .into_iter()
            .filter(|name| running.get(name) != written.get(name))
            .partition(|name| RELOADED.contains(&name.as_str()));
        if let Some(name) = need_restart.iter().find(|name| FOUNDATIONS.contains(&name.as_str())) {
            bail!("{name} has changed, and the other settings depend on it; restart, or change it back");
        }
        for name in ["shipping", "taxes"] {
            if running.contains_key(name) && !written.contains_key(name) {
                bail!("every [[{name}]] is gone, so the file may be cut short; restart, if you mean it");
            }
        }
        running.retain(|name, _| !reloaded.contains(name));
        running.extend(written.into_iter().filter(|(name, _)| reloaded.contains(name)));

        let Self { authorities, buyers, discounts, platforms, policy, shipping, taxes, environment, .. } =
            file;
        let written = running.into_iter().collect();
        let mut config = Self {
            authorities,
            buyers,
            discounts,
            platforms,
            shipping,
            taxes,
            environment,
            written,
            ..self.clone()
        };
        config.policy.revoked_tokens = policy.revoked_tokens;
        Ok((config, Changes { reloaded, need_restart }))
    }
}

/// A table's keys stand alone, and a list of tables is one setting.
fn settings(file: &Table) -> BTreeMap<String, Value> {
    let each = file.iter().flat_map(|(name, value)| match value.as_table() {
        Some(table) => table.iter().map(|(key, value)| (format!("{name}.{key}"), value.clone())).collect(),
        None => vec![(name.clone(), value.clone())],
    });
    each.collect()
}
