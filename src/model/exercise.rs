//! The results of a run of `counterfoil exercise`, which the console shows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExerciseRun {
    pub at: Timestamp,
    /// The protocol that the vectors were sent over.
    pub protocol: String,
    pub results: Vec<VectorResult>,
}

/// One vector's result, for one kind of authorization.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VectorResult {
    pub id: String,
    pub title: String,
    pub form: String,
    pub expected: String,
    pub got: Option<String>,
    pub result: TestResult,
    /// Why it failed or was skipped.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TestResult {
    Failed,
    Passed,
    Skipped,
}

impl ExerciseRun {
    pub fn count(&self, result: TestResult) -> usize {
        self.results.iter().filter(|each| each.result == result).count()
    }

    pub fn summary(&self) -> String {
        let [passed, failed, skipped] =
            [TestResult::Passed, TestResult::Failed, TestResult::Skipped].map(|result| self.count(result));
        format!("{passed} passed, {failed} failed and {skipped} skipped")
    }
}
