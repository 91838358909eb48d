//! Mandates for the library alone, with no seller running.

use counterfoil_verify::ap2::{Authorization, Checkout, Error, Recipient, Usage, Verifier};
use counterfoil_verify::jose::KeySet;

use super::*;

pub struct Offline {
    pub wallet: Wallet,
    pub quote: Quote,
    pub usage: Option<Usage>,
}

impl Offline {
    /// A checkout of 189.50 for one `flight`.
    pub fn new() -> Self {
        Self::selling("EUR", &[("flight", 1)])
    }

    pub fn selling(currency: &str, cart: &[(&str, u32)]) -> Self {
        let key = || SigningKey::generate().unwrap();
        let lines: Vec<_> =
            cart.iter().map(|(id, quantity)| json!({"item": {"id": id}, "quantity": quantity})).collect();
        let checkout = json!({
            "id": "checkout-1",
            "merchant": {"id": "shop", "name": "Shop"},
            "currency": currency,
            "totals": [{"type": "total", "amount": 18950}],
            "line_items": lines,
        });
        Self {
            wallet: Wallet::unknown().unwrap(),
            quote: Quote::unchecked("https://shop.test", &key().token("JWT", &checkout).unwrap()).unwrap(),
            usage: None,
        }
    }

    pub fn roots(&self, changes: Value) -> [String; 2] {
        match changed(&Draft::new(&self.wallet), changes).authorize(Form::Ap2, &self.quote).unwrap() {
            Held::Roots(roots) => roots,
            other => panic!("{other:?}"),
        }
    }

    pub fn close(&self, roots: &[String; 2], changes: Value) -> [String; 2] {
        changed(&Draft::new(&self.wallet), changes).close(roots, &self.quote).unwrap()
    }

    pub fn chains(&self, changes: Value) -> [String; 2] {
        self.close(&self.roots(changes.clone()), changes)
    }

    pub fn verify(&self, [checkout_chain, payment_chain]: &[String; 2]) -> Result<Authorization, Error> {
        let issuers: KeySet = [self.wallet.authority.public().clone()].into_iter().collect();
        let checkout = Checkout::from_own_records(&self.quote.jws).unwrap();
        Verifier::new(
            &issuers,
            &checkout,
            Recipient::new("https://shop.test", "checkout-1"),
            jiff::Timestamp::now(),
        )
        .history(&|_| self.usage)
        .verify(checkout_chain, payment_chain)
    }

    pub fn judge(&self, changes: Value) -> Result<Authorization, Error> {
        self.verify(&self.chains(changes))
    }

    /// A pair whose payment root has `extra` claims in its signed payload, and `disclosures` after its own.
    pub fn with_disclosures(&self, extra: Value, disclosures: &[String]) -> Result<Authorization, Error> {
        let [checkout, mut payment] = self.roots(json!({"/payment_root/claims": extra}));
        disclosures.iter().for_each(|disclosure| payment += &format!("{disclosure}~"));
        self.verify(&self.close(&[checkout, payment], json!({})))
    }
}
