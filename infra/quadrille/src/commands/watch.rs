//! `quadrille watch`.

use super::context::Context;
use crate::log::{Reader, StartPosition, format_event};
use chassis::Message;
use std::time::Duration;
use uuid::Uuid;

/// Events that arrive with smaller gaps are sorted and printed together.
const BATCH_GAP: Duration = Duration::from_millis(30);
const MAX_BATCH_SIZE: usize = 5000;

pub fn run(context: &Context, order_id: Option<Uuid>) -> anyhow::Result<()> {
    let order_id = order_id.map(|id| id.to_string());
    let position = match order_id {
        Some(_) => StartPosition::Start,
        None => StartPosition::Now,
    };
    let mut reader = Reader::open_all_topics(context.addresses(), position)?;
    eprintln!("Watching; press Ctrl-C to stop.");
    if let Some(id) = &order_id {
        let mut history = Vec::new();
        reader.read_history(|message| {
            if belongs_to_order(&message, id) {
                history.push(message);
            }
        })?;
        print_events(history);
    }
    loop {
        print_events(poll_events(&mut reader, order_id.as_deref()));
    }
}

/// Returns the next batch of events: those of `order_id`, or all.
pub fn poll_events(reader: &mut Reader, order_id: Option<&str>) -> Vec<Message> {
    reader
        .poll_messages(BATCH_GAP)
        .take(MAX_BATCH_SIZE)
        .filter(|message| order_id.is_none_or(|id| belongs_to_order(message, id)))
        .collect()
}

/// Prints `events` by time, because there is no order across topics.
pub fn print_events(mut events: Vec<Message>) {
    events.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
    for event in &events {
        println!("{}", format_event(event));
    }
}

fn belongs_to_order(message: &Message, id: &str) -> bool {
    message.key == id
        || message.metadata.correlation_id == id
        || (message.key.is_empty() && String::from_utf8_lossy(&message.value).contains(id))
}
