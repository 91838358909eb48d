//! The library and the server must give one verdict on a pair of AP2 mandates.
//!
//! The library is asked through its JSON entry point. The server is a real `App` on SQLite, which runs checks 5 to 10
//! at the pair's own time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use counterfoil_verify::ap2::{ChainHashes, Checkout, Usage};
use counterfoil_verify::jose::{Jws, PublicKey};
use fastrand::Rng;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Deserialize as _;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::app::{self, App, Outside};
use crate::authorize::{Caller, Chains, OfferSource, PresentedAuthorization, PresentedPair, Verdict};
use crate::config::Config;
use crate::keys::Keyring;
use crate::model::{Call, Code, Flight, Fulfillment, Offer, Refusal};
use crate::rail::Simulation;
use crate::store::{self, Connect, Param, Reads, Sqlite};
use crate::testkit::{Draft, Form, Held, Quote, Wallet};
use crate::util::clock::Clock;
use crate::util::files::read_json;

const NOW: i64 = 1_790_000_000;

/// The outcome of a pair that passes every offline check and names a status list. The library returns the list to look
/// up, and the server fails to fetch it.
const NEEDS_STATUS_LIST: &str = "needs a status list";

/// What an accepted pair may spend and is counted under, or a refused pair's AP2 error.
type Outcome = Result<Value, String>;

/// Returns the library's outcome, and a line of JSON with the request and the whole answer.
fn library(case: &Value) -> (Outcome, String) {
    let mut request = case.clone();
    // A seller always knows a mandate's history, its own category, and that it charges at once.
    if request["usage"].is_null() {
        request["usage"] = json!(Usage::default());
    }
    request["merchant_category"] = json!("travel");
    request["charges_at_once"] = json!(true);
    let verdict = counterfoil_verify::verify_json(&request.to_string(), Timestamp::UNIX_EPOCH).unwrap();
    let verdict: Value = serde_json::from_str(&verdict).unwrap();
    let outcome = match verdict["ap2_error"].as_str() {
        Some(error) => Err(error.into()),
        None if verdict["statuses"] != json!([]) => Err(NEEDS_STATUS_LIST.into()),
        None => Ok(json!([verdict["amount"], verdict["instrument"], verdict["mandates"]])),
    };
    (outcome, format!("{}\n", json!([request, verdict])))
}

/// A seller that trusts the case's issuers, and has its history.
struct Server {
    app: App,
    _folder: TempDir,
}

impl Server {
    fn new(case: &Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::parse(&authorities(case, folder.path()), folder.path()).unwrap();
        let now = Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap();
        let path = folder.path().join("store.db");
        let connect: Connect = Arc::new(move || Ok(Box::new(Sqlite::open(&path)?)));
        let mut db = store::open(&connect, |_| Ok(())).unwrap();
        let identity = config.identity().unwrap();
        let instance = db.enrol(&identity, config.keys().read_or_create("instance").unwrap(), now).unwrap();
        record_usage(case, &connect);
        let outside = Outside {
            clock: Clock { time: Arc::new(move || now), ..Clock::system() },
            connect,
            reads: Reads::OnThreads,
            rail: Arc::new(Simulation::default()),
            serpapi: None,
            sender: None,
            mailer: None,
            backend: None,
        };
        let keyring = Keyring::new(identity, instance).into();
        let (app, _) =
            App::assemble(&config, outside, db, keyring, app::documents(&config).unwrap()).unwrap();
        Self { app, _folder: folder }
    }

    async fn judge(&self, case: &Value) -> Outcome {
        let services = &self.app.services;
        let [checkout, payment] = chains(case);
        let pair = PresentedPair {
            chains: Chains { checkout, payment },
            caller_key: None,
            needs_an_agent: false,
            platform: None,
            token: None,
        };
        let mut call = Call::internal(&services.clock, "create_checkout", "rest");
        let authorizer = services.authorizer.load_full();
        match authorizer
            .authorize_presented(PresentedAuthorization::Ap2(pair), &OwnQuote(case), &mut call)
            .await
        {
            Ok(Verdict::Approved(approved)) => {
                let mut ids: Vec<_> = approved.grant.counted_ids().collect();
                ids.dedup();
                Ok(json!([approved.charge.amount, approved.grant.instrument, ids]))
            }
            Ok(Verdict::Repeat(_)) => panic!("nothing has been bought"),
            Err(refusal) if refusal.code == Code::RevocationUnavailable => Err(NEEDS_STATUS_LIST.into()),
            Err(refusal) => Err(refusal.ap2_error().into()),
        }
    }
}

