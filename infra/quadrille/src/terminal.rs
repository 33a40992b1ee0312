//! Tables and progress indicators, in one style for all commands.

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

/// Formats a table without borders. The columns from index `first_numeric_column` on are right-aligned.
pub fn format_table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    first_numeric_column: usize,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
        if column.index >= first_numeric_column {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A progress indicator on standard error, which is cleared when it is dropped.
///
/// If standard error is not a terminal, it prints the message as a line instead, at most once per `log_interval`.
pub struct Progress {
    bar: ProgressBar,
    log_interval: Duration,
    logged_at: Instant,
}

impl Progress {
    /// Creates a spinner, for work of unknown length.
    pub fn new_spinner(log_interval: Duration) -> Self {
        Self::new(ProgressBar::new_spinner(), log_interval)
    }

    /// Creates a bar that is full at position `length`.
    pub fn new_bar(length: u64, log_interval: Duration) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {msg}").expect("the template is valid");
        Self::new(ProgressBar::new(length).with_style(style), log_interval)
    }

    fn new(bar: ProgressBar, log_interval: Duration) -> Self {
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            log_interval,
            logged_at: Instant::now(),
        }
    }

    pub fn set_position(&self, position: u64) {
        self.bar.set_position(position);
    }

    pub fn set_message(&mut self, message: String) {
        if self.bar.is_hidden() && self.logged_at.elapsed() >= self.log_interval {
            self.logged_at = Instant::now();
            eprintln!("{message}");
        }
        self.bar.set_message(message);
        self.bar.tick();
    }
}
