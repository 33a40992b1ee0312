//! A [`CallExecutor`] with its types erased.

use super::state_type::{AnyInput, parse_call};
use crate::{
    calls::{CallContext, CallError, CallExecutor, CallPolicy},
    config::Settings,
    rules::Rules,
};
use chassis_core::CallOutcome;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use std::sync::Arc;

/// An executor of any type.
pub(crate) trait ExecuteCall: Send + Sync {
    fn execute<'a>(
        &'a self,
        name: &'a str,
        body: &'a RawValue,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<AnyInput, CallError>>;
}

impl<E: CallExecutor> ExecuteCall for E {
    fn execute<'a>(
        &'a self,
        name: &'a str,
        body: &'a RawValue,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<AnyInput, CallError>> {
        Box::pin(async move {
            // An instance of another release may be able to read it, so it is retried.
            let call = parse_call(name, body).map_err(|halt| CallError::Transient(halt.into()))?;
            let input = self.call(call, context).await?;
            Ok(Box::new(input) as AnyInput)
        })
    }
}

/// What is known of an executor before it is built.
pub(crate) struct ExecutorType {
    pub namespace: &'static str,
    pub policy: CallPolicy,
    pub build: fn(&Settings) -> anyhow::Result<Arc<dyn ExecuteCall>>,
    pub convert_outcome: fn(&str, &CallOutcome) -> Result<Option<AnyInput>, String>,
}

impl ExecutorType {
    pub fn of<E: CallExecutor>() -> Self {
        Self {
            namespace: E::Rules::NAMESPACE,
            policy: E::POLICY,
            build: |settings| Ok(Arc::new(E::new(settings.parse()?)?)),
            convert_outcome: |name, outcome| {
                let input = E::convert_outcome(name, outcome)?;
                Ok(input.map(|input| Box::new(input) as AnyInput))
            },
        }
    }
}
