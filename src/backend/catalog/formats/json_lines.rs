//! Parses OpenAI's JSON Lines product feed. Each object becomes a row, and its members become the cells.

use serde_json::{Map, Value};

use super::table::{NamedRows, Table};

pub(super) fn table(text: &str) -> anyhow::Result<Table<'static>> {
    let mut rows = NamedRows::default();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let Ok(members) = serde_json::from_str::<Map<_, _>>(line) else {
            anyhow::ensure!(number > 1, "it is JSON, but not JSON Lines, which has one product on each line");
            rows.end_row(number, Some(" is not a JSON object".into()))?;
            continue;
        };
        for (name, value) in members {
            match value {
                Value::Array(values) => {
                    values.into_iter().try_for_each(|each| rows.put(&name, cell(each)))?
                }
                value => rows.put(&name, cell(value))?,
            }
        }
        rows.end_row(number, None)?;
    }
    Ok(rows.into_table("line"))
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}
