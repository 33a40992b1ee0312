//! Reads the log from the SQLite files of a running monolith.

use super::source::Source;
use chassis::{
    Message,
    transport::{Bus, Offsets},
};
use std::{collections::VecDeque, time::Duration};

pub struct MonolithSource {
    bus: Bus,
    buffer: VecDeque<Message>,
    /// The offsets before the messages in `buffer`.
    returned_offsets: Offsets,
    /// The offsets after the messages in `buffer`.
    fetched_offsets: Offsets,
}

impl MonolithSource {
    pub fn new(bus: Bus, start_offsets: Offsets) -> Self {
        Self {
            bus,
            buffer: VecDeque::new(),
            returned_offsets: start_offsets.clone(),
            fetched_offsets: start_offsets,
        }
    }

    fn fill_buffer(&mut self) {
        self.returned_offsets = self.fetched_offsets.clone();
        for (partition, offset) in &mut self.fetched_offsets {
            // A failed read leaves `offset` unchanged, so the next poll retries it.
            if let Ok((messages, next_offset)) = self.bus.read_page(partition, *offset) {
                self.buffer.extend(messages);
                *offset = next_offset;
            }
        }
    }
}

impl Source for MonolithSource {
    fn poll_message(&mut self, timeout: Duration) -> Option<Message> {
        if self.buffer.is_empty() {
            self.fill_buffer();
        }
        if self.buffer.is_empty() {
            std::thread::sleep(timeout);
            self.fill_buffer();
        }
        self.buffer.pop_front()
    }

    fn get_positions(&self) -> anyhow::Result<Offsets> {
        Ok(self.returned_offsets.clone())
    }
}
