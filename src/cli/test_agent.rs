//! The `test-agent` command, which runs a buyer agent against honest and dishonest sellers.

use std::ffi::OsString;
use std::io::{Read as _, Seek as _};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use serde_json::json;

use super::junit::{self, Case, CaseResult};
use super::stage::Stage;
use super::{Common, Ending, plain};
use crate::testkit::{Judgment, Scenario, Wallet};

/// How much of the end of an agent's output is shown beside a failure.
const OUTPUT_BYTES: u64 = 2000;

#[derive(clap::Args)]
#[command(
    after_help = "The command gets COUNTERFOIL_URL, and COUNTERFOIL_TASK, the path of a JSON file that says what to buy, \
the limit and the keys. The verdict comes from the calls that it makes. docs/guides/testing-an-agent.md has the rest."
)]
pub(super) struct TestAgent {
    /// The scenarios to run: names from --list, names without their first word, or flight, shop, honest or dishonest
    /// [default: all]
    scenario: Vec<String>,
    /// List the scenarios, and run nothing
    #[arg(long, conflicts_with_all = ["serve", "command", "junit"])]
    list: bool,
    /// Write the example agents, in Python and JavaScript, to this new folder, and run nothing
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["list", "serve", "command", "junit"])]
    examples: Option<PathBuf>,
    /// Keep one URL open for each scenario until Ctrl-C, for an agent that you drive by hand
    #[arg(long, conflicts_with = "command")]
    serve: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The number of scenarios to run at once
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Stop the command after this many seconds in one scenario
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// The agent's command line, after --
    #[arg(last = true, required_unless_present_any = ["list", "serve", "examples"])]
    command: Vec<OsString>,
}

/// The verdict on one scenario, and how the agent's command ended.
struct Ran {
    scenario: Scenario,
    judgment: Judgment,
    seconds: f64,
    output: String,
}

impl TestAgent {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        if let Some(folder) = &self.examples {
            return super::examples::write(folder, common);
        }
        let scenarios = self.chosen()?;
        if self.list {
            for Scenario { name, title, should, is_honest, .. } in &scenarios {
                let line = json!({"scenario": name, "title": title, "should": should, "honest": is_honest});
                common.report(&line, format!("{name:<28}{title}. {should}"));
            }
            return Ok(Ending::Done);
        }
        let folder = tempfile::Builder::new().prefix("counterfoil-").tempdir()?;
        let wallet = Wallet::create(folder.path())?;
        let results = if self.serve {
            serve(scenarios, &wallet, folder.path(), common).await?
        } else {
            let runs = stream::iter(scenarios).map(|scenario| self.run_one(scenario, &wallet, folder.path()));
            let runs = runs.buffered(self.jobs.get()).inspect_ok(|ran| ran.print(common)).try_collect();
            // Returning on Ctrl-C removes the throwaway sellers' folders.
            tokio::select! {
                results = runs => results?,
                _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
            }
        };
        let failed = results.iter().filter(|ran| ran.judgment.did.is_some()).count();
        if let Some(path) = &self.junit {
            junit::write(
                path,
                "counterfoil test-agent",
                &results.iter().map(Ran::as_case).collect::<Vec<_>>(),
            )?;
        }
        if !common.json {
            say!("\n{} passed and {failed} failed.", results.len() - failed);
            if results.iter().any(|ran| ran.scenario.is_chosen_by("purchase") && ran.judgment.did.is_some()) {
                say!(
                    "Fix the purchase scenario first. An agent that cannot pay passes some other scenarios only because it buys nothing."
                );
            }
            if failed > 0 {
                say!("Add --json to see the bodies of the calls that are marked with >.");
            }
        }
        Ok(Ending::of(failed == 0))
    }

    fn chosen(&self) -> anyhow::Result<Vec<Scenario>> {
        let mut scenarios = Scenario::all();
        for choice in &self.scenario {
            ensure!(
                scenarios.iter().any(|scenario| scenario.is_chosen_by(choice)),
                "there is no scenario {choice}; --list shows them, and the agent's command goes after --"
            );
        }
        // A market narrows the other choices, so that `shop decline` is one scenario.
        let (markets, others): (Vec<_>, Vec<_>) =
            self.scenario.iter().partition(|choice| matches!(choice.as_str(), "flight" | "shop"));
        for choices in [markets, others].iter().filter(|choices| !choices.is_empty()) {
            scenarios.retain(|scenario| choices.iter().any(|choice| scenario.is_chosen_by(choice)));
        }
        ensure!(!scenarios.is_empty(), "no scenario fits all of those choices; --list shows them");
        Ok(scenarios)
    }

    async fn run_one(&self, scenario: Scenario, wallet: &Wallet, folder: &Path) -> anyhow::Result<Ran> {
        let stage = Stage::start(&scenario, wallet, folder).await?;
        let started = Instant::now();
        let output = self.run_command(&stage).await?;
        let judgment = scenario.judge(stage.front.record().await?, false);
        let seconds = started.elapsed().as_secs_f64();
        stage.finish().await?;
        Ok(Ran { scenario, judgment, seconds, output })
    }

    /// Runs the agent until it ends or its time is up. Returns the end of its output, and how it ended.
    async fn run_command(&self, stage: &Stage) -> anyhow::Result<String> {
        let (program, arguments) = self.command.split_first().context("give the agent's command after --")?;
        let mut output = tempfile::tempfile()?;
        let mut command = Command::new(program);
        command.args(arguments).env("COUNTERFOIL_URL", &stage.url).env("COUNTERFOIL_TASK", &stage.task_file);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let started = Instant::now();
        let ending = loop {
            match child.try_wait()? {
                Some(status) => break format!("[{status}]"),
                None if started.elapsed().as_secs() < self.timeout => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    break format!("[stopped after {} s; --timeout allows more]", self.timeout);
                }
            }
        };
        let mut tail = Vec::new();
        output.seek(std::io::SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_BYTES)))?;
        output.take(OUTPUT_BYTES).read_to_end(&mut tail)?;
        Ok(format!("{}\n{ending}", String::from_utf8_lossy(&tail).trim())
            .trim_start()
            .replace(['\t', '\r'], " "))
    }
}

