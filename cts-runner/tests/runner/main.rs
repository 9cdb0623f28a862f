//! Tests of the `cts-runner` command, as a user runs it.

mod amber;
mod deqp;
mod parsers;
mod shards;
mod support;
