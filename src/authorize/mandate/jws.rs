//! Verifying a mandate that is sent as `mandate_jws` (check 5).

use counterfoil_verify::evidence::{SignedAuthorization, SignedToken};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::mandate::Mandate as _;
use counterfoil_verify::mandate_jws::Token;
use counterfoil_verify::text::quoted;

use super::verified::{VerifiedMandate, keys_unavailable, signer_of_mandates, untrusted};
use crate::authorize::Authorizer;
use crate::authorize::envelope::Buyer;
use crate::model::{Code, Grant, Refusal, Revocable};

fn invalid(why: counterfoil_verify::ap2::Error) -> Refusal {
    Code::MandateInvalid
        .because(format!("mandate_jws is refused: {why}."))
        .caused(format!("mandate_jws is refused: {}.", why.cause().sentence))
}

/// Verifies a mandate (a signed permission to buy) sent as a single JWS, and extracts its spending limits. The signer
/// must be an issuer that the merchant trusts, or an unregistered buyer (guest) that issued the mandate to itself.
pub(crate) async fn verify(
    authorizer: &Authorizer,
    text: &str,
    buyer: &Buyer,
) -> Result<VerifiedMandate, Refusal> {
    let token = Token::parse(text).map_err(invalid)?;
    let kid = token.kid().map_err(invalid)?;
    let authority = authorizer.trust.authority(token.issuer());
    let guest_issuer = format!("https://{}", buyer.domain);
    let (issuer, key) = match (authority, &buyer.guest_keys) {
        (Some(authority), _) => {
            let key = signer_of_mandates(authority)?.keys.find(kid, &authorizer.trust.fetcher).await;
            (authority.issuer.to_string(), key.map_err(|why| keys_unavailable(authority, why))?)
        }
        (None, Some(own)) if token.issuer() == guest_issuer => (guest_issuer, own.get(kid).cloned()),
        (None, _) => return Err(untrusted(token.issuer())),
    };
    let key = key.ok_or_else(|| {
        Code::IssuerUntrusted
            .because(format!("{issuer} has no key with the kid {}.", quoted(kid)))
            .caused(format!("{issuer} has no key with the mandate's kid."))
    })?;
    let signed = match authority {
        Some(_) => token.verify_signature(&key),
        None => token.verify_self_issued(&key, Some(authorizer.rules.guests.mandate_max_seconds)),
    };
    let signed = signed.map_err(invalid)?;

    let mandate = signed.mandate();
    let revocable = authority.map(|_| Revocable::Mandate(mandate.jti().into())).into_iter();
    let revocable = revocable.chain(mandate.statuses().into_iter().map(Revocable::Listed));
    let repeat_key = Digest::of(format!("{} {}", mandate.id(), buyer.key.thumbprint()));
    let evidence = SignedToken { anchor: None, text: text.into(), issuer: issuer.clone(), key };
    let grant = Grant {
        allowances: mandate.allowances(),
        instrument: mandate.instrument().cloned(),
        instrument_is_vouched: authority.is_some(),
        revocable: revocable.map(|asked| (issuer.clone(), asked)).collect(),
        issuer: Some(issuer),
        ..Grant::new(repeat_key, SignedAuthorization::Jws { mandate: evidence })
    };
    Ok(VerifiedMandate { signed: signed.into_any(), grant, wallet: None })
}
