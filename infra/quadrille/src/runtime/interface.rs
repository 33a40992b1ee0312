//! The operations that every runtime provides.

use crate::topology::Process;

pub trait Runtime: Send + Sync {
    /// Completes an interrupted reset, downloads or builds what is missing, and returns the infrastructure to start.
    fn prepare(&self, services: &[&'static str]) -> anyhow::Result<Vec<Process>>;

    /// Ensures that `process` is running. It may not be ready yet.
    fn start(&self, process: Process) -> anyhow::Result<()>;

    /// Returns after `action` has taken effect. Does nothing if `process` is not running.
    fn apply_action(&self, action: Action, process: Process) -> anyhow::Result<()>;

    /// Removes a stopped process from the list.
    fn remove_process(&self, process: Process) -> anyhow::Result<()>;

    /// Lists the processes that were started and not removed.
    fn list_processes(&self) -> anyhow::Result<Vec<ProcessStatus>>;

    /// Calls `on_line` with each line of the log of `process`.
    fn read_logs(&self, process: Process, on_line: &mut dyn FnMut(&str)) -> anyhow::Result<()>;

    /// Stops all processes, and deletes their data if `delete_data` is set.
    fn down(&self, delete_data: bool) -> anyhow::Result<()>;

    /// The password of PostgreSQL's superuser.
    fn admin_password(&self) -> anyhow::Result<String>;

    /// Returns `None` if `process` is not in the list.
    fn get_state(&self, process: Process) -> anyhow::Result<Option<State>> {
        let statuses = self.list_processes()?;
        let status = statuses.iter().find(|status| status.process == process);
        Ok(status.map(|status| status.state))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Action {
    /// Shut down gracefully.
    Stop,
    /// Terminate immediately, as in a crash.
    Kill,
    /// Suspend.
    Freeze,
    /// Resume.
    Thaw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Frozen,
    Stopped,
}

pub struct ProcessStatus {
    pub process: Process,
    pub state: State,
    /// `None` for a container or a stopped process.
    pub pid: Option<i32>,
}
