//! Summarizes a verified dispute file in plain sentences.

use serde::Serialize;

use super::file::{AdjustmentState, File, LineUnits, Rail, Recorded, Shipment};
use super::offer::{Line, SignedCheckout};
use crate::ap2::Checkout;
use crate::evidence::SignedAuthorization;
use crate::intent::{Decision, Intent, Question};
use crate::jose::{self, Anchor};
use crate::ledger::{Entry, EntryType, Signers, Witnessed};
use crate::mandate::Authorized;
use crate::money::Money;
use crate::text::{as_written, moment};

/// A dispute file that has passed verification, with the results that its summary needs.
pub(super) struct Reviewed<'a> {
    pub file: &'a File,
    pub entries: &'a [Recorded<'a>],
    pub signers: &'a Signers,
    pub seller_url: &'a str,
    pub checkout: &'a Checkout,
    pub authorization: &'a Authorized,
    pub questions: &'a [Question],
    pub authorized: &'a Recorded<'a>,
    pub completed: &'a Recorded<'a>,
    pub sealed_at: i64,
    /// Which third parties (witnesses) cosigned each ledger entry and when, in the order of `entries`. Empty if the
    /// verifier gave no witness policy.
    pub witnessed: &'a [Witnessed],
    pub is_pinned: bool,
}

/// What a dispute file proves, in sentences that a bank's clerk can follow.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DisputeSummary {
    /// The seller's id for the order.
    pub order_id: String,
    /// The merchant's name, from the signed checkout.
    pub merchant: String,
    /// The order's total.
    pub amount: Money,
    /// Whether the purchase was made in test mode, where no real money moves.
    pub is_test: bool,
    /// The summary's sections: what was offered, authorized, charged and shipped, and which keys the proof relies on.
    pub sections: Vec<Section>,
}

/// One titled section of a [`DisputeSummary`], such as "What was charged".
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Section {
    /// The section's heading, such as "What was charged".
    pub title: &'static str,
    /// The sentences of this section of the summary. They can contain text that a buyer wrote, so escape them for HTML.
    pub sentences: Vec<String>,
}

impl DisputeSummary {
    pub(super) fn of(case: &Reviewed) -> Result<Self, jose::Error> {
        let quote = SignedCheckout::read(case.checkout.jwt())?;
        let merchant = quote.merchant.name.clone();
        let sections = [
            ("What was offered", offered(case, &merchant, &quote)),
            ("Who authorized it", authorized(case)),
            ("What was charged", charged(case)),
            ("What was shipped", shipped(case, &quote)),
            ("What this rests on", foundations(case)),
        ];
        Ok(Self {
            order_id: case.completed.facts.order_id.clone().unwrap_or_default(),
            amount: case.checkout.total(),
            is_test: !matches!(case.completed.facts.rail, Some(Rail::Stripe)),
            sections: sections
                .into_iter()
                .filter(|(_, sentences)| !sentences.is_empty())
                .map(|(title, sentences)| Section { title, sentences })
                .collect(),
            merchant,
        })
    }

    /// Formats the dispute summary as plain text, with a heading and a bulleted list for each section.
    pub fn in_words(&self) -> String {
        let sections = self
            .sections
            .iter()
            .map(|section| format!("{}\n- {}", section.title, section.sentences.join("\n- ")));
        sections.collect::<Vec<_>>().join("\n\n")
    }
}

fn when(entry: &Entry) -> String {
    entry.at.parse().map(|at: jiff::Timestamp| moment(at.as_second())).unwrap_or_default()
}

fn offered(case: &Reviewed, merchant: &str, quote: &SignedCheckout) -> Vec<String> {
    let offer = format!(
        "{merchant} ({}) signed an offer with a total of {}.",
        case.seller_url,
        case.checkout.total()
    );
    let line = |Line { item, quantity, .. }: &Line| {
        let price = item.price.and_then(|price| Money::new(price, case.checkout.total().currency()).ok());
        let each = price.map(|price| format!(", at {price} each")).unwrap_or_default();
        format!("It lists {quantity} × {} (item {}){each}.", as_written(&item.title), as_written(&item.id))
    };
    let buyer =
        quote.buyer.iter().flat_map(|buyer| [&buyer.first_name, &buyer.last_name, &buyer.email]).flatten();
    let buyer =
        Some(buyer.map(String::as_str).collect::<Vec<_>>().join(" ")).filter(|words| !words.is_empty());
    let signed = quote
        .destination()
        .map(|to| format!("It gives the recipient and address as {}.", as_written(&to.in_words())));
    let recorded = case.file.destination.as_ref().map(|to| match signed {
        Some(_) => format!(
            "By its own records, the merchant later corrected that to {}.",
            as_written(&to.in_words())
        ),
        None => format!(
            "The seller's own records give the recipient and address as {}.",
            as_written(&to.in_words())
        ),
    });
    let lines = quote.line_items.iter().map(line);
    std::iter::once(offer)
        .chain(lines)
        .chain(quote.flights())
        .chain(quote.breakdown(case.checkout.total()))
        .chain(buyer.map(|buyer| format!("It names the buyer as {}.", as_written(&buyer))))
        .chain(signed)
        .chain(recorded)
        .collect()
}

