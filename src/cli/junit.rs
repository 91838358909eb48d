//! Writes test results as JUnit XML, which most CI systems can show.

use std::fmt::Write as _;
use std::path::Path;

use anyhow::Context as _;

use super::plain;

pub(super) struct Case {
    pub class: String,
    pub name: String,
    pub seconds: f64,
    pub result: CaseResult,
}

pub(super) enum CaseResult {
    Passed,
    Failed { message: String, details: String },
    Skipped(String),
}

/// Escapes text, and replaces the characters that XML cannot hold.
fn xml(text: &str) -> String {
    quick_xml::escape::escape(plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into()
}

pub(super) fn write(path: &Path, suite: &str, cases: &[Case]) -> anyhow::Result<()> {
    let failures = cases.iter().filter(|case| matches!(case.result, CaseResult::Failed { .. })).count();
    let skipped = cases.iter().filter(|case| matches!(case.result, CaseResult::Skipped(_))).count();
    let seconds: f64 = cases.iter().map(|case| case.seconds).sum();
    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"{}\" tests=\"{}\" failures=\"{failures}\" \
         errors=\"0\" skipped=\"{skipped}\" time=\"{seconds:.3}\">\n",
        xml(suite),
        cases.len()
    );
    for Case { class, name, seconds, result } in cases {
        let body = match result {
            CaseResult::Passed => String::new(),
            CaseResult::Failed { message, details } => {
                format!("<failure message=\"{}\">{}</failure>", xml(message), xml(details))
            }
            CaseResult::Skipped(why) => format!("<skipped message=\"{}\"/>", xml(why)),
        };
        writeln!(
            text,
            "<testcase classname=\"{}\" name=\"{}\" time=\"{seconds:.3}\">{body}</testcase>",
            xml(class),
            xml(name)
        )?;
    }
    text += "</testsuite>\n</testsuites>\n";
    let written =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
