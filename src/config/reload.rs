//! Applies a changed configuration file to a running server, for the settings that do not need a restart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use counterfoil_verify::jose::Digest;
use toml::{Table, Value};

use super::Config;

const RELOADED: [&str; 9] = [
    "authorities",
    "buyers",
    "discounts",
    "pickup",
    "platforms",
    "policy.revoked_tokens",
    "shipping",
    "tax_rates",
    "taxes",
];

/// The settings whose change makes a configuration reload fail, because they determine what the reloadable amounts mean
/// or which shop they belong to.
const FOUNDATIONS: [&str; 5] =
    ["backend.kind", "catalog.prices_include_tax", "catalog.products", "merchant.currency", "merchant.id"];

/// The names of the settings that a reload found changed, such as `taxes` or `merchant.name`, split by whether they
/// were applied or need a restart.
pub(crate) struct Changes {
    pub reloaded: Vec<String>,
    pub need_restart: Vec<String>,
}

impl Config {
    /// Returns a hash of the file's settings. Comments and layout do not affect it.
    pub fn digest(&self) -> Digest {
        Digest::of_json(&settings(&self.written))
    }

    /// Returns a copy of this configuration with the settings that can change without a restart taken from `file`, and
    /// the names of all the settings that changed.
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

        let Self {
            authorities,
            buyers,
            discounts,
            platforms,
            policy,
            shipping,
            pickup,
            taxes,
            tax_rates,
            environment,
            ..
        } = file;
        let written = running.into_iter().collect();
        let mut config = Self {
            authorities,
            buyers,
            discounts,
            platforms,
            shipping,
            pickup,
            taxes,
            tax_rates,
            environment,
            written,
            ..self.clone()
        };
        config.policy.revoked_tokens = policy.revoked_tokens;
        Ok((config, Changes { reloaded, need_restart }))
    }
}

/// Flattens the file into named settings. Each key of a table becomes `table.key`, and an array of
/// tables is one setting.
fn settings(file: &Table) -> BTreeMap<String, Value> {
    let each = file.iter().flat_map(|(name, value)| match value.as_table() {
        Some(table) => {
            settings(table).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        None => vec![(name.clone(), value.clone())],
    });
    each.collect()
}
