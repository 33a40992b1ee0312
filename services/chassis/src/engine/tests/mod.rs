//! The engine's behaviour, on the memory store and a virtual clock.

mod batches;
mod blocking;
mod calls;
mod fixture;
mod timers;
