//! Reloading the configuration while the seller is serving.

use std::path::{Path, PathBuf};

use super::App;
use super::assembly::{authorizer, form_choices};
use super::fitness::check_fit_to_serve;
use crate::api::ListedWebhook;
use crate::api::ucp::{Offering, Platforms};
use crate::config::{Changes, Config};

/// Returns the path of the file that holds the hash of the running configuration. `doctor` compares it with the
/// configuration file.
fn settings_file(config: &Config) -> PathBuf {
    config.path(&config.data_dir).join("settings-in-force")
}

pub(super) fn note_settings(config: &Config) {
    if let Err(error) = std::fs::write(settings_file(config), config.digest().to_string()) {
        tracing::warn!(%error, "cannot note which settings are in force");
    }
}

pub(super) fn are_in_force(config: &Config) -> bool {
    std::fs::read_to_string(settings_file(config)).is_ok_and(|noted| config.digest().is(&noted))
}

impl App {
    /// Reloads the configuration from `file`, and updates `running`, the configuration in use. If any of the file is
    /// invalid, it logs the error and changes nothing.
    pub fn reload(&self, running: &mut Config, file: &Path) {
        let reloaded = Config::load(Some(file)).and_then(|file| running.reloaded(file));
        match reloaded.and_then(|(config, changes)| self.adopt(&config).map(|()| (config, changes))) {
            Ok((config, Changes { reloaded, need_restart })) => {
                note_settings(&config);
                *running = config;
                if !need_restart.is_empty() {
                    tracing::warn!(settings = need_restart.join(", "), "these changes need a restart");
                }
                tracing::info!(changed = reloaded.join(", "), "the configuration was reloaded");
            }
            Err(error) => tracing::error!(
                error = format!("{error:#}"),
                "cannot reload the configuration, so the old one still holds"
            ),
        }
    }

    /// Applies a new configuration to the running services. Every step that can fail comes first, so an error changes
    /// nothing.
    fn adopt(&self, config: &Config) -> anyhow::Result<()> {
        let services = &self.services;
        check_fit_to_serve(config, services.site.rail)?;
        let authorizer = authorizer(config, &self.parts)?;
        let platforms = Platforms::load(config, self.parts.fetcher.clone())?;
        let rules = crate::backend::catalog::PricingRules::new(config)?;

        services.offering.store(Offering::new(config, authorizer.trust.accepts_mandates()).into());
        services.authorizer.store(authorizer.into());
        services.platforms.store(platforms.into());
        services.site.form.store(form_choices(config).into());
        self.listed_webhooks.store(ListedWebhook::all(config).into());
        self.catalog.rules.store(rules.into());
        super::backend::log_findings(&self.catalog);
        Ok(())
    }
}
