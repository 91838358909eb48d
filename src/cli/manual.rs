//! Generates the man pages and shell completions from the command line's help text.

use std::path::PathBuf;

use anyhow::Context as _;

use super::Ending;

#[derive(clap::Args)]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct Man {
    /// An existing folder to write the man pages into, such as /usr/local/share/man/man1
    dir: PathBuf,
}

impl Completions {
    pub fn run(self, mut program: clap::Command) -> anyhow::Result<Ending> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "counterfoil", &mut script);
        say!("{}", String::from_utf8(script)?);
        Ok(Ending::Done)
    }
}

impl Man {
    pub fn run(self, program: clap::Command) -> anyhow::Result<Ending> {
        clap_mangen::generate_to(program, &self.dir)
            .with_context(|| format!("cannot write to {}", self.dir.display()))?;
        Ok(Ending::Done)
    }
}

#[derive(clap::Args)]
pub(super) struct Messages {
    /// The language to print: en, de, es, fr, it or nl
    #[arg(default_value = "en")]
    language: String,
}

impl Messages {
    pub fn run(self) -> anyhow::Result<Ending> {
        let text = crate::locale::Languages::built_in(&self.language);
        let text = text.context("there are built-in messages only in en, de, es, fr, it and nl")?;
        std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())?;
        Ok(Ending::Done)
    }
}
