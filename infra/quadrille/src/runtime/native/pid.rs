//! Sends signals only to processes that this runtime started.
//!
//! The kernel reuses process ids, so a pid file also records the process's start time and the boot id.

use super::process_table::{self, ProcessInfo};
use crate::runtime::interface::State;
use nix::sys::signal::{Signal, kill};
use std::{
    fs, io,
    path::Path,
    time::{Duration, Instant},
};

const SIGNAL_TIMEOUT: Duration = Duration::from_secs(30);
const STATE_POLL_INTERVAL: Duration = Duration::from_millis(10);
const BOOT_ID_FILE: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Clone, Copy)]
pub struct Pid {
    pub number: i32,
    /// In clock ticks since boot.
    start_time: u64,
}

impl From<ProcessInfo> for Pid {
    fn from(info: ProcessInfo) -> Self {
        Self {
            number: info.pid,
            start_time: info.start_time,
        }
    }
}

impl Pid {
    /// Writes the pid file of the process `number`. The file is empty if the process has already exited.
    pub fn write(file: &Path, number: u32) -> io::Result<()> {
        let pid = process_table::find_process(number.cast_signed()).map(Self::from);
        fs::write(file, pid.map(Self::format_identity).unwrap_or_default())
    }

    /// Returns `None` unless the process for which `file` was written still exists.
    pub fn read(file: &Path) -> Option<Self> {
        let identity = fs::read_to_string(file).ok()?;
        let (number, _) = identity.split_once(' ')?;
        let pid = Self::from(process_table::find_process(number.parse().ok()?)?);
        let is_alive = pid.format_identity() == identity && pid.get_state() != State::Stopped;
        is_alive.then_some(pid)
    }

    fn format_identity(self) -> String {
        let boot_id = fs::read_to_string(BOOT_ID_FILE).unwrap_or_default();
        format!("{} {} {boot_id}", self.number, self.start_time)
    }

    pub fn get_state(self) -> State {
        match process_table::find_process(self.number) {
            Some(info) if info.start_time == self.start_time => info.state,
            _ => State::Stopped,
        }
    }

    /// Sends `signal` to request a graceful shutdown, and kills whatever remains after `SIGNAL_TIMEOUT`.
    pub fn stop(self, signal: Signal) {
        let processes = self.list_with_children();
        send_signal(&processes, Signal::SIGCONT, State::Running);
        send_signal(&[self], signal, State::Stopped);
        send_signal(&processes, Signal::SIGKILL, State::Stopped);
    }

    pub fn kill(self) {
        self.suspend_parent();
        send_signal(&self.list_with_children(), Signal::SIGKILL, State::Stopped);
    }

    pub fn freeze(self) {
        self.suspend_parent();
        send_signal(&self.list_with_children(), Signal::SIGSTOP, State::Frozen);
    }

    pub fn thaw(self) {
        send_signal(&self.list_with_children(), Signal::SIGCONT, State::Running);
    }

    /// Prevents the process from forking a child after its children have been listed.
    fn suspend_parent(self) {
        send_signal(&[self], Signal::SIGSTOP, State::Frozen);
    }

    /// PostgreSQL has a child process for each connection.
    fn list_with_children(self) -> Vec<Self> {
        let children = process_table::list_children(self.number);
        children.into_iter().map(Self::from).chain([self]).collect()
    }
}

/// Sends `signal` to `pids`, and waits up to `SIGNAL_TIMEOUT` until each is in the `expected` state or has exited.
fn send_signal(pids: &[Pid], signal: Signal, expected: State) {
    for pid in pids {
        if pid.get_state() != State::Stopped {
            // This fails if the process has exited since the check.
            kill(nix::unistd::Pid::from_raw(pid.number), signal).ok();
        }
    }
    let sent_at = Instant::now();
    let is_done = |pid: &Pid| [expected, State::Stopped].contains(&pid.get_state());
    while !pids.iter().all(is_done) && sent_at.elapsed() < SIGNAL_TIMEOUT {
        std::thread::sleep(STATE_POLL_INTERVAL);
    }
}