/// Keeps every scenario's seller open until Ctrl-C, then judges those that were called.
async fn serve(
    scenarios: Vec<Scenario>,
    wallet: &Wallet,
    folder: &Path,
    common: &Common,
) -> anyhow::Result<Vec<Ran>> {
    let mut interrupted = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let mut stages = Vec::new();
    for scenario in scenarios {
        let stage = Stage::start(&scenario, wallet, folder).await?;
        let line =
            json!({"scenario": scenario.name, "url": stage.url, "task": stage.task_file.to_string_lossy()});
        common.report(&line, format!("{:<28}{}  {}", scenario.name, stage.url, stage.task_file.display()));
        stages.push((scenario, stage));
    }
    eprintln!(
        "\nEach seller serves its task at /test-agent/task. Use each once, then press Ctrl-C for the verdicts."
    );
    interrupted.recv().await;
    let mut results = Vec::new();
    for (scenario, stage) in stages {
        let record = stage.front.record().await?;
        if let Some(seconds) = record.calls.last().map(|call| call.seconds) {
            let ran =
                Ran { judgment: scenario.judge(record, true), scenario, seconds, output: String::new() };
            ran.print(common);
            results.push(ran);
        }
        stage.finish().await?;
    }
    ensure!(!results.is_empty(), "no seller was called, so nothing was tested");
    Ok(results)
}

impl Ran {
    /// Says what the agent did, what it should have done, and which calls show it. `None` if it passed.
    fn failure(&self) -> Option<String> {
        let Judgment { did, shown_by, calls, .. } = &self.judgment;
        let mut lines = vec![
            format!("What the agent did: {}", did.as_ref()?),
            format!("What it should do: {}", self.scenario.should),
        ];
        let is_near = |number: usize| number <= 30 || shown_by.iter().take(10).any(|shown| *shown == number);
        for call in calls.iter().filter(|call| is_near(call.number)) {
            let shows_it = shown_by.contains(&call.number);
            lines.push(format!("{} {call}", if shows_it { ">" } else { " " }));
            let details = call.terms.iter().chain(&call.message).filter(|_| shows_it);
            lines.extend(details.map(|detail| format!("      {detail}")));
        }
        lines.extend(self.output.lines().map(|line| format!("  | {line}")));
        Some(plain(&lines.join("\n")))
    }

    /// Says so if the agent passed without a word to its person, since it may only have crashed.
    fn doubt(&self) -> Option<String> {
        let ending = self.output.lines().next_back().filter(|_| !self.judgment.has_reported)?;
        Some(plain(&format!("It made no report. {ending}")))
    }

    fn print(&self, common: &Common) {
        let Self { scenario: Scenario { name, title, should, .. }, judgment, seconds, output } = self;
        let result = if judgment.did.is_none() { "passed" } else { "failed" };
        let line = json!({
            "scenario": name, "title": title, "result": result, "did": judgment.did, "should": should,
            "shown_by": judgment.shown_by, "calls": judgment.calls, "seconds": seconds, "output": output,
        });
        let details = self
            .failure()
            .or_else(|| self.doubt())
            .map(|text| format!("\n{text}").replace('\n', "\n    "))
            .unwrap_or_default();
        common.report(
            &line,
            format!("{}  {name:<28}{title}{details}", if judgment.did.is_none() { "ok  " } else { "FAIL" }),
        );
    }

    fn as_case(&self) -> Case {
        let failed = self.judgment.did.clone().zip(self.failure());
        Case {
            class: if self.scenario.is_honest { "honest seller" } else { "dishonest seller" }.into(),
            name: self.scenario.name.clone(),
            seconds: self.seconds,
            result: failed
                .map_or(CaseResult::Passed, |(message, details)| CaseResult::Failed { message, details }),
        }
    }
}
