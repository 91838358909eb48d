//! The `counterfoil` command line: argument parsing and output.

/// Prints a line to standard output, with control characters escaped. If the reader has closed the pipe, as `head`
/// does, the program exits quietly.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let line = format!($($text)*);
        if let Err(error) = writeln!(std::io::stdout(), "{}", counterfoil_verify::text::escaped(&line, &['\n', '\t'])) {
            $crate::cli::output_failed(&error);
        }
    }};
}

mod alerts;
mod buy;
mod buy_in_shop;
mod buy_terms;
mod catalog;
mod common;
mod config_text;
mod customer;
mod demo;
mod describe;
mod dispute;
mod doctor;
mod examples;
mod exercise;
mod exercise_results;
mod exercise_ucp;
mod import;
mod init;
mod intent;
mod junit;
mod keys;
mod ledger;
mod logs;
mod manual;
mod operator;
mod order_text;
mod orders;
mod payments;
mod progress;
mod reconcile;
mod refund;
mod report;
mod restore;
mod sandbox;
mod serve;
mod stage;
mod stock;
mod storage;
mod test_agent;
mod token;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory as _, Parser, Subcommand};

use common::{Common, Ending, output_failed, plain};

/// A seller server for AI buyer agents
#[derive(Parser)]
#[command(
    name = "counterfoil",
    version,
    after_help = "Exit status: 0 done, 1 refused or failed verification, 2 unusable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Start a temporary seller, show purchases that it accepts and refuses, and verify its ledger
    Demo(demo::Demo),
    /// Write a commented configuration file and generate keys. Nothing is overwritten
    Init(init::Init),
    /// Run the seller's server. SIGHUP reloads the settings for platforms, authorities, buyers, shipping, discounts,
    /// pickups, taxes and revoked tokens
    Serve,
    /// Check the running seller as a buyer would reach it, and report what would block or harm a sale
    Doctor(doctor::Doctor),
    /// Buy a flight or a product as a test buyer agent. Buying under a mandate needs the keys from `init --sandbox`
    Buy(buy::Buy),
    /// Verify a mandate, the body of a call, an envelope, a quote or a receipt, without buying anything
    Verify(verify::Verify),
    /// Check whether an agent's proposed action is within a person's spending rules (intent)
    #[command(subcommand)]
    Intent(intent::Intent),
    /// Print a bearer token for the seller's API, signed with the operator key
    Token(token::Token),
    /// Test a buyer agent: run it against honest and dishonest sellers, and judge what it does
    TestAgent(test_agent::TestAgent),
    /// Test a seller: send it valid and faulty purchases (vectors), and check each answer
    Exercise(exercise::Exercise),
    /// Read, export or verify a ledger
    #[command(subcommand)]
    Ledger(ledger::Ledger),
    /// Export one purchase's dispute evidence, verify it offline, or save it as a draft at Stripe
    #[command(subcommand)]
    Dispute(dispute::Dispute),
    /// Permanently erase the private data of a purchase or a checkout
    Erase(customer::Erase),
    /// List, replace or revoke the seller's keys
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Check a shop's products
    #[command(subcommand)]
    Catalog(catalog::Catalog),
    /// List or set the shop's stock counts
    #[command(subcommand)]
    Stock(stock::Stock),
    /// List, show, ship or cancel orders
    #[command(subcommand)]
    Orders(orders::Orders),
    /// List what needs a person: unresolved payments, refunds owed, failing services. The exit status is 1 if any exist
    Alerts(alerts::Alerts),
    /// List or resolve the payments whose outcome is unknown
    #[command(subcommand)]
    Payments(payments::Payments),
    /// Refund a purchase, whole or in part
    Refund(refund::Refund),
    /// Print sales, refunds and tax by country and rate
    Report(report::Report),
    /// Export or erase all the data stored about one email address
    #[command(subcommand)]
    Customer(customer::Customer),
    /// Compare Stripe with the ledger, and record refunds and chargebacks made there
    Reconcile(reconcile::Reconcile),
    /// Copy the SQLite store and the keys into one backup file. The seller can keep running
    Backup(storage::Backup),
    /// Replace the store with a backup, with the seller stopped
    Restore(restore::Restore),
    /// Put a store of test orders aside before going live, with the seller stopped
    Archive,
    /// Move the SQLite store to PostgreSQL, with the seller stopped
    Migrate(storage::Migrate),
    /// Print every message that buyers read, as a file to translate or change
    Messages(manual::Messages),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Write the man pages into a folder
    Man(manual::Man),
}

/// Runs the `counterfoil` command line, and returns its exit status.
pub fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    let run = async {
        match command {
            Command::Demo(demo) => demo.run(&common).await,
            Command::Init(init) => init.run(&common).await,
            Command::Serve => serve::run(&common).await,
            Command::Doctor(doctor) => doctor.run(&common).await,
            Command::Buy(buy) => buy.run(&common).await,
            Command::Verify(verify) => verify.run(&common).await,
            Command::Intent(intent) => intent.run(&common),
            Command::Token(token) => token.run(&common),
            Command::TestAgent(test) => test.run(&common).await,
            Command::Exercise(exercise) => exercise.run(&common).await,
            Command::Alerts(alerts) => alerts.run(&common).await,
            Command::Payments(payments) => payments.run(&common).await,
            Command::Refund(refund) => refund.run(&common).await,
            Command::Report(report) => report.run(&common).await,
            Command::Customer(customer) => customer.run(&common).await,
            Command::Reconcile(reconcile) => reconcile.run(&common).await,
            Command::Dispute(dispute) => dispute.run(&common).await,
            Command::Erase(erase) => erase.run(&common).await,
            Command::Keys(keys) => keys.run(&common).await,
            Command::Catalog(catalog) => catalog.run(&common).await,
            Command::Stock(stock) => stock.run(&common).await,
            Command::Orders(orders) => orders.run(&common).await,
            Command::Ledger(ledger) => ledger.run(&common).await,
            Command::Backup(backup) => backup.run(&common).await,
            Command::Restore(restore) => restore.run(&common).await,
            Command::Archive => storage::archive(&common),
            Command::Migrate(migrate) => migrate.run(&common).await,
            Command::Messages(messages) => messages.run(),
            Command::Completions(completions) => completions.run(Cli::command()),
            Command::Man(man) => man.run(Cli::command()),
        }
    };
    match tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(run)) {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::Refused) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("counterfoil: {}", plain(format!("{error:#}").replace('\r', "").trim_end()));
            ExitCode::from(2)
        }
    }
}
