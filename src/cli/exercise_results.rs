//! Prints the results of `exercise` as they come, and sums them up.

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use counterfoil_verify::jose::json::members;
use serde_json::{Value, json};

use super::junit::{self, Case, CaseResult};
use super::{Common, Ending, plain};
use crate::model::{ExerciseRun, TestResult, VectorResult};

pub(super) struct Results<'a> {
    common: &'a Common,
    pub run: ExerciseRun,
    cases: Vec<Case>,
    last_at: Instant,
}

impl<'a> Results<'a> {
    pub fn new(common: &'a Common, protocol: String) -> Self {
        let run = ExerciseRun { at: jiff::Timestamp::now(), protocol, results: Vec::new() };
        Self { common, run, cases: Vec::new(), last_at: Instant::now() }
    }

    /// Prints and keeps one result. With `--json`, the members of `exact` replace the result's own words.
    pub fn add(&mut self, row: VectorResult, exact: Value) {
        let VectorResult { id, title, form, expected, result, reason, .. } = &row;
        let mut line = members(json!(row));
        line.extend(members(exact));
        line.insert("door".into(), json!(self.run.protocol));
        let why = reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        self.common.report(
            &line.into(),
            plain(&format!("{id}  {form:<8}  {title:<44}  {expected:<36}  {result}{why}")),
        );
        let reason = reason.clone().unwrap_or_default();
        self.cases.push(Case {
            class: format!("{}.{form}", self.run.protocol),
            name: format!("{id} {title}"),
            seconds: std::mem::replace(&mut self.last_at, Instant::now()).elapsed().as_secs_f64(),
            result: match result {
                TestResult::Passed => CaseResult::Passed,
                TestResult::Skipped => CaseResult::Skipped(reason),
                TestResult::Failed => {
                    CaseResult::Failed { details: format!("Expected {expected}; {reason}"), message: reason }
                }
            },
        });
        self.run.results.push(row);
    }

    pub fn finish(&self, junit_file: Option<&Path>) -> anyhow::Result<Ending> {
        junit_file.map_or(Ok(()), |path| junit::write(path, "counterfoil exercise", &self.cases))?;
        if !self.common.json {
            say!("\n{}.", self.run.summary());
        }
        ensure!(
            self.run.count(TestResult::Skipped) < self.cases.len(),
            "every vector was skipped, so nothing was shown"
        );
        Ok(Ending::of(self.run.count(TestResult::Failed) == 0))
    }
}
