//! Describes a purchase as plain JSON before anything is signed, so that a test vector can change any part of it.
//!
//! `fixtures/purchase.json` is the valid purchase. A string such as `$total` or `$now+300` is a placeholder for a value
//! that is known only when signing. A change may add a `key_binding` JWT or a wallet's `credential`. With a credential,
//! each chain starts from that credential, and its root mandate becomes the wallet's hop or is left out.

use anyhow::{Context as _, bail};
use counterfoil_verify::jose::json::{Object, canonical, members};
use counterfoil_verify::jose::{self, Digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Quote, Request, Wallet};

/// The ways in which a buyer agent can prove that it may spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// A pair of AP2 mandates (checkout and payment), sent in a request that the buyer signs
    Ap2,
    /// A single mandate signed as a JWT (mandate+jwt), sent in a request that the buyer signs
    Jws,
    /// A bearer token that the seller's operator signed
    Token,
}

/// A signed permission to spend that a buyer holds, from a trusted issuer (authority) or the seller's operator. It can
/// be presented repeatedly.
#[derive(Clone, Debug)]
pub enum Held {
    /// Two AP2 spending authorizations that are not yet bound to a quote (open mandates): checkout, then payment.
    Roots([String; 2]),
    /// A spending authorization that a trusted issuer signed as a single JWT, of type `mandate+jwt`.
    Mandate(String),
    /// A bearer token that the seller's operator signed.
    Token(String),
}

/// An editable JSON template of a test purchase's authorizations (mandates) and request, with the keys to sign them.
#[derive(Clone)]
pub struct Draft<'a> {
    wallet: &'a Wallet,
    parts: Value,
}

impl<'a> Draft<'a> {
    /// Returns the default purchase template, which makes a valid purchase of any quote.
    pub fn new(wallet: &'a Wallet) -> Self {
        Self {
            wallet,
            parts: serde_json::from_str(include_str!("../../fixtures/purchase.json")).unwrap_or_default(),
        }
    }

    /// Sets the value at a JSON pointer in the draft. Null removes the value, and a final `-` appends to an array.
    pub fn set(mut self, pointer: &str, value: Value) -> anyhow::Result<Self> {
        let (parent, name) = pointer.rsplit_once('/').context("a pointer starts with /")?;
        match (self.parts.pointer_mut(parent), name.parse::<usize>()) {
            (Some(Value::Object(object)), _) if value.is_null() => drop(object.remove(name)),
            (Some(Value::Object(object)), _) => drop(object.insert(name.into(), value)),
            (Some(Value::Array(array)), _) if name == "-" => array.push(value),
            (Some(Value::Array(array)), Ok(index)) if index < array.len() && value.is_null() => {
                drop(array.remove(index))
            }
            (Some(Value::Array(array)), Ok(index)) if index < array.len() => array[index] = value,
            _ => bail!("a purchase has no part {pointer}"),
        }
        Ok(self)
    }

    /// Returns the string at a JSON pointer in the draft, as it is written.
    pub(super) fn text(&self, pointer: &str) -> Option<&str> {
        self.parts.pointer(pointer)?.as_str()
    }

    /// Returns a copy of the draft with `changes` applied. Each key is a JSON pointer, as in `set`.
    pub fn changed(&self, changes: &Object) -> anyhow::Result<Self> {
        changes.iter().try_fold(self.clone(), |draft, (pointer, value)| draft.set(pointer, value.clone()))
    }

    /// Returns a copy of the draft whose mandates carry the person's spending rules, `intent`. A `mandate+jwt` carries
    /// them in the claim named `claim` and, unless `is_confirmed`, states that the person has not seen a quote.
    pub fn with_intent(&self, claim: &str, intent: &Value, is_confirmed: bool) -> anyhow::Result<Self> {
        let intent = json!({"$verbatim": intent});
        let mut changes = members(json!({
            "/checkout_root/content/constraints/-": {"type": "counterfoil.intent", "intent": intent},
            format!("/mandate/claims/{claim}"): intent,
        }));
        if !is_confirmed {
            changes.extend(members(
                json!({"/mandate/claims/stage": "intent", "/mandate/claims/quote_hash": null}),
            ));
        }
        self.changed(&changes)
    }

