//! Reads a process's CPU time and memory use from Linux's `/proc`.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Shop;

/// Returns the sum of two adjacent clock-tick columns of `/proc/<pid>/stat`, in microseconds.
fn ticks(pid: &str, column: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(column - 3)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() * 1e4)
        .sum()
}

/// Returns a process's user plus system CPU time, in microseconds.
pub fn cpu_micros(pid: &str) -> f64 {
    ticks(pid, 14)
}

pub fn peak_megabytes(pid: &str) -> f64 {
    megabytes(pid, "VmHWM:")
}

pub fn resident_megabytes(pid: &str) -> f64 {
    megabytes(pid, "VmRSS:")
}

fn megabytes(pid: &str, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(0.0) * 1024.0 / 1e6
}

/// Runs a `counterfoil` command in the seller's folder. Returns its elapsed seconds, CPU microseconds and peak memory
/// in megabytes.
pub fn measure(shop: &Shop, arguments: &[&str]) -> (f64, f64, f64) {
    let start = Instant::now();
    let before = ticks("self", 16);
    let mut peak = 0.0_f64;
    let mut command = Command::new(&shop.binary);
    let mut child = command
        .current_dir(shop.folder.path())
        .env_clear()
        .args(arguments)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(peak_megabytes(&child.id().to_string()));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    (start.elapsed().as_secs_f64(), ticks("self", 16) - before, peak)
}
