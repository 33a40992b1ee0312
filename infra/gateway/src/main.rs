#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    chassis::run_process(
        "gateway",
        chassis::observability::TelemetryOptions::default(),
        gateway::run,
    )
}
