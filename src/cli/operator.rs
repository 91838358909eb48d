//! Helpers for the order management commands: the operator's identity, and arguments for orders and lines.

use anyhow::Context as _;
use serde_json::json;

use super::common::{Common, Ending, plain};
use crate::api::MerchantOrder;
use crate::app::App;
use crate::model::{Call, Code, WantedUnits};
use crate::orders::{Action, Change};

/// Returns the request context that the ledger records for a command, with the operator's name taken from the
/// environment. The name is not authenticated, since anyone with this shell already has the keys.
pub(super) fn call(app: &App, operation: &'static str) -> Call {
    let named =
        ["COUNTERFOIL_OPERATOR", "SUDO_USER", "USER"].into_iter().filter_map(|name| std::env::var(name).ok());
    let who = named.into_iter().find(|name| !name.trim().is_empty()).unwrap_or("shell".into());
    Call::internal(&app.services.clock, operation, "cli").by(&who)
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// An order's number or id, or its quote id or payment intent id
    pub order: String,
    /// An idempotency key of your choice. Repeating the command with the same id acts only once
    #[arg(long, allow_hyphen_values = true)]
    pub id: Option<String>,
}

impl Target {
    /// Applies `action` to the order, and prints the result. `done` is the text that follows the order's number in the
    /// success message, such as "is canceled".
    pub async fn act(&self, action: Action, done: &str, common: &Common) -> anyhow::Result<Ending> {
        let act = async |app: &App| {
            let call = call(app, action.operation());
            let url = &app.services.site.seller.public_url;
            let id = self.id.as_deref().unwrap_or(call.request_id.as_str());
            let acted = match app.services.orders.act(&self.order, &action, id, &call).await {
                Ok(acted) => acted,
                Err(refusal)
                    if matches!(
                        refusal.code,
                        Code::NotFound | Code::RequestInvalid | Code::StoreUnavailable
                    ) =>
                {
                    return Err(refusal.into());
                }
                Err(refusal) => {
                    common.report(
                        &json!({"changed": false, "code": refusal.code, "message": refusal.message}),
                        plain(&refusal.message),
                    );
                    return Ok(Ending::Refused);
                }
            };
            let order = format!("Order {}", acted.order.label());
            let refund = acted.refund.as_ref();
            let text = match refund {
                Some(refund) => format!(
                    "{order} {done}. Its refund of {} is {}.",
                    refund.amount,
                    if acted.has_failed() {
                        "not made, since it failed".into()
                    } else {
                        refund.state.to_string()
                    }
                ),
                None if acted.is_new => format!("{order} {done}."),
                None => "That id had been used for this already, so nothing changed.".into(),
            };
            common.report(&json!(MerchantOrder::of(&acted.order, None, url).after(&acted)), text);
            Ok(Ending::of(!acted.has_failed()))
        };
        match action {
            Action::Change(Change::Cancel)
            | Action::Refund(_)
            | Action::ResendRefund
            | Action::StageEvidence => App::for_payments(&common.config()?, act).await,
            _ => act(&App::open_existing(&common.config()?).await?).await,
        }
    }
}

/// Parses a `--line` argument: an id, or `ID=N` for N of its units.
pub(super) fn units(text: &str) -> anyhow::Result<WantedUnits> {
    let (id, quantity) =
        text.rsplit_once('=').map_or((text, None), |(id, quantity)| (id, Some(quantity.trim())));
    let quantity = quantity.map(str::parse).transpose().context("write a line as its id, or as id=2")?;
    Ok(WantedUnits { id: id.trim().into(), quantity })
}
