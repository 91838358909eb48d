//! The `verify` command, which verifies AP2 mandate pairs from JSON files, offline.

use std::path::{Path, PathBuf};

use counterfoil_verify::request::{self, Outcome, Verdict};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Common, Ending, plain};
use crate::util::files;

#[derive(clap::Args)]
pub(super) struct Verify {
    /// JSON files: test vectors as in fixtures/, which `buy --save` writes, or requests as in crates/verify/README.md
    #[arg(required = true)]
    file: Vec<PathBuf>,
    /// Show each delegation step, disclosure and constraint of an AP2 pair
    #[arg(long)]
    explain: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    file: String,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

impl Verify {
    pub fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let mut accepted = true;
        let mut unreadable = 0;
        for path in &self.file {
            match self.verify(path) {
                Ok(verdict) => {
                    accepted &= verdict.verdict == Outcome::Accept;
                    report(path, &verdict, common);
                }
                Err(error) if self.file.len() == 1 => return Err(error),
                Err(error) => {
                    eprintln!("counterfoil: {}", plain(&error.to_string()));
                    unreadable += 1;
                }
            }
        }
        anyhow::ensure!(unreadable == 0, "{unreadable} of the files could not be used");
        Ok(Ending::of(accepted))
    }

    fn verify(&self, path: &Path) -> anyhow::Result<Verdict> {
        let mut request: Value = files::read_json(path)?;
        if let Some(members) = request.as_object_mut().filter(|_| self.explain) {
            members.insert("explain".into(), true.into());
        }
        request::verify(&request, Timestamp::now())
            .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
    }
}

fn report(path: &Path, verdict: &Verdict, common: &Common) {
    let outcome = match (verdict.verdict, verdict.ap2_error) {
        (Outcome::Accept, _) => "accept".to_owned(),
        (Outcome::Refuse, Some(code)) => format!("refuse ({code})"),
        (Outcome::Refuse, None) => "refuse".to_owned(),
    };
    let explanation = verdict.explanation.as_deref().unwrap_or_default();
    let text = format!("{explanation}{}: {outcome}: {}", path.display(), verdict.message);
    common.report(&json!(Report { file: path.to_string_lossy().into(), verdict }), plain(&text));
}