fn chains(case: &Value) -> [&str; 2] {
    ["checkout_chain", "payment_chain"].map(|name| case[name].as_str().unwrap())
}

/// The configuration that trusts the case's keys, under each name that its roots give their issuer.
fn authorities(case: &Value, folder: &Path) -> String {
    std::fs::write(folder.join("keys.json"), case["issuer_jwks"].to_string()).unwrap();
    let mut trusted = String::from("jwks_file = 'keys.json'\nrevocation = 'none'\n");
    if let Some(types) = case.get("credential_types").filter(|types| **types != json!([])) {
        trusted += &format!("credential_types = {types}\n");
        let roots: String = Vec::<String>::deserialize(&case["issuer_roots"]).unwrap_or_default().join("\n");
        std::fs::write(folder.join("roots.pem"), &roots).unwrap();
        trusted += if roots.is_empty() { "" } else { "roots_file = 'roots.pem'\n" };
    }
    let issuer = |chain: &str| {
        let claims = Jws::parse(chain.split('~').next()?).and_then(|root| root.claims()).ok()?;
        Some(claims.get("iss")?.as_str()?.to_owned())
    };
    let issuers: BTreeSet<_> =
        chains(case).map(|chain| issuer(chain).unwrap_or("https://issuer.example".into())).into();
    issuers.iter().map(|issuer| format!("[[authorities]]\nissuer = '{issuer}'\n{trusted}")).collect()
}

fn record_usage(case: &Value, connect: &Connect) {
    let Ok(usage) = Usage::deserialize(&case["usage"]) else { return };
    let mut sql = connect().unwrap();
    for chain in chains(case) {
        let id = ChainHashes::of(chain).unwrap().root;
        for number in 0..usage.total_uses {
            let amount = if number == 0 { usage.total_amount } else { 0 };
            let row: [Param; 4] =
                [id.as_str().into(), number.into(), usage.last_used_at.into(), amount.into()];
            sql.execute(
                "INSERT INTO uses (mandate_id, attempt_id, at, amount) VALUES (?1, ?2, ?3, ?4)",
                &row,
            )
            .unwrap();
        }
    }
}

/// The case's checkout. A seller has it among its quotes only if it signed it.
struct OwnQuote<'a>(&'a Value);

#[async_trait]
impl OfferSource for OwnQuote<'_> {
    async fn find(&self, _: &Caller, _: Option<&str>) -> Result<Option<Offer>, Refusal> {
        let seller = PublicKey::from_jwk(&self.0["seller_jwk"]).unwrap();
        let checkout = Checkout::signed_by(self.0["checkout_jwt"].as_str().unwrap(), &seller).ok();
        let flight =
            r#"{"offer_id": "", "basis": [], "itinerary": {}, "provider": "fixture", "correlation_id": ""}"#;
        let flight: Flight = serde_json::from_str(flight).unwrap();
        Ok(checkout.map(|checkout| Offer {
            quote_id: Clock::system().fresh(),
            checkout,
            correlation_id: flight.correlation_id.clone(),
            fulfillment: Fulfillment::Flight(flight),
            expires_at: Timestamp::MAX,
        }))
    }

    fn confirm(&self, _: &Offer, _: Timestamp) -> Result<(), Refusal> {
        Ok(())
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

#[test]
fn on_every_vector() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let folders = ["ap2-vectors", "wallet-vectors"].map(|name| fixtures.join(name).read_dir().unwrap());
    let files: Vec<_> = folders.into_iter().flatten().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 110);
    files.par_iter().for_each(|file| {
        let case: Value = read_json(file).unwrap();
        assert_eq!(block_on(Server::new(&case).judge(&case)), library(&case).0, "{}", file.display());
    });
}

