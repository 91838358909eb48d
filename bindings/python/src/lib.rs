//! The native half of the Python package: the verifier's JSON entry point, and nothing else.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(
    counterfoil_verify,
    UnusableInput,
    PyValueError,
    "An argument is missing or malformed, so nothing was verified."
);

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::UnusableInput;

    /// Verifies a JSON request, and returns the verdict as JSON. Other threads run meanwhile.
    #[pyfunction]
    fn verify_json(python: Python<'_>, request: &str) -> PyResult<String> {
        python
            .detach(|| counterfoil_verify::verify_json(request, jiff::Timestamp::now()))
            .map_err(|error| UnusableInput::new_err(error.to_string()))
    }
}
