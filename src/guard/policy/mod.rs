//! The built-in classes.

mod reading;

pub use reading::*;
