//! Writing a ledger entry in the form that `counterfoil_verify::ledger::Entry` reads.

use counterfoil_verify::jose;
use counterfoil_verify::ledger::{EntryHash, EntryType, timestamp};
use jiff::Timestamp;

use crate::keys::SigningKey;
use crate::model::id::CorrelationId;

/// A ledger entry that is about to be signed and written. `facts` is already canonical JSON (RFC 8785), and no other
/// field needs escaping.
pub(super) struct NewEntry<'a> {
    pub seq: u64,
    pub at: Timestamp,
    pub kind: EntryType,
    pub correlation_id: &'a CorrelationId,
    pub facts: &'a str,
    pub previous_hash: Option<EntryHash>,
    pub signer: &'a str,
}

impl NewEntry<'_> {
    /// Hashes and signs the entry. Returns its hash, and the JSON text that `Entry::parse` reads.
    pub fn sign(&self, key: &SigningKey) -> Result<(EntryHash, String), jose::Error> {
        let Self { seq, correlation_id, facts, signer, .. } = self;
        let at = timestamp(self.at);
        let kind = self.kind.as_str();
        let previous = self.previous_hash.map_or_else(|| "null".into(), |hash| format!("\"{hash}\""));
        let shared = format!(
            r#""correlation_id":"{correlation_id}","facts":{facts},"previous_hash":{previous},"signer":"{signer}""#
        );
        let hash = EntryHash::of(format!(r#"{{"at":"{at}",{shared},"type":"{kind}"}}"#));
        let digits = hash.to_string();
        let signature = jose::encode(key.sign(digits.as_bytes())?);
        let text = format!(
            r#"{{"seq":{seq},"at":"{at}","type":"{kind}",{shared},"hash":"{digits}","signature":"{signature}"}}"#
        );
        Ok((hash, text))
    }
}
