//! The `intent check` command, which evaluates an action against a person's intent.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use counterfoil_verify::intent::{self, Action, Decision};
use serde_json::{Value, json};

use super::describe::describe_findings;
use super::{Common, Ending};
use crate::util::files;

#[derive(clap::Subcommand)]
pub(super) enum Intent {
    /// Check a proposed action against a person's spending rules, as of its proposed_at time. The exit status is 1 for
    /// STEP_UP (ask the person) and BLOCK
    Check {
        /// The JSON file with the person's spending rules: a KATA intent, or an AP2 v0.1 Intent Mandate
        #[arg(value_name = "INTENT.json")]
        intent: PathBuf,
        /// The JSON file with what the agent proposes to do, such as a purchase, in the KATA action format
        #[arg(value_name = "ACTION.json")]
        action: PathBuf,
    },
}

/// Reads a file of a person's spending rules (an intent). Returns the parsed rules, then the original JSON.
pub(super) fn read(path: &Path) -> anyhow::Result<(intent::Intent, Value)> {
    let document = files::read_json(path)?;
    let intent = intent::Intent::from_json(&document);
    Ok((intent.with_context(|| format!("{} is not a valid intent", path.display()))?, document))
}

impl Intent {
    pub fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let Self::Check { intent, action: path } = self;
        let (intent, _) = read(&intent)?;
        let action = Action::from_json(&files::read_json(&path)?);
        let evaluation =
            intent.evaluate(&action.with_context(|| format!("{} is not a valid action", path.display()))?);
        let json = json!(evaluation);
        common.report(&json, format!("{}{}", evaluation.decision, describe_findings(&json["findings"])));
        Ok(Ending::of(evaluation.decision < Decision::StepUp))
    }
}
