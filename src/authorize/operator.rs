//! Authenticating the merchant's staff, by an operator token or by a browser session that was opened with one.

use counterfoil_verify::jose::{Digest, Jws};
use jiff::SignedDuration;

use super::Authorizer;
use crate::model::{Code, Operator, Refusal, Scope};
use crate::store::{SignIn, SignOut};
use crate::util::clock;

/// The longest that an operator's browser session lasts, even if its token is valid for longer.
const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(12);

impl Operator {
    /// Returns the operator if it has at least one of `scopes`, and refuses otherwise.
    pub fn require(self, scopes: &[Scope]) -> Result<Self, Refusal> {
        if scopes.iter().any(|scope| self.may(*scope)) {
            return Ok(self);
        }
        let names: Vec<_> = scopes.iter().map(Scope::to_string).collect();
        Err(Code::ScopeMissing.because(format!("This needs a token with the scope {}.", names.join(" or "))))
    }
}

impl Authorizer {
    pub fn operator(&self, token: &str) -> Result<Operator, Refusal> {
        let jws = Jws::parse(token.trim())
            .map_err(|_| Code::OperatorRequired.because("That is not an operator token."))?;
        let verified =
            self.open_token(&jws).map_err(|refusal| Code::OperatorRequired.because(refusal.message))?;
        Ok(verified.into_operator())
    }

    /// Opens a browser session for the holder of an operator token, and returns the session's secret.
    pub async fn sign_in(&self, token: &str) -> Result<String, Refusal> {
        let operator =
            self.operator(token)?.require(&[Scope::OrdersRead, Scope::StockWrite, Scope::LedgerRead])?;
        let until = operator.until.min(clock::after(self.clock.now(), SESSION_LIFE));
        let secret = [(); 2].map(|()| self.clock.secret().simple().to_string()).concat();
        self.store.run(SignIn(Digest::of(&secret), Operator { until, ..operator })).await?;
        Ok(secret)
    }

    pub async fn signed_in(&self, secret: &str) -> Result<Option<Operator>, Refusal> {
        let id = Digest::of(secret);
        let now = self.clock.now();
        let stands = |operator: &Operator| {
            !self.rules.revoked_tokens.contains(&operator.jti)
                && self.keyring.shared().operator_key(Some(&operator.kid), now).is_some()
        };
        Ok(self.store.look_up(move |db| db.signed_in(id, now)).await?.filter(stands))
    }

    pub async fn sign_out(&self, secret: &str) -> Result<(), Refusal> {
        Ok(self.store.run(SignOut(Digest::of(secret))).await?)
    }
}