    /// Signs the permission to buy `quote`, as a trusted issuer of mandates or the seller's operator would.
    pub fn authorize(&self, form: Form, quote: &Quote) -> anyhow::Result<Held> {
        let mut values = self.values(quote)?;
        Ok(match form {
            Form::Jws => Held::Mandate(self.sign("mandate", &values)?),
            Form::Token => Held::Token(self.sign("token", &values)?),
            Form::Ap2 => {
                let credential =
                    self.parts.get("credential").map(|_| self.sign("credential", &values)).transpose()?;
                let credential = credential.map(|jwt| jwt + "~");
                let open = |part, values: &mut Object| match &credential {
                    None => self.sign(part, values),
                    Some(credential) if self.parts.get(part).is_none() => Ok(credential.clone()),
                    Some(credential) => self.extend(credential, part, values),
                };
                let checkout = open("checkout_root", &mut values)?;
                values.insert("open_checkout_hash".into(), json!(last_hash(&checkout)));
                Held::Roots([checkout, open("payment_root", &mut values)?])
            }
        })
    }

    /// Binds the AP2 checkout and payment mandates to `quote`, by appending to each a token that the buyer signs.
    /// Returns the two token chains: checkout, then payment.
    pub fn close(&self, [checkout, payment]: &[String; 2], quote: &Quote) -> anyhow::Result<[String; 2]> {
        let mut values = self.values(quote)?;
        let mut close = |root: &str, hop| {
            let chain = self.extend(root, hop, &mut values)?;
            if self.parts.get("key_binding").is_none() {
                return anyhow::Ok(chain);
            }
            values.insert("sd_hash".into(), json!(last_hash(&chain)));
            Ok(chain + &self.sign("key_binding", &values)?)
        };
        Ok([close(checkout, "checkout_hop")?, close(payment, "payment_hop")?])
    }

    fn extend(&self, chain: &str, hop: &str, values: &mut Object) -> anyhow::Result<String> {
        values.insert("sd_hash".into(), json!(last_hash(chain)));
        Ok(format!("{chain}~{}", self.sign(hop, values)?))
    }

    /// Builds and signs the `create_checkout` request that an agent would send to buy `quote` with this authorization.
    pub fn present(&self, held: &Held, quote: &Quote) -> anyhow::Result<Request> {
        let values = self.values(quote)?;
        let mut input = fill(&self.parts["input"], &values)?;
        let operation = "create_checkout";
        let mut token = None;
        match held {
            Held::Token(text) => token = Some(text.clone()),
            Held::Mandate(text) => input["mandate_jws"] = json!(text),
            Held::Roots(roots) => {
                let [checkout, payment] = self.close(roots, quote)?;
                input["mandate_ap2"] = json!({"checkout": checkout, "payment": payment});
            }
        }
        if let Some(withheld) = self.parts["withhold"].as_str() {
            input.as_object_mut().map(|input| input.remove(withheld));
        }
        let bearer = match (self.parts.get("bearer"), token) {
            (Some(stated), _) => stated.as_str().map(str::to_owned),
            (None, Some(token)) => Some(token),
            (None, None) => Some(self.envelope(&quote.seller, operation, &input)?),
        };
        Ok(Request { operation, input, bearer })
    }

    /// Builds the body that completes a UCP checkout through this payment handler, with the AP2 mandates in `held`. The
    /// draft's `completion` has changes to that body, by JSON pointer.
    pub(super) fn completion(&self, held: &Held, checkout: &Quote, handler: Value) -> anyhow::Result<Value> {
        let Held::Roots(roots) = held else { bail!("a shop takes only AP2 mandates") };
        let [checkout_mandate, token] = self.close(roots, checkout)?;
        let credential = json!({"type": "ap2_payment_mandate", "token": token});
        let instrument = json!({"id": "1", "handler_id": handler, "type": "card", "credential": credential});
        let parts =
            json!({"ap2": {"checkout_mandate": checkout_mandate}, "payment": {"instruments": [instrument]}});
        Ok(Self { parts, ..*self }.changed(&members(self.parts["completion"].clone()))?.parts)
    }

    /// Signs a fresh authorization, and returns the request that buys `quote` with it.
    pub fn request(&self, form: Form, quote: &Quote) -> anyhow::Result<Request> {
        self.present(&self.authorize(form, quote)?, quote)
    }

