//! The real binary, serving from a folder of its own.

use std::io::{BufRead as _, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::*;

pub const AUTHORITY: &str = "[[authorities]]\nissuer = 'https://authority.sandbox.test'\njwks_file = 'sandbox/authority.jwks.json'\nrevocation = 'none'\n";
const BUYER: &str = "[[buyers]]\ndomain = 'buyer.sandbox.test'\njwks_file = 'sandbox/buyer.jwks.json'\n";

pub struct Shop {
    pub folder: tempfile::TempDir,
    pub wallet: Wallet,
    pub client: Client,
    pub tables: String,
    /// What serves. A benchmark puts an earlier build here.
    pub binary: PathBuf,
    /// Whether `binary` is release 0.1 or 0.2, which refuse the settings that came later.
    pub is_old_release: bool,
    pub env: Vec<(&'static str, String)>,
    /// What it printed on starting.
    pub ready: Value,
    child: Option<Child>,
}

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32, fragment: &str) -> Self {
        let said = format!("{}{}", self.out, self.err);
        assert!(
            self.status == status && said.contains(fragment),
            "wanted {status} and {fragment:?}; got {}:\n{said}",
            self.status
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }
}

/// The program under test: the one that Cargo built, unless `COUNTERFOIL` names another, such as a `dist` build.
fn binary() -> PathBuf {
    let named = std::env::var_os("COUNTERFOIL").unwrap_or(env!("CARGO_BIN_EXE_counterfoil").into());
    std::path::absolute(named).unwrap()
}

fn program(binary: &Path, folder: &Path, env: &[(&str, String)]) -> Command {
    let mut command = Command::new(binary);
    command.current_dir(folder).env_clear().envs(env.iter().map(|(name, value)| (name, value)));
    // A release's store is written with the clock set back.
    if std::env::var_os("COUNTERFOIL_FREEZE").is_some() {
        command
            .envs(std::env::vars().filter(|(name, _)| name == "LD_PRELOAD" || name.starts_with("FAKETIME")));
    }
    command
}

/// Unless a test says otherwise, its shop taxes nothing, asks for no details and opens its ledger.
fn with_plain_settings(mut text: String) -> String {
    let Ok(stated) = text.parse::<toml::Table>() else { return text };
    let mut lines = vec![("metrics", "access", "'public'")];
    lines.extend((!stated.contains_key("public_url")).then_some(("ledger", "access", "'public'")));
    if stated.contains_key("catalog") {
        lines.extend([
            ("catalog", "prices_include_tax", "false"),
            ("catalog", "stock_lag_seconds", "0"),
            ("checkout", "require", "[]"),
            ("checkout", "pay_page", "false"),
            ("fares", "source", "'fixture'"),
            ("rail", "public_test_payments", "true"),
        ]);
        text += if stated.contains_key("taxes") { "" } else { "\n[[taxes]]\npercent = 0\n" };
    }
    for (table, key, value) in lines {
        let header = format!("[{table}]\n");
        match stated.get(table) {
            Some(known) if known.get(key).is_some() => {}
            _ if text.contains(&header) => {
                text = text.replacen(&header, &format!("{header}{key} = {value}\n"), 1)
            }
            Some(_) => text = text.replacen('\n', &format!("\n{table}.{key} = {value}\n"), 1),
            None => text += &format!("\n{header}{key} = {value}\n"),
        }
    }
    if text.contains("on_sale_items") {
        return text;
    }
    text.replace("[[discounts]]\n", "[[discounts]]\non_sale_items = true\nonce_per_customer = false\n")
}

pub fn run_in(folder: &Path, env: &[(&str, String)], args: &[&str]) -> Ran {
    let output = program(&binary(), folder, env).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Shop {
    pub fn start(tables: &str) -> Self {
        Self::prepare(tables).started()
    }

    /// The sandbox authority, the sandbox buyer and no rate limit are added, unless `tables` has its own.
    pub fn prepare(tables: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut tables = format!("{tables}\n");
        for (marker, default) in [
            ("[[authorities]]", AUTHORITY),
            ("[[buyers]]", BUYER),
            ("[limits]", "[limits]\nrequests_per_second = 0\n"),
        ] {
            if !tables.contains(marker) {
                tables += default;
            }
        }
        let wallet = Wallet::create(folder.path()).unwrap();
        let client = Client::new("http://127.0.0.1:0", Protocol::Rest).unwrap();
        let shop = Self {
            folder,
            wallet,
            client,
            tables,
            env: Vec::from_iter(fresh_postgres().map(|url| ("DATABASE_URL", url))),
            binary: binary(),
            is_old_release: false,
            ready: Value::Null,
            child: None,
        };
        shop.write_config();
        shop
    }

    pub fn write_config(&self) {
        let listen = self.client.url.trim_start_matches("http://");
        let text = format!("listen = '{listen}'\n{}", self.tables);
        let text = match self.is_old_release {
            true => text.replace("max_daily_amount", "# ").replace(r#"ap2 = "200.00""#, "ap2 = 20000"),
            false => with_plain_settings(text),
        };
        std::fs::write(self.path("counterfoil.toml"), text).unwrap();
    }

    pub fn started(mut self) -> Self {
        self.restart();
        self.wallet.operator =
            Wallet::open(self.folder.path()).unwrap().with_operator(&self.path("data/keys")).operator;
        self
    }

    /// Starts another instance of this seller, from a copy of its folder.
    pub fn another_instance(&self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        assert!(
            Command::new("cp").arg("-a").arg(self.path(".")).arg(folder.path()).status().unwrap().success()
        );
        std::fs::remove_file(folder.path().join("data/keys/instance.pem")).unwrap();
        let shop = Self {
            wallet: Wallet::open(folder.path()).unwrap(),
            folder,
            client: Client::new("http://127.0.0.1:0", Protocol::Rest).unwrap(),
            tables: self.tables.clone(),
            binary: self.binary.clone(),
            is_old_release: self.is_old_release,
            env: self.env.clone(),
            ready: Value::Null,
            child: None,
        };
        shop.started()
    }

    /// Kills the seller with SIGKILL if it is running, and starts it on the same port.
    pub fn restart(&mut self) {
        self.kill();
        self.write_config();
        let log = std::fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut serve = program(&self.binary, self.folder.path(), &self.env);
        let child = self
            .child
            .insert(serve.args(["serve", "--json"]).stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let ready: Value =
            serde_json::from_str(&line.unwrap_or_else(|| panic!("{}", self.log())).unwrap()).unwrap();
        self.client =
            Client::new(&format!("http://{}", text(&ready["listen"])), self.client.protocol).unwrap();
        self.ready = ready;
        self.write_config();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn pid(&self) -> String {
        self.child.as_ref().unwrap().id().to_string()
    }

    /// Sends SIGTERM, and says whether the seller then exited cleanly.
    pub async fn terminate(&mut self) -> bool {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.pid())]).status().unwrap().success());
        let mut child = self.child.take().unwrap();
        tokio::task::spawn_blocking(move || child.wait().unwrap().success()).await.unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        run_in(self.folder.path(), &self.env, args)
    }

    pub fn draft(&self) -> Draft<'_> {
        Draft::new(&self.wallet)
    }

    pub async fn search(&self, changes: Value) -> Answer {
        let mut input = json!({"origin": "MAD", "destination": "LHR", "departure_date": future_day()});
        input.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.call(&Request { operation: "search_flights", input, bearer: None }).await
    }

    pub async fn quote(&self) -> Quote {
        let jws = &self.search(json!({})).await.unwrap()["quote"]["quote_jws"];
        Quote::unchecked(text(&claims(jws)["iss"]), text(jws)).unwrap()
    }

    pub async fn call(&self, request: &Request) -> Answer {
        self.client.call(request).await.unwrap()
    }

    /// Buys a new quote under a fresh mandate with `changes`.
    pub async fn buy(&self, form: Form, changes: Value) -> Answer {
        self.call(&changed(&self.draft(), changes).request(form, &self.quote().await).unwrap()).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.client.get(path).await.unwrap()
    }

    pub fn http(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        client.request(method.parse().unwrap(), format!("{}{path}", self.client.url))
    }

    /// Every entry that matches a query, across pages.
    pub async fn entries(&self, query: &str) -> Vec<Value> {
        let mut entries = Vec::new();
        let mut after = json!(0);
        while !after.is_null() {
            let page = self.get(&format!("/ledger?limit=1000&after={after}&{query}")).await;
            entries.extend_from_slice(list(&page["entries"]));
            after = page["next"].clone();
        }
        entries
    }

    pub async fn sales(&self) -> usize {
        self.entries("type=checkout.completed").await.len()
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.kill();
        let log = std::fs::read_to_string(self.path("log")).unwrap_or_default();
        assert!(std::thread::panicking() || !log.contains("panicked"), "{log}");
    }
}
