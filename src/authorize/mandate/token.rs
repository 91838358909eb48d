//! Verifying operator tokens, and using one as a mandate.

use counterfoil_verify::evidence::{SignedAuthorization, SignedToken};
use counterfoil_verify::jose::{Digest, Jws, PublicKey};
use counterfoil_verify::mandate::Mandate as _;
use counterfoil_verify::operator_token::OperatorToken as Claims;

use super::VerifiedMandate;
use crate::authorize::Authorizer;
use crate::model::{Code, Grant, Operator, Refusal};

/// A verified operator token: signed by this seller's operator key, unexpired and not revoked.
pub(crate) struct OperatorToken {
    pub claims: Claims,
    pub key: PublicKey,
    text: String,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Code::TokenInvalid.because(format!("The operator token is refused: {why}."))
}

impl Authorizer {
    /// Checks that this seller's operator key signed a token, and that the token grants `scope` now.
    pub fn check_token(&self, jws: &Jws, scope: &str) -> Result<OperatorToken, Refusal> {
        let token = self.open_token(jws)?;
        if !token.claims.scopes().any(|granted| granted == scope) {
            return Err(invalid(format!("it lacks the scope {scope}")));
        }
        Ok(token)
    }

    /// Verifies an operator token and checks that it can pay: it has the purchase scope, a currency and a maximum
    /// amount.
    pub(in crate::authorize) fn check_purchase_token(&self, jws: &Jws) -> Result<OperatorToken, Refusal> {
        let token = self.check_token(jws, "commerce:purchase")?;
        token.claims.clone().into_mandate().map_err(invalid)?;
        Ok(token)
    }

    /// Verifies an operator token's signature, issuer, audience, validity period and revocation, but not its scopes.
    pub(in crate::authorize) fn open_token(&self, jws: &Jws) -> Result<OperatorToken, Refusal> {
        let now = self.clock.now();
        let key = self.keyring.shared().operator_key(jws.kid(), now).filter(|_| jws.typ() == Some("JWT"));
        let key = key.ok_or_else(|| {
            Code::SignerUnknown.because("The token is not signed by this seller's operator key.")
        })?;
        let claims = Claims::verify(jws, &key)
            .map_err(|error| Code::SignatureInvalid.because(format!("The token is refused: {error}.")))?
            .map_err(invalid)?;
        if self.rules.revoked_tokens.iter().any(|revoked| revoked == claims.jti()) {
            return Err(Code::IdentityRevoked.because("The operator has revoked this token."));
        }
        let url = &self.seller.public_url;
        if !claims.is_for(|name| url.is(name)) {
            return Err(invalid(format!("its iss and aud must both be {url}")));
        }
        claims.check_current(now)?;
        Ok(OperatorToken { claims, key, text: jws.text.into() })
    }
}

impl OperatorToken {
    pub fn into_operator(self) -> Operator {
        Operator {
            scopes: self.claims.scopes().filter_map(|scope| scope.parse().ok()).collect(),
            until: self.claims.expires_at(),
            subject: self.claims.subject().into(),
            jti: self.claims.jti().into(),
            kid: self.key.thumbprint().to_string(),
        }
    }

    pub(in crate::authorize) fn as_mandate(
        &self,
        authorizer: &Authorizer,
    ) -> Result<VerifiedMandate, Refusal> {
        let signed = self.claims.clone().into_mandate().map_err(invalid)?;
        let mandate = signed.mandate();
        let issuer = authorizer.seller.public_url.to_string();
        let token = SignedToken {
            anchor: None,
            text: self.text.clone(),
            issuer: issuer.clone(),
            key: self.key.clone(),
        };
        let grant = Grant {
            issuer: Some(issuer),
            allowances: mandate.allowances(),
            instrument: mandate.instrument().cloned(),
            instrument_is_vouched: true,
            ..Grant::new(Digest::of(mandate.id().as_str()), SignedAuthorization::Token { token })
        };
        Ok(VerifiedMandate { signed: signed.into_any(), grant, wallet: None })
    }
}
