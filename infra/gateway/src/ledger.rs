//! An append-only file. No response is sent before its line is on disk, and lines that wait together share one sync.

use chassis::http::Problem;
use contracts::Currency;
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt},
    sync::{Notify, watch},
    task::{JoinHandle, spawn_blocking},
};
use uuid::Uuid;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub order_id: String,
    pub amount: u64,
    pub currency: Currency,
    pub id: String,
    pub(crate) fingerprint: String,
    pub(crate) payment_method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charge_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Charge,
    Refund,
    /// Kept so that a retry gets the same response, and left out of `GET /ledger`.
    Declined,
}

#[derive(Clone)]
pub struct Ledger(Arc<Shared>);

struct Shared {
    path: PathBuf,
    file: File,
    index: Mutex<Index>,
    appended: Notify,
    /// How much of the file is on disk.
    synced: watch::Sender<u64>,
}

#[derive(Default)]
struct Index {
    /// Where each entry's line starts, and its length. A tree grows smoothly, where a table stops to double.
    lines: BTreeMap<Uuid, (u64, u32)>,
    unwritten: Vec<u8>,
    length: u64,
}

impl Index {
    fn add(&mut self, entry: &Entry, length: usize) {
        let line = (self.length, length as u32);
        self.lines.extend(entry.id.parse().map(|id| (id, line)));
        self.lines.extend(
            entry
                .charge_id
                .iter()
                .map(|charge| (derive_refund_id(charge, entry.kind), line)),
        );
        self.length += length as u64;
    }

    fn find(&self, id: &str) -> Option<(u64, u32)> {
        self.lines.get(&id.parse().ok()?).copied()
    }
}

/// A second id for a refund or a declined refund, derived from its charge.
fn derive_refund_id(charge: &str, kind: Kind) -> Uuid {
    Uuid::new_v5(&Uuid::from_u128(kind as u128), charge.as_bytes())
}

impl Ledger {
    /// Also returns the task that writes, which ends only if the disk fails.
    pub fn open(path: PathBuf) -> anyhow::Result<(Self, JoinHandle<io::Error>)> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        let (mut index, mut reader, mut line) =
            (Index::default(), BufReader::new(&file), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            index.add(&serde_json::from_slice(&line)?, line.len());
            line.clear();
        }
        // A crash may have left half a line, for which no response was sent.
        file.set_len(index.length)?;
        file.sync_all()?;
        File::open(std::path::absolute(&path)?.parent().unwrap_or(&path))?.sync_all()?;
        let synced = watch::Sender::new(index.length);
        let ledger = Self(Arc::new(Shared {
            path,
            file,
            index: Mutex::new(index),
            appended: Notify::new(),
            synced,
        }));
        Ok((ledger.clone(), tokio::spawn(ledger.write())))
    }

    async fn write(self) -> io::Error {
        loop {
            self.0.appended.notified().await;
            let ledger = self.clone();
            let write = move || {
                let (lines, length) = {
                    let mut index = ledger.lock_index();
                    (std::mem::take(&mut index.unwritten), index.length)
                };
                if !lines.is_empty() {
                    (&ledger.0.file).write_all(&lines)?;
                    ledger.0.file.sync_data()?;
                }
                Ok(length)
            };
            match spawn_blocking(write)
                .await
                .unwrap_or_else(|panic| Err(io::Error::other(panic)))
            {
                Ok(length) => self.0.synced.send_replace(length),
                Err(error) => return error,
            };
        }
    }

    fn lock_index(&self) -> MutexGuard<'_, Index> {
        self.0.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn contains(&self, id: &str) -> bool {
        self.lock_index().find(id).is_some()
    }

    pub fn has_refund_entry(&self, charge: &str, kind: Kind) -> bool {
        self.lock_index()
            .lines
            .contains_key(&derive_refund_id(charge, kind))
    }

    pub async fn get(&self, id: &str) -> Result<Option<Entry>, Problem> {
        let Some(line) = self.lock_index().find(id) else {
            return Ok(None);
        };
        self.read(line).await.map(Some)
    }

    /// Adds the entry unless its id is taken, and returns the entry with that id.
    pub async fn append_once(&self, entry: Entry) -> Result<Entry, Problem> {
        let (earlier, end) = {
            let index = &mut *self.lock_index();
            let (earlier, start) = (index.find(&entry.id), index.unwritten.len());
            if earlier.is_none() {
                serde_json::to_writer(&mut index.unwritten, &entry).map_err(convert_error)?;
                index.unwritten.push(b'\n');
                index.add(&entry, index.unwritten.len() - start);
                self.0.appended.notify_one();
            }
            (earlier, index.length)
        };
        match earlier {
            Some(line) => self.read(line).await,
            None => self.wait_until_synced(end).await.map(|()| entry),
        }
    }

    async fn wait_until_synced(&self, end: u64) -> Result<(), Problem> {
        self.0
            .synced
            .subscribe()
            .wait_for(|synced| *synced >= end)
            .await
            .map(drop)
            .map_err(convert_error)
    }

    async fn read(&self, (start, length): (u64, u32)) -> Result<Entry, Problem> {
        self.wait_until_synced(start + u64::from(length)).await?;
        let mut line = vec![0; length as usize];
        self.0
            .file
            .read_exact_at(&mut line, start)
            .map_err(convert_error)?;
        serde_json::from_slice(&line).map_err(convert_error)
    }

    pub async fn stream_transfers(
        &self,
    ) -> Result<impl Stream<Item = io::Result<String>> + use<>, Problem> {
        let file = tokio::fs::File::open(&self.0.path)
            .await
            .map_err(convert_error)?;
        let lines =
            tokio::io::BufReader::with_capacity(1 << 20, file.take(*self.0.synced.borrow()))
                .lines();
        let lines = stream::try_unfold(lines, async |mut lines| {
            Ok(lines.next_line().await?.map(|line| (line + "\n", lines)))
        });
        let is_transfer = |line: &io::Result<String>| {
            !line
                .as_ref()
                .is_ok_and(|line| line.starts_with(r#"{"kind":"declined""#))
        };
        Ok(lines
            .chunks(1000)
            .map(move |lines| lines.into_iter().filter(is_transfer).collect()))
    }
}

fn convert_error(error: impl std::fmt::Display) -> Problem {
    Problem::unavailable(format!("the ledger failed: {error}"))
}