/// The changes that make a purchase start from a credential, under which a wallet signs the open mandates.
fn under_a_credential() -> Value {
    let claims = json!({"iat": "$now", "aud": "agent", "nonce": "1", "sd_hash": "$sd_hash"});
    let header = json!({"alg": "ES256", "typ": "kb+sd-jwt+kb"});
    json!({
        "/credential": {
            "key": "authority",
            "header": {"alg": "ES256", "typ": "dc+sd-jwt", "kid": "$kid"},
            "claims": {"iss": "$issuer", "vct": "card", "exp": "$now+3600", "cnf": {"jwk": "$stranger_jwk"}},
        },
        "/checkout_root/key": "stranger", "/checkout_root/header": header, "/checkout_root/claims": claims,
        "/payment_root/key": "stranger", "/payment_root/header": header, "/payment_root/claims": claims,
    })
}

/// One change that an agent or an issuer could plausibly make. Some keep the purchase valid.
fn plausible_change(random: &mut Rng) -> Value {
    let mut pick = |choices: Value| random.choice(choices.as_array().unwrap()).unwrap().clone();
    let side = pick(json!(["checkout", "payment"])).as_str().unwrap().to_owned();
    let time = pick(json!(["$now-901", "$now-899", "$now-61", "$now-59", "$now", "$now+59", "$now+61"]));
    let day = pick(json!(["2026-09-20", "2026-09-21", "2026-09-22", "2026-09-21T14:14:30Z", "soon"]));
    let amount = pick(json!(["$total-1", "$total", "$total+1"]));
    let other_key = pick(json!(["stranger", "authority"]));
    let intent = json!({"intent_id": "1", "purpose": "purchase", "version": 1,
        "maximum_amount": pick(json!([189.49, 189.5])), "category": pick(json!(["travel", "food"]))});
    let constraint = pick(json!([
        {"type": "payment.amount_range", "currency": "$currency", "min": amount, "max": "$total+9"},
        {"type": "payment.budget", "currency": "$currency", "max": 189.49},
        {"type": "payment.budget", "currency": "$currency", "max": 189.5},
        {"type": "payment.agent_recurrence", "frequency": "DAILY", "max_occurrences": 0},
        {"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"},
        {"type": "payment.execution_date", "not_before": day},
        {"type": "payment.execution_date", "not_after": day},
        {"type": "payment.allowed_payment_instruments", "allowed": [{"type": "card", "id": "$instrument"}]},
        {"type": "payment.allowed_pisps", "allowed": []},
        {"type": "counterfoil.intent", "intent": intent},
        {"type": "payment.unheard_of"},
    ]));
    pick(json!([
        {format!("/{side}_hop/claims/iat"): time},
        {format!("/{side}_root/content/exp"): time},
        {format!("/{side}_root/content/nbf"): time},
        {format!("/{side}_root/claims/status"): {"status_list": {"uri": "https://lists.test/1", "idx": 1}}},
        {format!("/{side}_root/claims/status"): {"other": 1}},
        {format!("/{side}_root/claims/jti"): amount},
        {format!("/{side}_hop/key"): other_key},
        {format!("/{side}_hop/key"): "stranger", format!("/{side}_root/content/cnf/jwk"): "$stranger_jwk"},
        {format!("/{side}_root/forged"): true},
        {"/payment_hop/content/execution_date": day},
        {"/payment_hop/content/payment_amount/amount": amount},
        {"/values/cap": amount},
        {"/payment_root/content/constraints/-": constraint},
        {"/payment_root/content/constraints/-": constraint},
        {"/payment_root/content/constraints/-": constraint},
        {"/checkout_root/content/constraints/-": constraint},
    ]))
}

/// The pointer to every member of the four mandates, except `iss`, which only a server's trust depends on.
fn members(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(members) => members.iter().map(|(name, member)| (name.clone(), member)).collect(),
        Value::Array(elements) => {
            elements.iter().enumerate().map(|(at, each)| (at.to_string(), each)).collect()
        }
        _ => Vec::new(),
    };
    for (name, child) in children.into_iter().filter(|(name, _)| name != "iss" && name != "key") {
        let pointer = format!("{pointer}/{name}");
        members(child, &pointer, found);
        found.extend((pointer.matches('/').count() > 2).then_some(pointer));
    }
}

