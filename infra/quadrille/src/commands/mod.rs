//! The command line. Each subcommand has its own module.

mod audit;
mod chaos;
mod context;
mod control;
mod load;
mod logs;
mod monolith;
mod new_service;
mod order;
mod replay;
mod scale;
mod serve;
mod setup;
pub mod status;
mod up;
mod watch;

use crate::{runtime::Action, topology::Process};
use context::Context;
use std::process::ExitCode;
use uuid::Uuid;

/// Runs a bookshop of independent services, shows their events, and injects faults.
///
/// To begin, run `quadrille up` or `quadrille monolith`, and then `quadrille order`.
///
/// NAME is a service (all its instances, or one as in payment.2), kafka, postgres, registry, gateway, mailpit or jaeger.
#[derive(clap::Parser)]
#[command(name = "quadrille", version)]
pub enum Command {
    #[command(flatten)]
    Client(ClientCommand),
    /// Run the services in this one process, with no Docker, Kafka or database server
    Monolith(monolith::Options),
    /// Run one component in this process, for the native runtime
    #[command(hide = true)]
    Serve {
        #[arg(value_parser = Process::parse)]
        process: Process,
    },
}

/// The subcommands that do not run a server themselves.
#[derive(clap::Subcommand)]
pub enum ClientCommand {
    /// Start everything, and return when it is ready
    Up {
        /// Start only these services; the infrastructure always starts
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Stop everything, and keep the data
    Down,
    /// Stop everything, and delete the data
    Reset,
    /// List the processes
    Status {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Place a sample order, and show its events as they happen
    Order(order::Options),
    /// Show events as they happen
    Watch {
        /// Show only this order's events, including past ones
        #[arg(long)]
        order: Option<Uuid>,
    },
    /// Show the log of one component, or of all services
    Logs {
        name: Option<String>,
        /// Show only the lines about this order
        #[arg(long)]
        order: Option<Uuid>,
    },
    /// Place orders at a fixed rate, or as fast as possible
    Load(crate::load::Load),
    /// Start a component, and return when it is ready
    Start { name: String },
    /// Stop a component gracefully
    Stop { name: String },
    /// Terminate a component immediately, as in a crash
    Kill { name: String },
    /// Suspend a component, as in a long pause
    Freeze { name: String },
    /// Resume a frozen component
    Thaw { name: String },
    /// Set the number of instances of a service
    Scale { service: String, instances: u16 },
    /// Wait for quiescence, check the nine guarantees, and succeed only if all hold
    Audit(audit::Options),
    /// Generate load, inject faults, and then run the audit
    Chaos(chaos::Options),
    /// Rebuild what a service derives from the log: replicas, a view or windows
    Replay { service: String },
    /// Write a new service into this checkout
    NewService(new_service::Options),
    #[command(flatten)]
    Setup(setup::Step),
}

impl Command {
    pub fn run(self) -> ExitCode {
        match self {
            Self::Monolith(options) => monolith::run(options),
            Self::Serve { process } => serve::run(process),
            Self::Client(command) => {
                exit_on_broken_pipe();
                match command.run() {
                    Ok(()) => ExitCode::SUCCESS,
                    Err(error) => {
                        eprintln!("quadrille: {error:#}");
                        ExitCode::FAILURE
                    }
                }
            }
        }
    }
}

impl ClientCommand {
    /// Commands may block the main thread, because any load runs on the worker thread.
    #[tokio::main(worker_threads = 1)]
    async fn run(self) -> anyhow::Result<()> {
        chassis::raise_open_file_limit()?;
        let context = &Context::from_env().await?;
        match self {
            Self::Up { only } => up::run(context, &only).await,
            Self::Down => context.open_deployment()?.runtime.down(false),
            Self::Reset => context.open_deployment()?.runtime.down(true),
            Self::Status { json } => status::run(context, json).await,
            Self::Order(options) => order::run(context, options).await,
            Self::Watch { order } => watch::run(context, order),
            Self::Logs { name, order } => logs::run(context, name.as_deref(), order),
            Self::Load(options) => load::run(context, options).await,
            Self::Start { name } => control::start_component(context, &name).await,
            Self::Stop { name } => control::apply_action(context, Action::Stop, &name),
            Self::Kill { name } => control::apply_action(context, Action::Kill, &name),
            Self::Freeze { name } => control::apply_action(context, Action::Freeze, &name),
            Self::Thaw { name } => control::apply_action(context, Action::Thaw, &name),
            Self::Scale { service, instances } => scale::run(context, &service, instances).await,
            Self::Audit(options) => audit::run(context, options).await,
            Self::Chaos(options) => chaos::run(context, options).await,
            Self::Replay { service } => replay::run(context, &service).await,
            Self::NewService(options) => new_service::run(options),
            Self::Setup(step) => setup::run(context, step).await,
        }
    }
}

/// `println!` panics if the reader of a pipe exits early, as `head` does. That is not an error.
fn exit_on_broken_pipe() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(message) if message.contains("Broken pipe") => std::process::exit(0),
        _ => default_hook(panic),
    }));
}
