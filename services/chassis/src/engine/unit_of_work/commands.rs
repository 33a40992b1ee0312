//! A command takes effect once for each idempotency key. It runs even if its key has blocked messages.

use super::{
    context::{Entry, UnitOfWork},
    decisions::{Failure, Source},
};
use crate::{
    engine::{
        effects::Reply,
        input::{Command, IdempotencyKey},
    },
    rules::Halt,
    store::IdempotencyRecord,
};

impl UnitOfWork<'_> {
    pub(super) fn apply_command(&mut self, entry: &mut Entry, command: &Command) {
        if let Some(reply) = command
            .idempotency
            .as_ref()
            .and_then(|key| self.find_earlier_reply(key))
        {
            return self.effects.replies.push(reply);
        }
        let source = Source {
            event_time: self.now,
            message_id: "",
            metadata: &command.metadata,
        };
        let had_state = entry.row.state.is_some();
        let result = match self.run_rule(entry, &command.input, &source) {
            Ok(result) => result,
            Err(Failure::Halted(halt)) => return self.effects.replies.push(Reply::Halted(halt)),
            Err(Failure::RowsMissing) => return,
        };
        if let Some(idempotency) = &command.idempotency {
            let record = IdempotencyRecord {
                id: idempotency.id.clone(),
                request_hash: idempotency.request_hash.clone(),
                key: entry.key.clone(),
                result: result.clone(),
            };
            self.changes
                .idempotency_records
                .insert(idempotency.id.clone(), record);
        }
        let reply = Reply::Applied {
            state: self.get_state(entry),
            result,
            is_created: !had_state && entry.row.state.is_some(),
        };
        self.effects.replies.push(reply);
    }

    fn find_earlier_reply(&self, key: &IdempotencyKey) -> Option<Reply> {
        let record = key.list_ids().find_map(|id| {
            let in_this_batch = self.changes.idempotency_records.get(id);
            in_this_batch.or_else(|| self.snapshot.idempotency_records.get(id))
        })?;
        if record.request_hash != key.request_hash {
            let cause = "this key was already used with another body";
            return Some(Reply::Halted(Halt::invalid("Idempotency-Key", cause)));
        }
        Some(Reply::Duplicate {
            key: record.key.clone(),
            result: record.result.clone(),
        })
    }
}
