//! Writing evidence in its RFC 8785 form. Every purchase does this, so it avoids copying the long tokens.

use jiff::Timestamp;

use super::record::{PurchaseEvidence, SignedAuthorization, SignedToken};
use crate::ap2::Usage;
use crate::id::MandateId;
use crate::intent::MerchantFacts;
use crate::jose;
use crate::jose::json::write_string;

impl PurchaseEvidence {
    /// Serializes a purchase's evidence as canonical JSON (RFC 8785). The members are borrowed to avoid copying long
    /// tokens.
    pub fn canonical(
        authorization: &SignedAuthorization,
        checked_at: Timestamp,
        earlier_usage: &[(MandateId, Usage)],
        merchant: &MerchantFacts,
        quote_jws: &str,
    ) -> Result<String, jose::Error> {
        let mut text = Vec::with_capacity(5 * quote_jws.len());
        let mut write = || {
            text.extend_from_slice(br#"{"authorization":"#);
            authorization.write(&mut text)?;
            text.extend_from_slice(format!(r#","checked_at":"{checked_at}","earlier_usage":"#).as_bytes());
            // Usage totals can exceed 2^53, where serde_json's output is not canonical.
            serde_json_canonicalizer::to_writer(&earlier_usage, &mut text)?;
            text.extend_from_slice(br#","merchant":"#);
            serde_json::to_writer(&mut text, merchant)?;
            text.extend_from_slice(br#","quote_jws":"#);
            write_string(quote_jws, &mut text).map(|()| text.push(b'}'))
        };
        write().map_err(|error| jose::Error(error.to_string()))?;
        String::from_utf8(text).map_err(|error| jose::Error(error.to_string()))
    }
}

impl SignedToken {
    fn write(&self, before: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
        out.extend_from_slice(before.as_bytes());
        out.push(b'{');
        if let Some(anchor) = &self.anchor {
            out.extend_from_slice(br#""anchor":"#);
            serde_json::to_writer(&mut *out, anchor).map(|()| out.push(b','))?;
        }
        out.extend_from_slice(br#""issuer":"#);
        write_string(&self.issuer, out)?;
        out.extend_from_slice(br#","key":"#);
        serde_json::to_writer(&mut *out, &self.key)?;
        out.extend_from_slice(br#","text":"#);
        write_string(&self.text, out).map(|()| out.push(b'}'))
    }
}

impl SignedAuthorization {
    /// Appends this authorization to `out` as canonical JSON, whose members must be sorted. The `Ap2` variant is
    /// written by hand, because serde would put its `format` tag before `checkout`.
    fn write(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        let Self::Ap2(ap2) = self else { return serde_json::to_writer(out, self) };
        ap2.checkout.write(r#"{"checkout":"#, out)?;
        ap2.payment.write(r#","format":"ap2","payment":"#, out)?;
        if let Some(audience) = &ap2.payment_audience {
            out.extend_from_slice(br#","payment_audience":"#);
            write_string(audience, out)?;
        }
        if let Some(tie) = &ap2.token_tied_by {
            out.extend_from_slice(br#","token_tied_by":"#);
            serde_json::to_writer(&mut *out, tie)?;
        }
        out.push(b'}');
        Ok(())
    }
}
