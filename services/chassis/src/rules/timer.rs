//! Timers are derived from the state, so one can never outlive the state that needs it.

use jiff::Timestamp;

/// An input that is due at a given time. Return it from [`Rules::timers`](crate::Rules::timers).
///
/// Each pair of name and time fires once, also across restarts. To repeat a timer, move its time.
/// It fires only after the service has consumed the events from before that time, or 30 seconds late.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer<I> {
    /// Unique among the timers of one state.
    pub name: &'static str,
    /// When the input is due.
    pub due_at: Timestamp,
    /// What the rules receive.
    pub input: I,
    /// See [`Timer::deadline`].
    pub is_deadline: bool,
}

impl<I> Timer<I> {
    /// A timer that is not backlog before it is due, so it may run for months.
    pub fn new(name: &'static str, due_at: Timestamp, input: I) -> Self {
        Self {
            name,
            due_at,
            input,
            is_deadline: false,
        }
    }

    /// The time limit of unfinished work, named `deadline`. While it runs, the key is *pending*.
    ///
    /// Pending keys count for [`Handle::admit`](crate::Handle::admit), and
    /// [`Handle::wait_until_settled`](crate::Handle::wait_until_settled) waits for the deadline to end.
    pub fn deadline(due_at: Timestamp, input: I) -> Self {
        Self {
            is_deadline: true,
            ..Self::new("deadline", due_at, input)
        }
    }
}
