//! Today's contracts, with the released tutorial's event added as the tutorial adds it.

mod loyalty;

pub use contracts::*;
// By name, because the contracts have their own `PointsAwarded` once someone has followed the tutorial.
pub use loyalty::PointsAwarded;
