//! The `doctor` command, which checks a running seller and prints what would stop or spoil a sale.

use std::time::Duration;

use serde_json::json;

use super::progress::Progress;
use super::{Common, Ending, plain};
use crate::app::doctor::{self, Finding, Severity};

#[derive(clap::Args)]
pub(super) struct Doctor {
    /// With a Stripe test key, also make and refund a payment in each way that this seller can be paid
    #[arg(long)]
    rehearse: bool,
    /// How long the rehearsal waits for you to pay on Stripe's hosted payment page
    #[arg(long, value_name = "SECONDS", requires = "rehearse", default_value_t = 0)]
    wait: u16,
}

impl Doctor {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        let progress = Progress::start("Checking");
        let mut findings = doctor::examine(&config).await?;
        if self.rehearse {
            let show = |url: &_| progress.note(&format!("Pay here with the card 4242 4242 4242 4242: {url}"));
            findings.extend(doctor::rehearse(&config, Duration::from_secs(self.wait.into()), show).await?);
        }
        drop(progress);

        let count = |wanted| findings.iter().filter(|finding| finding.severity == wanted).count();
        let faults = count(Severity::Fault);
        let warnings = count(Severity::Warning);
        let verdict = match (faults, warnings) {
            (0, 0) => "Ready: nothing would stop or spoil a sale.".into(),
            (0, _) => format!(
                "Nothing would stop or spoil a sale. Read the {warnings} warning(s) before going live."
            ),
            _ => format!("Not ready: {faults} fault(s) would stop or spoil a sale."),
        };
        let lines: String = findings.iter().map(describe).collect();
        common.report(
            &json!({"ready": faults == 0, "findings": findings}),
            plain(&format!("{lines}\n{verdict}")),
        );
        Ok(Ending::of(faults == 0))
    }
}

fn describe(Finding { check, severity, message, remedy }: &Finding) -> String {
    let remedy = remedy.as_ref().map(|remedy| format!("{:20}{remedy}\n", "")).unwrap_or_default();
    format!("{:<9}{:<11}{message}\n{remedy}", severity.to_string(), check.to_string())
}
