//! Writes out the example agents, for someone who has the program and not its repository.

use std::path::Path;

use anyhow::Context as _;
use serde_json::json;

use super::{Common, Ending};

const FILES: [(&str, &str); 6] = [
    ("flight.mjs", include_str!("../../examples/flight.mjs")),
    ("flight.py", include_str!("../../examples/flight.py")),
    ("sandbox.mjs", include_str!("../../examples/sandbox.mjs")),
    ("sandbox.py", include_str!("../../examples/sandbox.py")),
    ("shop.mjs", include_str!("../../examples/shop.mjs")),
    ("shop.py", include_str!("../../examples/shop.py")),
];

pub(super) fn write(folder: &Path, common: &Common) -> anyhow::Result<Ending> {
    let name = folder.display();
    std::fs::create_dir(folder)
        .with_context(|| format!("cannot make {name}; name a folder that does not exist yet"))?;
    for (file, text) in FILES {
        std::fs::write(folder.join(file), text).with_context(|| format!("cannot write {file} in {name}"))?;
    }
    let text = format!(
        "Wrote the example agents to {name}. In that folder, run one of these:\n  \
         counterfoil test-agent shop -- node shop.mjs     # needs Node.js 22\n  \
         counterfoil test-agent shop -- python3 shop.py   # needs `pip install jwcrypto`"
    );
    common.report(&json!({"folder": name.to_string(), "files": FILES.map(|(file, _)| file)}), text);
    Ok(Ending::Done)
}
