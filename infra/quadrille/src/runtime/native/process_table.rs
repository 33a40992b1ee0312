//! Reads the kernel's process table from `/proc`.
//!
//! The `procfs` crate builds only on Linux. On other systems the table is empty, and the native runtime refuses to start.

use crate::runtime::interface::State;

#[derive(Clone, Copy)]
pub struct ProcessInfo {
    pub pid: i32,
    /// In clock ticks since boot.
    pub start_time: u64,
    pub state: State,
}

#[cfg(target_os = "linux")]
impl From<procfs::process::Stat> for ProcessInfo {
    fn from(stat: procfs::process::Stat) -> Self {
        use procfs::process::ProcState;
        let state = match stat.state() {
            // A zombie's files and ports stay open until its last thread has exited.
            Ok(ProcState::Zombie) if stat.num_threads == 1 => State::Stopped,
            Ok(ProcState::Stopped) => State::Frozen,
            _ => State::Running,
        };
        Self {
            pid: stat.pid,
            start_time: stat.starttime,
            state,
        }
    }
}

#[cfg(target_os = "linux")]
pub fn find_process(pid: i32) -> Option<ProcessInfo> {
    let stat = procfs::process::Process::new(pid).ok()?.stat().ok()?;
    Some(stat.into())
}

#[cfg(target_os = "linux")]
pub fn list_children(parent_pid: i32) -> Vec<ProcessInfo> {
    let Ok(processes) = procfs::process::all_processes() else {
        return Vec::new();
    };
    processes
        .filter_map(|process| process.ok()?.stat().ok())
        .filter(|stat| stat.ppid == parent_pid)
        .map(ProcessInfo::from)
        .collect()
}

#[cfg(not(target_os = "linux"))]
pub fn find_process(_pid: i32) -> Option<ProcessInfo> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn list_children(_parent_pid: i32) -> Vec<ProcessInfo> {
    Vec::new()
}
