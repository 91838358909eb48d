//! Input just past each limit.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use super::*;

pub struct Excess {
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// What the refusal must say.
    pub limit: &'static str,
}

pub fn allow_many_connections() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
}

impl Shop {
    pub fn started_within(mut self, megabytes: u64) -> Self {
        // Otherwise the limit would count the address space that the allocator reserves and never touches.
        self.env
            .extend(["MIMALLOC_ARENA_EAGER_COMMIT", "MIMALLOC_EAGER_COMMIT"].map(|name| (name, "0".into())));
        let shop = self.started();
        let cap = Some(megabytes << 20);
        prlimit(
            Pid::from_raw(shop.pid().parse().unwrap()),
            Resource::Data,
            Rlimit { current: cap, maximum: cap },
        )
        .unwrap();
        shop
    }

    pub async fn excesses(&self, platform: &Platform) -> Vec<Excess> {
        let draft = self.draft();
        let quote = self.quote().await;
        let valid = draft.request(Form::Ap2, &quote).unwrap();
        let checkout = |input: &Value, limit| {
            let bearer = draft.envelope(&quote.seller, "create_checkout", input).unwrap();
            Excess {
                path: "/v1/create_checkout",
                headers: vec![("authorization", format!("Bearer {bearer}"))],
                body: input.to_string(),
                limit,
            }
        };
        let mut disclosed = valid.input.clone();
        disclosed["mandate_ap2"]["payment"] =
            json!(text(&disclosed["mandate_ap2"]["payment"]).to_owned() + &"e30~".repeat(255));
        let constraints = vec![json!({"type": "payment.budget", "currency": "EUR", "max": 1}); 65];
        let constrained = changed(&draft, json!({"/payment_root/content/constraints": constraints}))
            .request(Form::Ap2, &quote)
            .unwrap();

        let ucp = |path: String, body: Value, limit| Excess {
            path: path.leak(),
            headers: platform.headers().into(),
            body: body.to_string(),
            limit,
        };
        let session = self.open_checkout(platform, &cart("tea", 1)).await;
        let hops = ["a.b.c~"; 10].join("~");
        let mut long_chain = paying_with(&hops);
        long_chain["payment"]["instruments"][0]["credential"]["type"] = json!("ap2_payment_mandate");
        long_chain["ap2"] = json!({"checkout_mandate": hops});
        let party =
            json!({"origin": "MAD", "destination": "LHR", "departure_date": future_day(), "adults": 10});
        vec![
            Excess { body: " ".repeat(256 * 1024 + 1), ..checkout(&valid.input, "limit of 262144 bytes") },
            Excess {
                headers: vec![("authorization", format!("Bearer {}", "a".repeat(8193)))],
                ..checkout(&valid.input, "limit of 8192 bytes")
            },
            Excess {
                body: json!(vec![json!({}); 8000]).to_string(),
                ..checkout(&valid.input, "limit of 8000 objects")
            },
            Excess { body: "[".repeat(33) + &"]".repeat(33), ..checkout(&valid.input, "limit of 32 levels") },
            ucp(
                format!("/ucp/checkout-sessions/{}/complete", text(&session["id"])),
                long_chain,
                "9 hops, and the limit is 8",
            ),
            checkout(&disclosed, "257 disclosures, and the limit is 256"),
            checkout(&constrained.input, "65 constraints, and the limit is 64"),
            ucp(
                "/ucp/checkout-sessions".into(),
                json!({"line_items": vec![&cart("tea", 1)["line_items"][0]; 501]}),
                "500 lines",
            ),
            Excess {
                path: "/v1/search_flights",
                headers: Vec::new(),
                body: party.to_string(),
                limit: "maximum of 9",
            },
        ]
    }
}
