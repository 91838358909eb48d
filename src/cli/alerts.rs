//! The `alerts` command, which lists and dismisses problems that need a person.

use counterfoil_verify::text::moment;
use serde_json::json;

use super::{Common, Ending, operator, plain};
use crate::app::App;
use crate::model::Alert;

#[derive(clap::Args)]
pub(super) struct Alerts {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take an alert off the list, once you have resolved its cause outside Counterfoil
    Dismiss {
        /// The alert's id
        id: String,
    },
}

pub(super) fn describe(alert: &Alert) -> String {
    format!(
        "{}\n  {}\n  Since {}. Id: {}",
        alert.title,
        alert.message,
        moment(alert.since.as_second()),
        alert.id
    )
}

impl Alerts {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let alerts = &app.services.alerts;
        if let Some(Action::Dismiss { id }) = self.action {
            let alert = app
                .run_remembered(async |app| {
                    Ok(alerts.dismiss(&id, operator::call(app, "alerts dismiss")).await?)
                })
                .await?;
            common.report(&json!({"dismissed": alert}), plain(&format!("Dismissed: {}.", alert.title)));
            return Ok(Ending::Done);
        }
        let list = alerts.list().await?;
        let text = list.iter().map(describe).collect::<Vec<_>>().join("\n\n");
        common.report(
            &json!({"alerts": list}),
            if list.is_empty() { "Nothing needs a person.".into() } else { plain(&text) },
        );
        Ok(Ending::of(list.is_empty()))
    }
}
