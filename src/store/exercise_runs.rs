//! Stores the results of the latest runs of `counterfoil exercise`.

use super::sql::{from_json, to_json};
use super::{Command, Db, Result, Tx};
use crate::model::ExerciseRun;

const SETTING: &str = "exercise_runs";
const RUNS_KEPT: usize = 10;

impl Db {
    /// Returns the runs that are kept, newest first.
    pub fn exercise_runs(&mut self) -> Result<Vec<ExerciseRun>> {
        self.setting(SETTING)?.map_or(Ok(Vec::new()), |text| from_json(&text))
    }
}

pub(crate) struct SaveExerciseRun(pub ExerciseRun);

impl Command for SaveExerciseRun {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        let earlier = tx.exercise_runs()?;
        let runs: Vec<_> = [&self.0].into_iter().chain(&earlier).take(RUNS_KEPT).collect();
        tx.set(SETTING, &to_json(&runs)?)
    }
}
