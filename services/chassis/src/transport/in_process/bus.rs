//! The logs of all services in the process.

use crate::{
    descriptor::ServiceDescriptor,
    store::{SqliteLog, SqliteStore},
    transport::offsets::{GroupOffsets, OffsetReader, Offsets, Partition},
};
use anyhow::Context;
use chassis_core::Message;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};
use tokio::sync::watch;

/// The in-process transport. A partition is one service's share of a topic, numbered with that service's port.
pub struct Bus {
    directory: PathBuf,
    members: Vec<Member>,
    /// For each topic, changes whenever it may have grown.
    pub(super) notifiers: HashMap<&'static str, watch::Sender<()>>,
}

struct Member {
    descriptor: ServiceDescriptor,
    /// On a connection of its own, so that reading never waits for a commit.
    log: SqliteLog,
}

impl Bus {
    /// The SQLite file of `service`. [`SqliteStore::open`] creates it.
    pub fn get_path(directory: &Path, service: &str) -> PathBuf {
        directory.join(service).with_extension("sqlite")
    }

    /// Connects those `services` that have a file in `directory`. Another process may do so too, to read.
    ///
    /// # Errors
    ///
    /// If a file cannot be opened.
    pub fn open(directory: &Path, services: &[ServiceDescriptor]) -> anyhow::Result<Self> {
        let mut members = Vec::new();
        let mut notifiers = HashMap::new();
        for descriptor in services {
            for topic in descriptor.list_produced_topics() {
                notifiers.insert(topic.name, watch::Sender::new(()));
            }
            let path = Self::get_path(directory, descriptor.name);
            if path.exists() {
                let log = SqliteStore::open(&path)?.get_log();
                members.push(Member {
                    descriptor: descriptor.clone(),
                    log,
                });
            }
        }
        Ok(Self {
            directory: directory.into(),
            members,
            notifiers,
        })
    }

    /// Opens the store of `service`, or returns `None` if it has no file.
    pub fn open_store(&self, service: &str) -> anyhow::Result<Option<SqliteStore>> {
        let member = self.find_member(service);
        member
            .map(|_| SqliteStore::open(&Self::get_path(&self.directory, service)))
            .transpose()
    }

    /// The next page of `partition` after `position`, and the position after that page. It is empty at the end.
    pub fn read_page(
        &self,
        (topic, port): &Partition,
        position: i64,
    ) -> anyhow::Result<(Vec<Message>, i64)> {
        let publisher = self
            .members
            .iter()
            .find(|member| i32::from(member.descriptor.port) == *port);
        let publisher = publisher.with_context(|| format!("{topic} has no partition {port}"))?;
        Ok(publisher.log.read_page(topic, position)?)
    }

    /// How many events are on topics to which no service subscribes. They are kept.
    pub fn count_unconsumed_events(&self) -> anyhow::Result<i64> {
        let mut topics: Vec<&str> = self.notifiers.keys().copied().collect();
        for member in &self.members {
            let consumed = member.descriptor.list_consumed_topics();
            topics.retain(|name| consumed.iter().all(|topic| topic.name != *name));
        }
        Ok(self.fetch_end_offsets(&topics)?.values().sum())
    }

    fn find_member(&self, service: &str) -> Option<&Member> {
        self.members
            .iter()
            .find(|member| member.descriptor.name == service)
    }
}

impl OffsetReader for Bus {
    fn fetch_end_offsets(&self, topics: &[&str]) -> anyhow::Result<Offsets> {
        let mut ends = Offsets::new();
        for Member { descriptor, log } in &self.members {
            for topic in descriptor.list_produced_topics() {
                if topics.contains(&topic.name) {
                    ends.insert(
                        (topic.name.into(), descriptor.port.into()),
                        log.get_end_position(topic.name)?,
                    );
                }
            }
        }
        Ok(ends)
    }

    fn fetch_group_offsets(&self, group: &str, topics: &[&str]) -> anyhow::Result<GroupOffsets> {
        let Some(member) = self.find_member(group) else {
            return Ok(GroupOffsets::default());
        };
        // In this order, no committed offset is beyond its end.
        let stored = member.log.get_offsets()?;
        let ends = self.fetch_end_offsets(topics)?;
        let committed = ends.keys().map(|partition| {
            (
                partition.clone(),
                stored.get(partition).copied().unwrap_or(0),
            )
        });
        Ok(GroupOffsets {
            committed: committed.collect(),
            ends,
        })
    }
}
