fn main() -> std::process::ExitCode {
    chassis::main(loyalty::service())
}
