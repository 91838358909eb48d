//! Recording each check that the stages make, so that an explanation shows what a verification really does.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use crate::ap2::Error;
use crate::report::Report;

/// One line of the report that explains a mandate's verification: a heading, or a check's name and outcome.
#[derive(Clone)]
enum Step {
    Heading(String),
    Check(String, Result<(), Error>),
}

/// Receives the outcome of every check on a mandate. By default the first failure ends the verification. A recording
/// checklist lets the later checks run too, and the first failure is returned at the end.
#[derive(Clone, Default)]
pub struct Checklist(Option<Arc<Mutex<Vec<Step>>>>);

impl Checklist {
    /// Runs `stages` with a recording checklist, and adds every check to `report`. Returns their value if all passed.
    pub(crate) fn report<T>(
        report: &mut Report,
        stages: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Option<T> {
        let list = Self(Some(Arc::default()));
        let outcome = stages(&list);
        for step in list.steps() {
            match step {
                Step::Heading(title) => report.open(title),
                Step::Check(name, outcome) => drop(report.check(name, outcome)),
            }
        }
        match outcome {
            Err(error) if list.conclude().is_ok() => report.check("the remaining checks", Err(error)),
            outcome => outcome.ok(),
        }
    }

    fn record(&self, step: impl FnOnce() -> Step) {
        if let Some(steps) = &self.0 {
            steps.lock().unwrap_or_else(PoisonError::into_inner).push(step());
        }
    }

    pub fn heading(&self, title: impl Display) {
        self.record(|| Step::Heading(title.to_string()));
    }

    /// Reports the outcome of the check called `name`, and returns an error if the verification should stop here.
    pub fn check(&self, name: impl Display, outcome: Result<(), Error>) -> Result<(), Error> {
        self.record(|| Step::Check(name.to_string(), outcome.clone()));
        if self.0.is_some() { Ok(()) } else { outcome }
    }

    fn steps(&self) -> Vec<Step> {
        self.0.iter().flat_map(|steps| steps.lock().unwrap_or_else(PoisonError::into_inner).clone()).collect()
    }

    /// Returns the first failure that was recorded.
    pub fn conclude(&self) -> Result<(), Error> {
        self.steps().into_iter().try_for_each(|step| match step {
            Step::Heading(_) => Ok(()),
            Step::Check(_, outcome) => outcome,
        })
    }
}
