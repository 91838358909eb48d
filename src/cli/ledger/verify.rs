//! The `ledger verify` command, which audits a whole ledger.

use std::path::PathBuf;

use anyhow::Context as _;
use counterfoil_verify::ledger::{Audit, Auditor, Finding, Policy, Preamble, Witnessed};
use counterfoil_verify::text::moment;
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Source;
use crate::cli::progress::Progress;
use crate::cli::{Common, Ending, plain};
use crate::model::Filter;
use crate::util::files;

#[derive(Default, clap::Args)]
pub(in crate::cli) struct Options {
    /// Trust only the seller's root keys in this file, saved from /.well-known/spiffe-bundle.json
    #[arg(long, visible_alias = "seller-keys", value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Prove that the ledger has only been appended to since this file was saved with --save-checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    since: Option<PathBuf>,
    /// Require cosignatures from the witnesses (outside ledger monitors) that this C2SP policy file names
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Save the ledger's verified, signed head (checkpoint) to this file, for a later --since
    #[arg(long, value_name = "FILE")]
    save_checkpoint: Option<PathBuf>,
    /// Verify the hash chain and the ledger's signed head (checkpoint), but skip each entry's signature
    #[arg(long)]
    quick: bool,
}

pub(super) async fn run(mut source: Source, options: Options, common: &Common) -> anyhow::Result<Ending> {
    let Passed { audit, checkpoint, witnessed, followed_to } = match audit(&mut source, &options).await? {
        Ok(passed) => passed,
        Err(finding) => {
            let json = json!({"verdict": "invalid", "seq": finding.seq, "message": finding.to_string()});
            common.report(&json, plain(&format!("The ledger does not verify: {finding}.")));
            return Ok(Ending::Refused);
        }
    };
    if let Some(path) = &options.save_checkpoint {
        std::fs::write(path, checkpoint).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let checked = if options.quick {
        "hashes, links and the checkpoint"
    } else {
        "hashes, links, signatures, SVIDs and the checkpoint"
    };
    let whose = match (&options.bundle, &source) {
        (Some(path), _) => match &followed_to {
            Some(kid) => format!("pinned by {}, from which planned changes lead to {kid}", path.display()),
            None => format!("pinned by {}", path.display()),
        },
        (None, Source::Store(_)) => "taken from this seller's own key folder".into(),
        (None, Source::Url(client, _)) => {
            format!("taken on the word of {}; pin it with --bundle", client.url)
        }
        (None, Source::File { .. }) => "taken on the word of the export itself; pin it with --bundle".into(),
    };
    let cosigned = witnessed.as_ref().and_then(|(Witnessed { at, witnesses, origin }, names_a_log)| {
        let caution = if *names_a_log {
            ""
        } else {
            " The policy names no log, so see that this is the origin that you expect."
        };
        Some(format!(
            "{} had cosigned all of the log {origin} by {}.{caution}",
            witnesses.join(" and "),
            moment((*at)?)
        ))
    });
    let extended = options.since.as_ref().map(|_| "The ledger extends the earlier checkpoint.".to_owned());
    let history = extended.into_iter().chain(cosigned).reduce(|one, other| one + "\n" + &other).unwrap_or(
        "Only an earlier checkpoint (--since) or witnesses (--policy) can show that the seller has not cut or rewritten its history.".into(),
    );
    let entries = audit.entries;
    let keys = audit.trust_domain_keys.join(", ");
    let mut json = json!(audit);
    json["verdict"] = json!("valid");
    json["pinned"] = json!(options.bundle.is_some());
    if let Some((Witnessed { at, witnesses, origin }, _)) = witnessed {
        json["witnessed"] = json!({"at": at, "witnesses": witnesses, "origin": origin});
    }
    if let Some(kid) = followed_to {
        json["followed_to"] = json!(kid);
    }
    common.report(
        &json,
        format!(
            "All {entries} entries verify: {checked}.\nThe trust-domain key is {keys}, {whose}.\n{history}"
        ),
    );
    Ok(Ending::Done)
}

pub(in crate::cli) fn read_bundle(path: &std::path::Path) -> anyhow::Result<Value> {
    let mut saved: Value = files::read_json(path)?;
    // /.well-known/key-history.json has the bundle as a member.
    let bundle = saved.get_mut("bundle").map(Value::take).unwrap_or(saved);
    counterfoil_verify::spiffe::TrustBundle::from_json(&bundle)
        .with_context(|| path.display().to_string())?;
    Ok(bundle)
}

pub(in crate::cli) fn read_policy(path: &std::path::Path) -> anyhow::Result<Policy> {
    Policy::parse(&files::read_text(path)?)
        .map_err(|why| anyhow::anyhow!("the policy {}: {why}", path.display()))
}

/// The result of a successful ledger audit.
pub(in crate::cli) struct Passed {
    pub audit: Audit,
    checkpoint: String,
    /// The outside witnesses' cosignatures of the ledger, then whether the witness policy says which ledger (log) it
    /// expects. `None` if no policy was given.
    witnessed: Option<(Witnessed, bool)>,
    followed_to: Option<String>,
}

/// Verifies the whole ledger. The outer error means that the input cannot be used, and the inner error means that the
/// ledger does not verify.
pub(in crate::cli) async fn audit(
    source: &mut Source,
    options: &Options,
) -> anyhow::Result<Result<Passed, Finding>> {
    if let Source::File { first_line, .. } = source {
        anyhow::ensure!(
            serde_json::from_str::<Value>(first_line)?.get(super::export::EXCERPT).is_none(),
            "this export has only some of the entries, so it cannot be verified; export the ledger with no filter and no period"
        );
    }
    let pinned = options.bundle.as_deref().map(read_bundle).transpose()?;
    let policy = options.policy.as_deref().map(read_policy).transpose()?;
    // The checkpoint is signed with LF line endings, which an editor may have changed.
    let earlier = options
        .since
        .as_deref()
        .map(files::read_text)
        .transpose()?
        .map(|note| note.trim().replace("\r\n", "\n") + "\n");
    let (auditor, checkpoint, mut filter) = match (source.preamble(policy.as_ref()).await, &*source) {
        (Ok((line, filter)), _) => (
            Auditor::new(&line, pinned.as_ref()),
            serde_json::from_str::<Preamble>(&line)?.checkpoint,
            filter,
        ),
        // If the store is too damaged to produce a checkpoint, still audit it to show where the damage starts.
        (Err(_), Source::Store(app)) => {
            let signers = app.services.ledger.signers().await?;
            (
                Auditor::of_damaged(&app.services.ledger.bundle(Timestamp::now()).await?, &signers),
                String::new(),
                Filter::default(),
            )
        }
        (Err(error), _) => return Err(error),
    };
    let mut auditor = match auditor
        .and_then(|auditor| earlier.iter().try_fold(auditor, |auditor, note| auditor.since(note)))
    {
        Ok(auditor) if options.quick => auditor.quick(),
        Ok(auditor) => auditor,
        Err(finding) => return Ok(Err(finding)),
    };

    let signers = auditor.signers();
    let now = Timestamp::now();
    let witnessed = policy
        .map(|policy| Ok((signers.witnessed(&checkpoint, &policy, now)?, policy.names_a_log())))
        .transpose();
    let followed_to = signers.followed_to.clone();
    let unwitnessed = |why: String| Finding::general(format!("the checkpoint: {why}"));
    let progress = Progress::counting("Verifying", auditor.expected_entries());
    loop {
        let lines = source.next(&mut filter).await?;
        if lines.is_empty() {
            return Ok(auditor.finish().and_then(|audit| {
                Ok(Passed { audit, checkpoint, witnessed: witnessed.map_err(unwitnessed)?, followed_to })
            }));
        }
        let examined: Vec<_> = lines.par_iter().map(|line| auditor.examine(line)).collect();
        if let Err(finding) = examined.into_iter().try_for_each(|entry| auditor.accept(entry)) {
            return Ok(Err(finding));
        }
        progress.advance(lines.len());
    }
}
