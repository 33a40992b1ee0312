//! Formats events for a terminal.

use chassis::Message;

const MAX_BODY_CHARS: usize = 600;

/// Formats `message` as one line. Control characters become spaces, so that a payload cannot send escape sequences.
pub fn format_event(message: &Message) -> String {
    let time = message.time.strftime("%H:%M:%S%.3f");
    let body = String::from_utf8_lossy(chassis::json::strip_prefix(&message.value));
    let mut text: String = body
        .chars()
        .take(MAX_BODY_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if body.chars().nth(MAX_BODY_CHARS).is_some() {
        text += " ...";
    }
    format!("{time}  {:<19} {text}", message.topic)
}
