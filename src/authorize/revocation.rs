//! Check 10: asking issuers whether a mandate or credential has been revoked.

use jiff::Timestamp;

use super::trust::{Authority, Trust};
use crate::model::{Code, Grant, Refusal, Revocable};

type Question<'a> = (&'a Authority, &'a Revocable);

pub(super) fn questions<'a>(trust: &'a Trust, grant: &'a Grant) -> Vec<Question<'a>> {
    let all =
        grant.revocable.iter().filter_map(|(issuer, what)| Some((trust.authority(issuer)?.as_ref(), what)));
    all.filter(|(authority, what)| authority.is_asked() || matches!(what, Revocable::Listed(_))).collect()
}

/// Asks the issuers, concurrently, whether a purchase's mandates and credentials are still valid, and refuses unless
/// all confirm. A revocation is reported in preference to an issuer's outage.
pub(super) async fn ask(trust: &Trust, questions: Vec<Question<'_>>, now: Timestamp) -> Result<(), Refusal> {
    let mut asked = Vec::new();
    for (authority, what) in questions {
        asked.push(answer(trust, authority, what, now));
    }
    let refusals = futures_util::future::join_all(asked).await.into_iter().flatten();
    refusals.min_by_key(|refusal| refusal.code).map_or(Ok(()), Err)
}

async fn answer(trust: &Trust, authority: &Authority, what: &Revocable, now: Timestamp) -> Option<Refusal> {
    let (stands, withdrawn) = match what {
        Revocable::Mandate(id) => (trust.stands_by(authority, id).await, "has revoked the mandate"),
        Revocable::Listed(entry) => (
            trust.lists_as_valid(authority, entry, now).await,
            "lists the credential or the mandate as revoked or suspended",
        ),
    };
    let issuer = &authority.issuer;
    match stands {
        Ok(true) => None,
        Ok(false) => Some(Code::MandateRevoked.stating(format!("{issuer} {withdrawn}."))),
        Err(why) => Some(
            Code::RevocationUnavailable
                .because(format!("{issuer} could not confirm the mandate: {why}."))
                .caused(format!("{issuer} could not confirm the mandate.")),
        ),
    }
}
