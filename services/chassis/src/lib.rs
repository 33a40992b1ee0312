//! A library for event-driven services on Kafka and PostgreSQL that lose nothing and repeat no effect.
//!
//! A service brings its [`Rules`]: a pure function from a state and an input to a [`Decision`]. The chassis
//! provides the rest: the idempotent consumer, the transactional outbox, timers, retried external calls, a
//! dead letter queue for each key, an HTTP server, metrics and traces.
//!
//! ```
//! use chassis::{Decision, Facts, Halt, NoCall, Rules, Service, event, testing::Model};
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Serialize, Deserialize, JsonSchema)]
//! struct UserRegistered {
//!     user_id: String,
//! }
//! event!(UserRegistered, "user-registered", History, key = user_id);
//!
//! #[derive(Serialize, Deserialize, JsonSchema)]
//! struct BonusGranted {
//!     user_id: String,
//! }
//! event!(BonusGranted, "bonus-granted", History, key = user_id);
//!
//! #[derive(Clone, Debug, Default, Serialize, Deserialize)]
//! enum Bonus {
//!     #[default]
//!     Unclaimed,
//!     Granted,
//! }
//!
//! impl Rules for Bonus {
//!     type Input = UserRegistered;
//!     type Call = NoCall;
//!
//!     fn react(&self, event: &UserRegistered, _: &Facts) -> Result<Decision<Self>, Halt> {
//!         let user_id = event.user_id.clone();
//!         Ok(match self {
//!             Self::Unclaimed => Decision::to(Self::Granted).announce(BonusGranted { user_id }),
//!             // Delivery is at least once, and the state recognizes the duplicate.
//!             Self::Granted => Decision::stay(),
//!         })
//!     }
//! }
//!
//! let service = Service::<Bonus>::new("bonus", 8000)
//!     .reacts_to(|event: UserRegistered| event)
//!     .announces::<BonusGranted>();
//!
//! // A program would call `chassis::main(service)`. A test runs the same engine in memory.
//! let mut model = Model::new(service);
//! let registered = UserRegistered { user_id: "u1".into() };
//! assert_eq!(model.given(&registered).topics(), ["bonus-granted"]);
//! assert!(model.given(&registered).is_silent());
//! ```
//!
//! | To | See |
//! |---|---|
//! | Subscribe and publish | [`Service::reacts_to`], [`Subscription`], [`Decision::announce`] |
//! | Take an HTTP command, or serve a query | [`Service::serves`], [`Handle`], [`http`], [`store::StoreReader`] |
//! | Do something later | [`Rules::timers`] |
//! | Call an external system | [`Decision::call`], [`CallExecutor`] |
//! | Read another service's data | [`Replica`] |
//! | Change a row from many keys | [`SharedRow`] |
//! | Read settings, or add a metric | [`Service::config`], [`Counter`] |
//! | Test | [`testing::Model`] |
//!
//! The Cargo feature `sqlite` adds a [`Backend`] that runs several services in one process, with no servers.

#![deny(missing_docs)]

mod calls;
mod clock;
mod config;
mod crash;
mod descriptor;
mod engine;
mod handle;
pub mod http;
mod key;
pub mod observability;
mod outbox;
mod process;
mod retry;
mod rules;
mod runtime;
mod service;
pub mod store;
pub mod testing;
pub mod tls;
pub mod transport;
mod wiring;

pub use calls::{CallContext, CallError, CallExecutor, CallPolicy};
pub use chassis_core::*;
pub use config::{Config, Credentials, Settings};
pub use descriptor::{ReplicaUpdate, ServiceDescriptor, StorageKind};
pub use handle::{Applied, Handle};
pub use process::{raise_open_file_limit, run_process};
pub use rules::{
    Call, Counter, Decision, Facts, Halt, Labels, NoCall, Replica, ReplicaRow, Rules, SharedRow,
    SharedWrite, Timer, Versioned,
};
pub use runtime::{Backend, list_config_schemas};
pub use service::{Service, ServiceFuture, main};
pub use wiring::{Projection, StartPosition, Subscription};
