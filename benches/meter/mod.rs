//! Measures CPU time, and the "floor" that benchmarks are compared with: the cost of their signature operations alone.

pub mod pair;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _, ParsedPublicKey,
};
use rustix::time::{ClockId, clock_gettime};

/// Runs `work` repeatedly, and returns this thread's mean CPU time per run, in microseconds.
pub fn micros(runs: u32, mut work: impl FnMut()) -> f64 {
    let now = || clock_gettime(ClockId::ThreadCPUTime);
    let start = now();
    (0..runs).for_each(|_| work());
    let end = now();
    ((end.tv_sec - start.tv_sec) as f64 * 1e6 + (end.tv_nsec - start.tv_nsec) as f64 / 1e3) / f64::from(runs)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Returns the CPU microseconds for this many ES256 verifications and signatures, with the keys already parsed. The
/// branch predictor learns signatures that repeat, so `distinct` should match how many the measured work uses.
pub fn floor_over(distinct: usize, verifications: u32, signatures: u32) -> f64 {
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let random = SystemRandom::new();
    let message = [7; 256];
    let public = ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key.public_key().as_ref()).unwrap();
    let signed: Vec<_> = (0..distinct).map(|_| key.sign(&random, &message).unwrap()).collect();
    let mut signed = signed.iter().cycle();
    micros(200, || {
        signed
            .by_ref()
            .take(verifications as usize)
            .for_each(|signature| public.verify_sig(&message, signature.as_ref()).unwrap());
        (0..signatures).for_each(|_| assert!(key.sign(&random, &message).is_ok()));
    })
}
