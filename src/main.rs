//! The `counterfoil` program.

fn main() -> std::process::ExitCode {
    counterfoil::run_command_line()
}
