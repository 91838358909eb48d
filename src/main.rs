//! The `counterfoil` program.

/// The writer thread frees much of what the others allocate, which is slow with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    counterfoil::run_command_line()
}
