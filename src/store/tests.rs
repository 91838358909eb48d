//! Tests that a failing command does not fail the rest of its batch. No known input makes a command fail, so the tests
//! define commands that do.

use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::join_all;

use super::{Command, Reads, Result, Store, StoreSettings, Tx, failed};
use crate::config::Secret;
use crate::keys::{Identity, KeyFolder, Keyring};
use crate::model::{Call, Event};
use crate::util::clock::Clock;

/// A test command that appends a ledger entry, increments a counter, and then succeeds or fails as its variant says.
#[derive(Clone, Copy)]
enum Ending {
    Well,
    Error,
    Panic,
    RefusedStatement,
}

impl Command for Ending {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.append(&Call::internal(tx.clock, "test", "test"), &Event::Replayed)?;
        tx.count("commands", 1)?;
        match self {
            Self::Well => Ok(()),
            Self::Error => Err(failed("on purpose")),
            Self::Panic => panic!("on purpose"),
            Self::RefusedStatement => {
                tx.execute("INSERT INTO counters (name, value) VALUES ('commands', 0)", &[])
            }
        }
    }
}

#[test]
fn the_neighbours_of_a_failing_command_are_committed_once() {
    let folder = tempfile::tempdir().unwrap();
    let clock = Clock::system();
    let connect = std::env::var("COUNTERFOIL_TEST_POSTGRES").map_or(
        super::sqlite::sqlite(&folder.path().join("db")),
        |url| {
            let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
            let connect =
                super::postgres(&Secret(format!("{url}?options=-csearch_path%3D{schema}"))).unwrap();
            connect().unwrap().query(&format!("CREATE SCHEMA {schema}"), &[]).unwrap();
            connect
        },
    );
    let keys = KeyFolder(folder.path().into());
    let mut db = super::open(&connect, |_| Ok(())).unwrap();
    let identity = Identity::open(&keys, "shop.test", "shop", "https://shop.test").unwrap();
    let instance = db.enrol(&identity, keys.read_or_create("instance").unwrap(), clock.now()).unwrap();
    let keyring = Arc::new(Keyring::new(identity, instance));
    let observe_commit = Box::new(drop);
    let settings = StoreSettings {
        connect: connect.clone(),
        clock,
        keyring,
        reads: Reads::OnThreads,
        has_backend: false,
        observe_commit,
    };
    let (store, mut writer) = Store::new(db, settings).unwrap();

    for bad in [Ending::Error, Ending::Panic, Ending::RefusedStatement] {
        let mut batch =
            Box::pin(join_all([Ending::Well, bad, Ending::Well].map(|command| store.run(command))));
        assert!(batch.as_mut().now_or_never().is_none() && writer.flush(3) == 3);
        let outcomes: Vec<_> = batch.now_or_never().unwrap().iter().map(Result::is_ok).collect();
        assert_eq!(outcomes, [true, false, true]);
    }
    let stored =
        super::Db::new(connect().unwrap()).snapshot(|db| Ok((db.counter("commands")?, db.head()?.seq())));
    assert_eq!(stored.unwrap(), (6, 6));
}