fn authorized(case: &Reviewed) -> Vec<String> {
    let facts = &case.authorized.facts;
    let evidence = &case.file.evidence;
    let issuer = &facts.mandate_issuer;
    let mut sentences = mandate_in_words(case);
    if matches!(evidence.authorization, SignedAuthorization::Person { .. }) {
        return sentences;
    }
    sentences.extend(intended(case));
    if let Some(domain) = facts
        .actor
        .as_ref()
        .and_then(|actor| actor.domain.as_ref())
        .filter(|_| case.authorization.agent_key().is_some())
    {
        sentences.push(format!("The seller recorded that the call came from {domain}."));
    }
    if facts.guest {
        sentences.push(
            "That buyer was a guest, which the merchant does not list, and known only by its key in the DNS."
                .into(),
        );
    }
    let uses = evidence.earlier_usage.iter().map(|(_, usage)| usage.total_uses).max().unwrap_or(0);
    let history = match uses {
        0 => "had not been used before".into(),
        1 => "had been used once before".into(),
        more => format!("had been used {more} times before"),
    };
    let at = moment(evidence.checked_at.as_second());
    sentences.push(
        match case.authorization.mandates().is_empty()
            || matches!(evidence.authorization, SignedAuthorization::Platform { .. })
        {
            true => format!("The purchase was within these terms at {at}."),
            false => format!(
                "The purchase was within these terms at {at}. By the seller's records, the authorization {history}."
            ),
        },
    );
    if facts.issuer_asked {
        sentences.push(format!(
            "The seller recorded that it asked {issuer}, and that the mandate was not revoked."
        ));
    }
    sentences
}

fn mandate_in_words(case: &Reviewed) -> Vec<String> {
    let mandate = case.authorization.mandate();
    let SignedAuthorization::Ap2(ap2) = &case.file.evidence.authorization else {
        return mandate.describe([&case.authorized.facts.mandate_issuer; 2].map(String::as_str));
    };
    let mut sentences = mandate.describe([&ap2.checkout.issuer, &ap2.payment.issuer]);
    if let Some(audience) = &ap2.payment_audience {
        sentences.push(format!(
            "The payment mandate was addressed to {}, as the merchant allows. \
             The checkout's hash ties it to this sale.",
            as_written(audience)
        ));
    }
    if ap2.token_tied_by.is_some() {
        let tie = "What was charged is a token that the caller sent beside the mandate. \
                   Only the caller's word ties it to that instrument.";
        sentences.push(tie.into());
    }
    sentences
}

fn intended(case: &Reviewed) -> Vec<String> {
    let Some(intent) = case.authorization.judgment() else { return Vec::new() };
    let words = case.authorization.mandate().intents().into_iter().filter_map(Intent::words);
    let verdict = match intent.evaluation.decision {
        Decision::StepUp if intent.is_confirmed => {
            "The person's intent left this purchase open, and the mandate confirms it."
        }
        Decision::StepUp => {
            "The person's intent has a limit that was not checked, and the person did not confirm the purchase."
        }
        _ => "The purchase was within the limits of the person's intent. No words were interpreted.",
    };
    let findings =
        intent.evaluation.findings.iter().map(|finding| format!("The check found: {}", finding.message));
    let intents = case.authorization.mandate().intents();
    let answers = case.questions.iter().filter_map(|question| {
        let answer = intents.iter().find_map(|intent| intent.answer(question))?;
        Some(format!(
            "The merchant asked {}, and the intent answers {}.",
            as_written(&question.text),
            as_written(answer)
        ))
    });
    words
        .map(|words| format!("The intent gives the person's own words as {}.", as_written(words)))
        .chain(answers)
        .chain([verdict.into()])
        .chain(findings)
        .collect()
}

fn charged(case: &Reviewed) -> Vec<String> {
    let sale = case.completed;
    let total = case.checkout.total();
    let at = when(sale.entry);
    let payment = sale.facts.payment_intent.as_ref().map_or("", |id| id.as_str());
    let how = match sale.facts.rail {
        Some(Rail::Stripe) => "through Stripe",
        Some(Rail::StripeTest) => "in Stripe's test mode, where no real money moves,",
        _ => "on the simulation rail, where no real money moves,",
    };
    if total.minor() == 0 {
        return vec![format!("Nothing was charged: the order was placed at {at} with a total of {total}.")];
    }
    let mut sentences = vec![format!("{total} was charged {how} at {at}, as the payment {payment}.")];
    sentences.extend(case.entries.iter().filter_map(adjustment));
    let other = if sentences.len() > 1 { "other " } else { "" };
    sentences.push(format!(
        "By the seller's word, there was no {other}refund or chargeback up to {}.",
        moment(case.sealed_at)
    ));
    sentences
}

