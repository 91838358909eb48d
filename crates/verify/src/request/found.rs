//! Recognizes the documents and tokens in what a person saved or pasted. Nothing here is verified.

use serde_json::Value;

use crate::ap2::UnverifiedChain;
use crate::jose::{Error, Jws, json};
use crate::text::{quoted, without_bom};
use crate::{envelope, quote, receipt};

/// Where a call's input is in an A2A data part, an MCP call and an A2A message.
const WRAPPERS: [&str; 3] = ["/input", "/params/arguments", "/params/message/parts/0/data/input"];
const TOKEN_MEMBERS: [&str; 9] = [
    "ap2",
    "checkout",
    "checkout_chain",
    "checkout_jwt",
    "mandate_ap2",
    "mandate_jws",
    "options",
    "quote_jws",
    "receipt_jws",
];
/// The members that hold a checkout chain and a payment chain.
const PAIRS: [[&str; 2]; 5] = [
    ["/mandate_ap2/checkout", "/mandate_ap2/payment"],
    ["/checkout", "/payment"],
    ["/checkout_chain", "/payment_chain"],
    ["/ap2/checkout_mandate", "/ap2/payment_mandate"],
    ["/ap2/checkout_mandate", "/payment/instruments/0/credential/token"],
];
const MAX_QUOTES: usize = 64;
const KINDS: &str = "give a mandate pair, the body of a call, a mandate_jws, an envelope, a quote, a receipt, a ledger export or a dispute file";

/// The parts of one purchase, or one document that stands alone.
#[derive(Default)]
pub(super) struct Found<'a> {
    /// A whole request, such as a test vector, which has its own keys.
    pub request: Option<Value>,
    pub ledger: Option<&'a str>,
    pub dispute: Option<Value>,
    /// The operation's name and its input.
    pub call: Option<(&'static str, Value)>,
    pub checkout_chain: Option<String>,
    pub payment_chain: Option<String>,
    pub mandate_jws: Option<String>,
    pub envelope: Option<String>,
    pub quotes: Vec<String>,
    pub receipt: Option<String>,
    pub ap2_receipts: Vec<String>,
}

/// Fills a slot. Verifying one of two different values would say nothing of the other, so that is an error.
fn fill<T: PartialEq>(slot: &mut Option<T>, value: impl Into<T>, name: &str) -> Result<(), Error> {
    let value = value.into();
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(Error(format!("there is more than one {name}; verify one purchase at a time")));
    }
    *slot = Some(value);
    Ok(())
}

