//! C2SP's `tlog-policy`: which witnesses a verifier trusts, and how many of them must have cosigned a checkpoint.

use std::collections::{HashMap, HashSet};

use crate::jose::{VerifierKey, WitnessKey};

const MAX_LINES: usize = 4096;

/// A verifier's rules for trusting a signed ledger snapshot (checkpoint): which ledger keys it accepts, and which third
/// parties (witnesses) must cosign.
#[derive(Clone, Debug)]
pub struct Policy {
    logs: Vec<VerifierKey>,
    /// The third-party cosigners (witnesses) and groups of them that the policy defines. Each group comes after its
    /// members.
    parts: Vec<Part>,
    /// The index in `parts` of the cosigner (witness) or group whose signatures the policy requires. `None` if it
    /// requires none.
    quorum: Option<usize>,
}

/// A third party that cosigns the ledger (a witness), or a group of them with the number that must sign.
#[derive(Clone, Debug)]
enum Part {
    Witness(String, WitnessKey),
    /// A cosigner (witness) whose key type, such as ML-DSA, this crate cannot verify. It is treated as if it had not
    /// signed.
    Unsupported,
    Group(usize, Vec<usize>),
}

/// Which third parties (witnesses) cosigned a ledger snapshot and when, for a snapshot that meets the verifier's
/// policy.
#[derive(Clone, Debug)]
pub struct Witnessed {
    /// The name of the ledger, from the first line of its signed snapshot (checkpoint).
    pub origin: String,
    /// The Unix time at which enough third-party witnesses had cosigned the ledger snapshot, by their own clocks.
    /// `None` if the policy requires no witness.
    pub at: Option<i64>,
    /// The third parties (witnesses) that cosigned the ledger snapshot, by their names in the verifier's policy.
    pub witnesses: Vec<String>,
}

impl Policy {
    /// Parses a policy on who must sign and cosign the ledger, in C2SP's `tlog-policy` text format. An error names the
    /// line at fault.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut reader = Reader::default();
        for (number, line) in (1..).zip(text.lines()) {
            let words: Vec<_> = line.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
            let read = if number > MAX_LINES {
                Err(format!("a policy may have {MAX_LINES} lines"))
            } else {
                reader.read(&words)
            };
            read.map_err(|why| format!("line {number}: {why}"))?;
        }
        let Reader { logs, parts, quorum, .. } = reader;
        Ok(Self { logs, parts, quorum: quorum.ok_or("it has no quorum line")? })
    }

    /// Whether the policy has at least one `log` line, which names a key that is accepted as the ledger's signer.
    pub fn names_a_log(&self) -> bool {
        !self.logs.is_empty()
    }

    /// Checks that the signed ledger snapshot `note` is from a ledger that the policy accepts, and that enough
    /// third-party witnesses cosigned it. The caller must have verified that one of `sellers_keys` signed it. A policy
    /// that lists no ledger key accepts only the ledger named `first_origin`.
    pub fn check(
        &self,
        note: &str,
        sellers_keys: &[VerifierKey],
        first_origin: &str,
        now: i64,
    ) -> Result<Witnessed, String> {
        let origin = note.lines().next().unwrap_or_default();
        let has_signed = |key: &&VerifierKey| key.name == origin && key.open(note).is_ok();
        if self.logs.iter().find(has_signed).is_none() && (self.names_a_log() || origin != first_origin) {
            let key = sellers_keys.iter().find(has_signed).map(ToString::to_string).unwrap_or_default();
            let why = match self.logs.iter().any(|log| log.name == origin) || origin == first_origin {
                true => {
                    "it is not signed by a log key that the policy lists. The seller may have replaced its checkpoint key; if you accept that, keep the old line unless its key was stolen, and add"
                }
                false => {
                    "it has a new origin, which the seller takes when it is restored from a backup, so entries may have been lost. Read its store.restored entry; if you accept that, make the policy's log line"
                }
            };
            return Err(format!("{why}: log {}", key.escape_debug()));
        }
        let mut times = Vec::<Option<i64>>::new();
        let mut witnesses = Vec::new();
        for part in &self.parts {
            times.push(match part {
                Part::Witness(name, key) => {
                    let at = key
                        .cosignature(note)
                        .map(|(at, _)| at)
                        .filter(|at| *at <= now + crate::jose::CLOCK_SKEW_SECONDS);
                    at.inspect(|_| witnesses.push(name.clone()))
                }
                Part::Unsupported => None,
                Part::Group(needed, members) => {
                    let mut signed: Vec<_> =
                        members.iter().filter_map(|member| *times.get(*member)?).collect();
                    signed.sort_unstable();
                    signed.get(needed - 1).copied()
                }
            });
        }
        let missed = || match witnesses.is_empty() {
            true => "no witness of the policy has cosigned it".to_owned(),
            false => {
                format!("it is cosigned only by {}, which is not the policy's quorum", witnesses.join(", "))
            }
        };
        let at =
            self.quorum.map(|quorum| times.get(quorum).copied().flatten().ok_or_else(missed)).transpose()?;
        Ok(Witnessed { origin: origin.into(), at, witnesses })
    }
}

