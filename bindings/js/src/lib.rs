//! The WebAssembly half of the npm package. It passes JSON through one buffer, so the module has no imports, needs no
//! generated glue, and has no unsafe block.

use std::cell::RefCell;

use jiff::Timestamp;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Sets the buffer's length, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn resize(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Verifies the request in the buffer at the Unix time `seconds`, and replaces it with the verdict. Returns the verdict's
/// length. For an unusable request, the buffer has the reason, and its length is returned as a negative number.
#[unsafe(no_mangle)]
pub extern "C" fn verify(seconds: i64) -> isize {
    let answer = || -> Result<String, Box<dyn std::error::Error>> {
        let request = String::from_utf8(BUFFER.take())?;
        Ok(counterfoil_verify::verify_json(&request, Timestamp::from_second(seconds)?)?)
    };
    let (sign, text) = answer().map_or_else(|error| (-1, error.to_string()), |verdict| (1, verdict));
    let length = sign * text.len().cast_signed();
    BUFFER.set(text.into());
    length
}