impl<'a> Found<'a> {
    pub fn in_texts(texts: &[&'a str]) -> Result<Self, Error> {
        let mut found = Self::default();
        texts.iter().try_for_each(|text| found.read(without_bom(text).trim()))?;
        if texts.is_empty() {
            return Err(Error(format!("there is nothing to verify; {KINDS}")));
        }
        if texts.len() > 1 && (found.request.is_some() || found.ledger.is_some() || found.dispute.is_some()) {
            return Err(Error::new("a test vector, a ledger export or a dispute file is verified alone"));
        }
        if found.checkout_chain.is_some() != found.payment_chain.is_some() {
            return Err(Error::new(
                "there is one AP2 chain; give both the checkout chain and the payment chain",
            ));
        }
        if found.checkout_chain.is_some() && found.mandate_jws.is_some() {
            return Err(Error::new(
                "there is an AP2 pair and a mandate_jws, and a purchase takes exactly one",
            ));
        }
        if found.quotes.len() > MAX_QUOTES || found.ap2_receipts.len() > 2 {
            return Err(Error(format!("the limits are {MAX_QUOTES} quotes and 2 AP2 receipts")));
        }
        Ok(found)
    }

    fn read(&mut self, text: &'a str) -> Result<(), Error> {
        if text.starts_with('<') {
            return Err(Error::new(
                "this is a web page, such as a dispute file's printable copy; ask for the JSON file",
            ));
        }
        if !text.starts_with('{') {
            // People paste a token with its header's name, or with the quotation marks that `jq` prints.
            let is_label = |word: &&str| {
                ["authorization:", "bearer"].iter().any(|label| word.eq_ignore_ascii_case(label))
            };
            let mut tokens = text.split_whitespace().filter(|word| !is_label(word)).peekable();
            tokens.peek().ok_or_else(|| Error(format!("it is empty; {KINDS}")))?;
            return tokens.try_for_each(|token| self.read_token(token.trim_matches('"')));
        }
        let first_line = json::parse_object(text.lines().next().unwrap_or_default().as_bytes());
        if first_line.is_ok_and(|line| line.contains_key("checkpoint") && line.contains_key("signers")) {
            return fill(&mut self.ledger, text, "ledger export");
        }
        let value =
            json::parse(text.as_bytes()).map_err(|why| Error(format!("it is not valid JSON: {why}")))?;
        let has = |name: &str| value.get(name).is_some();
        if has("verify") || has("issuer_jwks") {
            fill(&mut self.request, value, "test vector")
        } else if has("keys") || has("bundle") && has("signers") && !has("seal") {
            Err(Error::new("this file holds keys; give it as keys that you trust, and not as what to verify"))
        } else if has("seal") || has("entries") && has("evidence") {
            fill(&mut self.dispute, value, "dispute file")
        } else {
            let mut bodies = WRAPPERS.iter().filter_map(|pointer| value.pointer(pointer));
            match (bodies.next(), bodies.next().is_some() || TOKEN_MEMBERS.into_iter().any(has)) {
                (Some(_), true) => Err(Error::new("it has more than one call's body; give one")),
                (body, _) => self.read_body(body.unwrap_or(&value)),
            }
        }
    }

    /// Reads the body of a call or of a reply. Its tokens are taken exactly as they are written.
    fn read_body(&mut self, body: &Value) -> Result<(), Error> {
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str);
        let pair = PAIRS.iter().find_map(|[checkout, payment]| text(checkout).zip(text(payment)));
        if let Some((checkout, payment)) = pair {
            fill(&mut self.checkout_chain, checkout, "checkout chain")?;
            fill(&mut self.payment_chain, payment, "payment chain")?;
        }
        let options = body["options"].as_array().into_iter().flatten();
        let quotes = options.filter_map(|option| option["quote_jws"].as_str());
        let quotes: Vec<_> = quotes.chain(text("/quote_jws")).chain(text("/checkout_jwt")).collect();
        let receipt = text("/receipt_jws");
        let mandate = text("/mandate_jws");
        let has = |pointer: &&str| body.pointer(pointer).is_some();
        let pair_members = ["/mandate_ap2", "/checkout_chain", "/payment_chain", "/ap2/checkout_mandate"];
        if (pair.is_none() && pair_members.iter().any(has)) || (mandate.is_none() && has(&"/mandate_jws")) {
            return Err(Error::new(
                "its mandate is not whole; a pair is two strings, and a mandate_jws is one",
            ));
        }
        let is_reply = receipt.is_some() || !quotes.is_empty();
        let is_purchase = match ["/mandate_ap2", "/mandate_jws"].iter().any(has) {
            true => ["/quote_id", "/quote_hash", "/currency", "/merchant_id"].iter().any(has),
            false => !is_reply && has(&"/quote_id"),
        };
        let is_search = !is_reply && has(&"/departure_date");
        let operation = is_purchase.then_some("create_checkout").or(is_search.then_some("search_flights"));
        if pair.is_none() && quotes.is_empty() && receipt.or(mandate).is_none() && operation.is_none() {
            return Err(Error(format!("this JSON has nothing that can be verified; {KINDS}")));
        }
        self.quotes.extend(quotes.into_iter().map(String::from));
        self.ap2_receipts.extend(
            ["/ap2/checkout_receipt", "/ap2/payment_receipt"].into_iter().filter_map(text).map(String::from),
        );
        receipt.map_or(Ok(()), |jws| fill(&mut self.receipt, jws, "receipt"))?;
        mandate.map_or(Ok(()), |jws| fill(&mut self.mandate_jws, jws, "mandate_jws"))?;
        operation.map_or(Ok(()), |name| fill(&mut self.call, (name, body.clone()), "call"))
    }

    fn read_token(&mut self, token: &str) -> Result<(), Error> {
        if token.contains('~') {
            // A chain that cannot be read fills the first empty place, so that the report can say what is wrong with it.
            let kind = UnverifiedChain::closing_claim(token, "vct");
            return match kind.map_or(self.checkout_chain.is_some(), |vct| vct.contains("payment")) {
                true => fill(&mut self.payment_chain, token, "payment chain"),
                false => fill(&mut self.checkout_chain, token, "checkout chain"),
            };
        }
        let unreadable =
            |why| Error(format!("it is not JSON, or tokens that are each on one line ({why}); {KINDS}"));
        let jws = Jws::parse(token).map_err(unreadable)?;
        let has = |name: &str| jws.claims().is_ok_and(|claims| claims.contains_key(name));
        match jws.typ().unwrap_or_default() {
            "mandate+jwt" => fill(&mut self.mandate_jws, token, "mandate_jws")?,
            envelope::TYPE => fill(&mut self.envelope, token, "envelope")?,
            receipt::TYPE => fill(&mut self.receipt, token, "receipt")?,
            typ if typ == quote::TYPE || has("line_items") => self.quotes.push(token.into()),
            _ if has("max_amount") && has("stage") => fill(&mut self.mandate_jws, token, "mandate_jws")?,
            _ if has("input_hash") => fill(&mut self.envelope, token, "envelope")?,
            _ if has("reference") => self.ap2_receipts.push(token.into()),
            typ => return Err(Error(format!("a token has the unknown typ {}; {KINDS}", quoted(typ)))),
        }
        Ok(())
    }

    pub fn chains(&self) -> Option<[&str; 2]> {
        Some([self.checkout_chain.as_deref()?, self.payment_chain.as_deref()?])
    }
}