fn shipped(case: &Reviewed, quote: &SignedCheckout) -> Vec<String> {
    let recorded = case.file.entries.iter().filter(|proven| proven.entry.is(EntryType::OrderShipped));
    let units = |LineUnits { id, quantity }: &LineUnits| {
        let line = quote.line_items.iter().find(|line| line.id.as_ref() == Some(id));
        format!("{quantity} × {}", as_written(line.map_or(id, |line| &line.item.title)))
    };
    let mut sentences = Vec::new();
    for (proven, Shipment { carrier, tracking_number, tracking_url, lines, delivered_at }) in
        recorded.zip(case.file.shipment.iter().chain(&case.file.more_shipments))
    {
        let contents = lines.iter().map(units).collect::<Vec<_>>().join(", ");
        let what =
            if lines.is_empty() { "the whole order".into() } else { format!("a parcel with {contents}") };
        sentences.push(format!("The merchant recorded at {} that {what} was shipped.", when(&proven.entry)));
        let details = [
            ("carrier", carrier.as_deref()),
            ("tracking number", tracking_number.as_deref()),
            ("tracking page", tracking_url.as_deref()),
        ];
        sentences.extend(
            details
                .into_iter()
                .filter_map(|(name, value)| Some(format!("It gives the {name} as {}.", as_written(value?)))),
        );
        sentences.extend(
            delivered_at
                .map(|at| format!("The merchant marked it as delivered at {}.", moment(at.as_second()))),
        );
    }
    sentences
}

fn adjustment(Recorded { entry, facts }: &Recorded) -> Option<String> {
    let amount = entry.amount()?;
    let at = when(entry);
    let id = &facts.adjustment_id;
    Some(match facts.state? {
        _ if entry.is(EntryType::PaymentRefunded) => format!("{amount} was refunded at {at}, as {id}."),
        _ if entry.is(EntryType::RefundPending) => {
            format!("The refund {id} of {amount} was under way at {at}.")
        }
        _ if entry.is(EntryType::RefundFailed) || entry.is(EntryType::RefundReversed) => {
            format!("The refund {id} of {amount} was found to have failed at {at}.")
        }
        state if facts.inquiry => {
            format!(
                "The bank's inquiry {id} about {amount} was {} at {at}.",
                if state == AdjustmentState::Pending { "open" } else { "closed" }
            )
        }
        AdjustmentState::Pending => format!("The chargeback {id} of {amount} was open at {at}."),
        AdjustmentState::Done => {
            format!("The chargeback {id} of {amount} had gone against the merchant by {at}.")
        }
        AdjustmentState::FailedOrWon => {
            format!("The chargeback {id} of {amount} had gone the merchant's way by {at}.")
        }
    })
}

fn foundations(case: &Reviewed) -> Vec<String> {
    let keys = case.signers.bundle.thumbprints().join(", ");
    let whose = match case.is_pinned {
        true if case.signers.followed_to.is_some() => {
            "Planned changes lead there from the trust bundle that you pinned.".into()
        }
        true => "It is the one in the trust bundle that you pinned.".into(),
        false => format!(
            "It comes from this file; compare it with {}/.well-known/spiffe-bundle.json.",
            case.seller_url
        ),
    };
    let mut sentences = vec![format!(
        "The offer, the receipts and the ledger entries verify under the seller's trust-domain key {keys}. {whose}"
    )];
    sentences.extend(case.file.evidence.authorization.parts().into_iter().map(|(name, signed)| {
        let key = signed.key.thumbprint();
let issuer = &signed.issuer;
        match signed.anchor.as_ref().map(Anchor::fingerprint) {
            Some(root) => format!("The {name} verifies under certificates that lead to the root with the SHA-256 fingerprint {root}. The seller held that to be a root of {issuer}, which can confirm it."),
            None => format!("The {name} verifies under the key {key}. The seller held that to be a key of {issuer}, which can confirm it."),
        }
    }));
    let numbers: Vec<_> = case.file.entries.iter().map(|proven| proven.entry.seq.to_string()).collect();
    sentences.push(format!(
        "Entries {} are proven to be in the seller's ledger, under a signed checkpoint.",
        numbers.join(", ")
    ));
    sentences.extend(numbers.iter().zip(case.witnessed).filter_map(
        |(seq, Witnessed { at, witnesses, origin })| {
            Some(format!(
                "Entry {seq} existed by {}, when {} had cosigned it in the log {origin}.",
                moment((*at)?),
                witnesses.join(" and ")
            ))
        },
    ));
    sentences
}
