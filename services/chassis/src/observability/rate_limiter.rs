//! Bounds how many traces and log lines a process produces under load.

use std::time::{Duration, Instant};

/// Allows a fixed number of events in each second.
pub(crate) struct RateLimiter {
    limit: u32,
    used: u32,
    window_start: Option<Instant>,
}

impl RateLimiter {
    pub const fn new(limit: u32) -> Self {
        Self {
            limit,
            used: 0,
            window_start: None,
        }
    }

    pub fn try_acquire(&mut self) -> bool {
        if self
            .window_start
            .is_none_or(|start| start.elapsed() >= Duration::from_secs(1))
        {
            self.window_start = Some(Instant::now());
            self.used = 0;
        }
        self.used = self.used.saturating_add(1);
        self.used <= self.limit
    }
}
