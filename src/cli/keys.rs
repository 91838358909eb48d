//! The `keys` command, which lists, rotates and revokes the seller's keys.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use counterfoil_verify::spiffe::KeyRole;
use serde_json::json;

use super::{Common, Ending, operator};
use crate::app::App;
use crate::app::maintenance::first_log_key;
use crate::ledger::KeyRecord;

const ROLES: [KeyRole; 4] = [KeyRole::Instance, KeyRole::Operator, KeyRole::Checkpoint, KeyRole::TrustDomain];
/// How long to wait after a key change, so that every running instance has reloaded its keys.
const TAKE_UP: Duration = Duration::from_millis(1500);

#[derive(clap::Subcommand)]
pub(super) enum Keys {
    /// List every key that the seller has had, with its state, and the key that outside witnesses verify the ledger
    /// with
    List,
    /// Replace a signing key. Quotes already issued can still be bought, and what the old key signed still verifies
    Rotate {
        /// Which of the seller's keys to replace
        #[arg(long, default_value = "instance", value_parser = PossibleValuesParser::new(ROLES.map(KeyRole::name)).try_map(role))]
        key: KeyRole,
        /// Revoke the old key too
        #[arg(long)]
        stolen: bool,
    },
    /// Revoke a key at once, on every instance. If the key is in use, it is also replaced
    Revoke {
        /// The key's id, as `keys list` shows it
        #[arg(allow_hyphen_values = true)]
        kid: String,
    },
}

fn role(name: String) -> Result<KeyRole, &'static str> {
    ROLES.into_iter().find(|role| role.name() == name).ok_or("there is no such key")
}

impl Keys {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        if let (Self::List, Some(vkey)) = (&self, first_log_key(&config)?) {
            return Ok(print(common, &[], &vkey));
        }
        let app = App::open_existing(&config).await?;
        let (key, is_revoked, old, new) = match self {
            Self::List => {
                let keys = app.services.ledger.keys(app.services.clock.now()).await?;
                return Ok(print(common, &keys, &app.services.keyring.shared().checkpoints.verifier_key()));
            }
            Self::Rotate { key, stolen } => {
                let call = operator::call(&app, "keys rotate");
                let [old, new] =
                    app.run_remembered(async |app| app.rotate_key(key, stolen, &call).await).await?;
                (key, stolen, old, Some(new))
            }
            Self::Revoke { kid } => {
                let call = operator::call(&app, "keys revoke");
                let (key, new) =
                    app.run_remembered(async |app| app.revoke_key(kid.trim(), &call).await).await?;
                (key, true, kid.trim().into(), new)
            }
        };
        let name = key.name();
        let vkey = app.services.keyring.shared().checkpoints.verifier_key();
        let mut lines: Vec<_> = new
            .iter()
            .map(|new| {
                format!(
                    "The {name} key is now {new}, in place of {old}. A running seller takes it up by itself."
                )
            })
            .collect();
        lines.extend(is_revoked.then(|| format!("The {name} key {old} is revoked.")));
        lines.extend(match (key, is_revoked) {
            (KeyRole::Instance, false) => None,
            (KeyRole::Instance, true) => Some("What it signed stands only if the ledger has it. Export dispute files again, and have verifiers save the bundle again.".into()),
            (KeyRole::Operator, false) => Some("Its tokens work for one more day, so make new ones.".into()),
            (KeyRole::Operator, true) => Some("Its tokens are refused from now on.".into()),
            (KeyRole::Checkpoint, _) => Some(format!("Give this log key to your witnesses, and to auditors for their policies: {vkey}")),
            (KeyRole::TrustDomain, false) => Some("This was a planned change, so whoever pinned the old bundle can follow it.".into()),
            (KeyRole::TrustDomain, true) => Some("This was a theft, so whoever pinned that key must pin /.well-known/spiffe-bundle.json again. Tell them.".into()),
        });
        if key == KeyRole::TrustDomain || (key == KeyRole::Checkpoint && is_revoked) {
            lines.push("Under a bundle that is saved from now on, a dispute file passes only if it is exported again.".into());
        }
        if is_revoked || key != KeyRole::Instance {
            lines.push("Make a new backup, since an older one has the old keys.".into());
            tokio::time::sleep(TAKE_UP).await;
        }
        let mut outcome = json!({"kid": new, "previous_kid": old});
        if is_revoked {
            outcome["revoked"] = json!(old);
        }
        if key == KeyRole::Checkpoint {
            outcome["checkpoint_vkey"] = json!(vkey);
        }
        common.report(&outcome, lines.join("\n"));
        Ok(Ending::Done)
    }
}

fn print(common: &Common, keys: &[KeyRecord], vkey: &str) -> Ending {
    let day = |at: Option<jiff::Timestamp>| at.map_or("…".into(), |at| at.strftime("%F %R").to_string());
    let rows = keys.iter().map(|each| {
        format!(
            "{:<13} {:<9} {}  {:>16} to {}\n",
            each.key.name(),
            each.state,
            each.kid,
            day(each.from),
            day(each.until)
        )
    });
    let origin = vkey.split('+').next().unwrap_or_default();
    let text = format!(
        "{}\nA witness needs the log's origin and its key:\n  {origin}\n  {vkey}",
        rows.collect::<String>()
    );
    common.report(&json!({"keys": keys, "origin": origin, "checkpoint_vkey": vkey}), text);
    Ending::Done
}