/// The state of the policy parser.
#[derive(Default)]
struct Reader<'a> {
    logs: Vec<VerifierKey>,
    parts: Vec<Part>,
    quorum: Option<Option<usize>>,
    names: HashMap<&'a str, usize>,
    members: HashSet<usize>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, words: &[&'a str]) -> Result<(), String> {
        match *words {
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            ["log", key] | ["log", key, _] => {
                let key = VerifierKey::parse(key)
                    .ok_or("that is not an Ed25519 log key, such as name+1234abcd+base64")?;
                if self.logs.iter().any(|other| other.fingerprint() == key.fingerprint()) {
                    return Err("another log has that public key; keep only the newer line".into());
                }
                self.logs.push(key);
            }
            ["witness", name, key] | ["witness", name, key, _] if WitnessKey::is_unsupported(key) => {
                self.define(name, Part::Unsupported)?;
            }
            ["witness", name, key] | ["witness", name, key, _] => {
                let key = WitnessKey::parse(key)?;
                if self
                    .parts
                    .iter()
                    .any(|part| matches!(part, Part::Witness(_, other) if other.is_same_key(&key)))
                {
                    return Err("another witness has that public key, and would count twice".into());
                }
                self.define(name, Part::Witness(name.escape_debug().to_string(), key))?;
            }
            ["group", name, threshold, ref members @ ..] => {
                let members: Vec<_> =
                    members.iter().map(|member| self.find(member)).collect::<Result<_, _>>()?;
                if !members.iter().all(|member| self.members.insert(*member)) {
                    return Err("a name may be a group's member only once".into());
                }
                let needed = match threshold {
                    "any" => Some(1),
                    "all" => Some(members.len()),
                    number => number.parse().ok(),
                };
                let needed = needed.filter(|needed| (1..=members.len()).contains(needed));
                self.define(
                    name,
                    Part::Group(
                        needed.ok_or("a threshold is any, all, or from 1 to the number of members")?,
                        members,
                    ),
                )?;
            }
            ["quorum", _] if self.quorum.is_some() => return Err("there is a quorum line already".into()),
            ["quorum", "none"] => self.quorum = Some(None),
            ["quorum", name] => self.quorum = Some(Some(self.find(name)?)),
            _ => {
                return Err(
                    "write `log KEY`, `witness NAME KEY`, `group NAME THRESHOLD MEMBERS` or `quorum NAME`"
                        .into(),
                );
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize, String> {
        self.names.get(name).copied().ok_or_else(|| format!("no earlier line defines {name:?}"))
    }

    fn define(&mut self, name: &'a str, part: Part) -> Result<(), String> {
        if name == "none" || self.names.insert(name, self.parts.len()).is_some() {
            return Err(format!("the name {name:?} is taken"));
        }
        self.parts.push(part);
        Ok(())
    }
}
