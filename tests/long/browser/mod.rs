//! Tests of the console in headless Chromium.

pub mod dead_letters;
mod driver;
pub mod orders;
pub mod pages;
pub mod shop;
