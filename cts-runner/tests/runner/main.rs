//! Tests of the `cts-runner` command, as a user runs it.

#![cfg(unix)]

mod amber;
mod deqp;
mod machine;
mod parsers;
mod shards;
mod support;
mod version_1;