    /// Signs a request envelope: the buyer's bearer JWT, which is bound to one seller, operation and input.
    pub fn envelope(&self, seller: &str, operation: &str, input: &Value) -> anyhow::Result<String> {
        let values = json!({
            "seller": seller,
            "now": self.parts["values"]["now"].as_i64().unwrap_or_else(|| jiff::Timestamp::now().as_second()),
            "spiffe_id": format!("spiffe://{}/agent", self.wallet.domain),
            "operation": operation,
            "input_hash": Digest::of(canonical(input)?),
        });
        self.sign("envelope", &members(values))
    }

    fn values(&self, quote: &Quote) -> anyhow::Result<Object> {
        let mut values = members(json!({
            "now": jiff::Timestamp::now().as_second(),
            "issuer": self.wallet.issuer,
            "seller": quote.seller,
            "quote_id": quote.claims["id"],
            "quote_jws": quote.jws,
            "quote_hash": quote.checkout.quote_hash(),
            "checkout_hash": quote.checkout.hash(),
            "item_id": quote.claims["line_items"][0]["item"]["id"],
            "merchant": quote.claims["merchant"],
            "merchant_id": quote.claims["merchant"]["id"],
            "total": quote.total().minor(),
            "currency": quote.total().currency(),
        }));
        for name in ["buyer", "revoked", "stranger"] {
            let key = self.wallet.key(name)?;
            values.extend([
                (format!("{name}_jwk"), key.public().jwk()),
                (format!("{name}_kid"), key.kid().into()),
            ]);
        }
        if self.text("/values/quote_jws") == Some("$forged_quote_jws") {
            let real = jose::Jws::parse(&quote.jws)?;
            let forged = self.wallet.stranger.jws(&real.header, &quote.claims)?;
            values.extend(members(
                json!({"forged_checkout_hash": Digest::of(&forged), "forged_quote_jws": forged}),
            ));
        }
        values.extend(members(fill(&self.parts["values"], &values)?));
        Ok(values)
    }

    /// Fills in and signs the named part of the draft. Returns a compact JWS or, if the part has `content`, a
    /// selective-disclosure JWT (SD-JWT) that discloses that content.
    fn sign(&self, part: &str, values: &Object) -> anyhow::Result<String> {
        let part = &self.parts[part];
        let key = self.wallet.key(part["key"].as_str().unwrap_or_default())?;
        let header = fill(&part["header"], &members(json!({"kid": key.kid()})))?;
        let mut claims = fill(&part["claims"], values)?;
        let mut tail = String::new();
        if let Some(content) = part.get("content") {
            let content = fill(content, values)?;
            let disclose = || jose::encode(json!([Uuid::new_v4().simple(), content]).to_string());
            let mut disclosure = disclose();
            claims["delegate_payload"] = json!([{"...": Digest::of(&disclosure)}]);
            if part["swaps_disclosure"] == true {
                disclosure = disclose();
            }
            claims["_sd_alg"] = json!("sha-256");
            tail = format!("~{disclosure}~");
        }
        // A forgery names the right key and is signed by another.
        let signer = if part["forged"] == true { &self.wallet.stranger } else { key };
        Ok(signer.jws(&header, &claims)? + &tail)
    }
}

fn last_hash(chain: &str) -> Digest {
    Digest::of(chain.rsplit("~~").next().unwrap_or(chain))
}

fn fill(template: &Value, values: &Object) -> anyhow::Result<Value> {
    Ok(match template {
        Value::Array(elements) => {
            elements.iter().map(|element| fill(element, values)).collect::<Result<_, _>>()?
        }
        Value::Object(object) if let Some(verbatim) = object.get("$verbatim") => verbatim.clone(),
        Value::Object(object) => object
            .iter()
            .map(|(name, member)| Ok((name.clone(), fill(member, values)?)))
            .collect::<anyhow::Result<_>>()?,
        Value::String(text) if text == "$random" => json!(Uuid::new_v4()),
        Value::String(text) if let Some(expression) = text.strip_prefix('$') => {
            let (name, offset) = expression.split_at(expression.find(['+', '-']).unwrap_or(expression.len()));
            match (values.get(name), offset.parse::<i64>()) {
                (Some(Value::Number(number)), Ok(offset)) => {
                    json!(number.as_i64().map(|number| number.saturating_add(offset)))
                }
                (Some(value), _) => value.clone(),
                (None, _) => template.clone(),
            }
        }
        other => other.clone(),
    })
}
