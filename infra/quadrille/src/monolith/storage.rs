//! Opens the monolith's data directory, and rejects one that is in use or inconsistent.

use crate::topology::{self, MonolithInfo};
use anyhow::{Context, bail, ensure};
use chassis::{
    store::SqliteStore,
    transport::{Bus, OffsetReader},
};
use nix::sys::stat::{Mode, umask};
use std::fs::{self, File, TryLockError};

/// Creates and locks the data directory. The lock lasts until the returned file is closed.
pub fn lock_directory(info: &MonolithInfo) -> anyhow::Result<File> {
    // The files contain personal data.
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    let directory = info.data.display();
    let lock = fs::create_dir_all(info.email_directory())
        .and_then(|()| File::create(info.data.join("lock")))
        .with_context(|| format!("cannot write to {directory}"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another monolith is using {directory}: stop it, or pass a different --data")
        }
        Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {directory}")),
    }
}

/// Creates or migrates the SQLite files of `services`, and returns the bus that connects them.
pub fn open_files(info: &MonolithInfo, services: &[&str]) -> anyhow::Result<Bus> {
    for service in services {
        SqliteStore::open(&Bus::get_path(&info.data, service))?;
    }
    let bus = info.open_bus()?;
    for service in services.iter().copied().filter_map(topology::find_service) {
        let topics = Vec::from_iter(
            service
                .list_consumed_topics()
                .iter()
                .map(|topic| topic.name),
        );
        let offsets = bus.fetch_group_offsets(service.name, &topics)?;
        for (partition, offset) in &offsets.committed {
            // New events would get offsets that the consumer has already passed, so it would skip them.
            let end_offset = offsets.ends[partition];
            ensure!(
                *offset <= end_offset,
                "{} has consumed {} up to offset {offset}, but it ends at {end_offset}: \
                 restore all the files together",
                service.name,
                partition.0
            );
        }
    }
    Ok(bus)
}
