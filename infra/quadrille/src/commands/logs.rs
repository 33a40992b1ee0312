//! `quadrille logs`.

use super::context::Context;
use uuid::Uuid;

/// Prints the log of the component `name`, or the logs of all services merged by time.
pub fn run(context: &Context, name: Option<&str>, order_id: Option<Uuid>) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    let processes = match name {
        Some(name) => deployment.resolve_name(name)?,
        None => {
            let processes = deployment.list_known_processes()?.into_iter();
            processes.filter(|process| process.is_service()).collect()
        }
    };
    let filter = order_id.map(|id| id.to_string()).unwrap_or_default();
    let mut lines = Vec::new();
    for process in processes {
        deployment.runtime.read_logs(process, &mut |line| {
            if line.contains(&filter) {
                lines.push((line.to_owned(), process));
            }
        })?;
    }
    if name.is_none() {
        // The lines of a service begin with their timestamp.
        lines.sort();
    }
    for (line, process) in lines {
        println!("{process:<17} | {line}");
    }
    Ok(())
}
