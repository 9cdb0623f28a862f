//! Runs a quick slice of the benchmark on our own driver.

#![cfg(feature = "driver")]

use std::process::{Command, Output};

fn bench(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_cranepipe-bench")).args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn report(arguments: &str) -> String {
    let output = bench(arguments);
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

#[test]
fn every_compute_workload_is_right_and_valid() {
    let printed = report("compare compute --rounds 1 --seconds 0 --validate");
    let workloads = report("list").lines().filter(|line| line.ends_with("compute")).count();
    assert_eq!(printed.matches(" right |").count(), workloads, "{printed}");
}

#[test]
fn the_cooperative_matrix_product_is_right() {
    // The validation layer is older than the extension.
    let printed = report("compare matrices --rounds 1 --seconds 0");
    assert_eq!(printed.matches(" right |").count(), 1, "{printed}");
}

#[test]
fn the_kernels_of_real_programs_are_right_and_repeatable() {
    let printed = report("compare programs --rounds 1 --seconds 0");
    assert_eq!(printed.matches(" right |").count(), 5, "{printed}");
    let printed = report("bits programs --quick");
    assert_eq!(printed.matches(" same |").count(), 6, "{printed}");
}

#[test]
fn pictures_are_the_same_at_each_width_and_thread_count() {
    let printed = report("bits ui shadow draws post --quick");
    assert_eq!(printed.matches(" same |").count(), 4, "{printed}");
}

#[test]
fn each_stage_workload_is_valid_and_repeatable_or_says_what_it_lacks() {
    let printed = report("bits stages --quick --validate");
    for name in ["terrain", "cube-shadow", "feedback", "meshlets", "msaa8"] {
        let row = printed.lines().find(|line| line.starts_with(&format!("| {name} "))).unwrap();
        assert!(row.ends_with(" same |"), "{row}");
    }
}

#[test]
fn an_unknown_workload_is_named() {
    let output = bench("compare saxpie");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no workload `saxpie`"));
}

#[test]
fn a_driver_that_does_not_load_is_a_wrong_result() {
    let output = bench("compare submit --quick --driver Cargo.toml");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("WRONG"));
}
