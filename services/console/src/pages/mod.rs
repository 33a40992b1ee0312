//! One module for each page, with its actions.

pub mod dead_letter;
pub mod dead_letters;
pub mod events;
pub mod insights;
pub mod order;
pub mod orders;
pub mod overview;
pub mod shop;
