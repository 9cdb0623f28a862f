//! The cranepipe command.

#![deny(unsafe_code)]
