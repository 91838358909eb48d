//! Taking new settings while serving.

use std::path::{Path, PathBuf};

use super::App;
use super::assembly::{authorizer, form_choices};
use super::fitness::check_fit_to_serve;
use crate::api::ListedWebhook;
use crate::api::ucp::{Offering, Platforms};
use crate::config::{Changes, Config};

/// It tells `doctor` whether the file is what the seller runs on.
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
    /// `running` is what the seller runs on. It changes only if all of the file is good.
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

    /// All that can fail comes before the first change.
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