/// A valid purchase with up to three changes. `None` if the changes leave nothing to sign.
fn generate(seed: u64, base: &Draft, quote: &Quote, pointers: &[String]) -> Option<[String; 2]> {
    let mut random = Rng::with_seed(seed);
    let mut draft = base.clone();
    for _ in 0..random.usize(..4) {
        let change = if random.usize(..3) == 0 {
            let values = [
                json!(null),
                json!("other"),
                json!(""),
                json!(0),
                json!(-1),
                json!([]),
                json!({}),
                json!(true),
            ];
            json!({random.choice(pointers)?: random.choice(values)})
        } else {
            plausible_change(&mut random)
        };
        draft = draft.changed(change.as_object()?).ok()?;
    }
    let Held::Roots(roots) = draft.authorize(Form::Ap2, quote).ok()? else { return None };
    draft.close(&roots, quote).ok()
}

/// How many of `pairs` generated pairs got each verdict.
async fn compare(first_seed: u64, pairs: usize, has_credential: bool) -> Vec<String> {
    let wallet = Wallet::unknown().unwrap();
    let checkout = json!({
        "id": "checkout-1", "merchant": {"id": "demo-travel-seller", "name": "Seller"}, "currency": "EUR",
        "totals": [{"type": "total", "amount": 18950}], "line_items": [{"item": {"id": "flight"}, "quantity": 1}],
    });
    let seller = crate::keys::SigningKey::generate().unwrap();
    let quote = Quote::unchecked("demo-travel-seller", &seller.token("JWT", &checkout).unwrap()).unwrap();
    let mut base = Draft::new(&wallet).set("/values/now", json!(NOW)).unwrap();
    if has_credential {
        base = base.changed(under_a_credential().as_object().unwrap()).unwrap();
    }
    let mut pointers = Vec::new();
    let purchase: Value = serde_json::from_str(include_str!("../../fixtures/purchase.json")).unwrap();
    for part in ["checkout_root", "payment_root", "checkout_hop", "payment_hop"] {
        members(&purchase[part], &format!("/{part}"), &mut pointers);
    }
    let case = |[checkout_chain, payment_chain]: [String; 2]| {
        json!({
            "now": NOW, "issuer_jwks": {"keys": [wallet.authority.public().published("sig")]},
            "credential_types": if has_credential { json!(["card"]) } else { json!([]) },
            "expected_aud": "demo-travel-seller", "expected_nonce": "checkout-1", "seller_jwk": seller.public(),
            "checkout_jwt": quote.jws, "checkout_chain": checkout_chain, "payment_chain": payment_chain,
        })
    };
    let Ok(Held::Roots(roots)) = base.authorize(Form::Ap2, &quote) else {
        panic!("the valid purchase has no roots")
    };
    let server = Server::new(&case(base.close(&roots, &quote).unwrap()));
    let generated = (first_seed..).filter_map(|seed| Some((seed, generate(seed, &base, &quote, &pointers)?)));
    let mut verdicts = Vec::new();
    let mut lines = String::new();
    for (seed, chains) in generated.take(pairs) {
        let case = case(chains);
        let (outcome, line) = library(&case);
        lines += &line;
        assert_eq!(server.judge(&case).await, outcome, "seed {seed}");
        verdicts.push(outcome.err().unwrap_or("accepted".into()));
    }
    // `tests/interop/test_packages.py` gives the same pairs to the WebAssembly build.
    if let Some(folder) = std::env::var_os("COUNTERFOIL_PAIRS") {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(Path::new(&folder).join(format!("{first_seed}.jsonl")), lines).unwrap();
    }
    verdicts
}

#[test]
fn on_ten_thousand_generated_pairs() {
    let batches =
        (0..4_u64).into_par_iter().map(|batch| block_on(compare(batch * 1_000_000, 2500, batch == 3)));
    let mut counts = BTreeMap::<String, usize>::new();
    for verdict in batches.flatten().collect::<Vec<_>>() {
        *counts.entry(verdict).or_default() += 1;
    }
    println!("{counts:?}");
    // Agreement would show little if the generator reached only one verdict.
    assert!(counts.len() == 5 && counts.values().all(|count| *count > 100), "{counts:?}");
}
