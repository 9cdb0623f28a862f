//! Random programs give the same bits however they are run.

use std::ops::Range;

use cranepipe_codegen::{Target, Width, guarded};
use cranepipe_ir::passes;

use crate::execute::{Case, Way, compiled_ways};
use crate::generate::{self, Pruned};

const MOST_REPORTS: usize = 3;

fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("CRANEPIPE_SEEDS") else {
        return quick;
    };
    let range = text
        .trim()
        .split_once("..")
        .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.expect("CRANEPIPE_SEEDS has the form 0..100000")
}

/// Every other program goes through `prepare_shader` first, as a shader does.
fn prepared(seed: u64, mut case: Case) -> Result<Case, String> {
    if seed % 2 == 1 {
        case.function =
            guarded(|| passes::prepare_shader(case.function)).map_err(|error| error.to_string())?;
    }
    Ok(case)
}

/// How this way of running the program goes wrong, if it does.
fn fault(seed: u64, case: &Case, way: Way) -> Option<String> {
    let expected =
        case.run(Way::Plain).unwrap_or_else(|error| panic!("seed {seed} is invalid: {error}"));
    let found = match prepared(seed, case.clone()).and_then(|case| case.run(way)) {
        Ok(found) if found == expected => return None,
        Ok(found) => found,
        Err(error) => return Some(error),
    };
    let byte = found.iter().zip(&expected).position(|(found, expected)| found != expected)?;
    let at = byte - byte % size_of::<u32>();
    let word = |bytes: &[u8]| u32::from_le_bytes(bytes[at..].as_chunks().0[0]);
    Some(format!("the word at {at:#x} is {:#x}, not {:#x}", word(&found), word(&expected)))
}

/// Mostly one register of lanes, which is the quickest to compile.
fn program(seed: u64, way: Way, pruned: &Pruned) -> (Case, Vec<u64>) {
    let choice = seed as usize / 2;
    let lanes = match way {
        Way::Compiled(width) => {
            width.lanes() * [1, 1, 2, 1, 1, 2, 1, 4, 1, 1, 2, 1, 1, 1, 16, 8][choice % 16]
        }
        _ => 4 << (choice % 5),
    };
    generate::program(seed, lanes.min(Target::MAX_LANES), pruned)
}

/// Leaves out every part of the program that the fault does not need.
fn shrink(seed: u64, way: Way) -> String {
    let mut pruned = Pruned::default();
    let mut tried = Pruned::default();
    while let Some(&part) = program(seed, way, &pruned).1.iter().find(|part| !tried.contains(part))
    {
        tried.insert(part);
        pruned.insert(part);
        if fault(seed, &program(seed, way, &pruned).0, way).is_none() {
            pruned.remove(&part);
        }
    }
    let case = program(seed, way, &pruned).0;
    let how = fault(seed, &case, way).expect("the fault repeats");
    let optimised = prepared(seed, case.clone()).and_then(|case| case.optimised(&case.function));
    let optimised = optimised.map(|function| function.to_string()).unwrap_or_default();
    let routine = case.routine.as_ref().and_then(|routine| case.optimised(routine).ok());
    let routine = routine.map(|routine| routine.to_string()).unwrap_or_default();
    // Beyond the passes, the optimised form is all that matters.
    let original = if way == Way::Optimised { case.function.to_string() } else { String::new() };
    format!("seed {seed}, {} lanes, {way:?}: {how}\n{original}{optimised}{routine}", case.lanes)
}

fn check(seeds: Range<u64>, ways: &[Way]) {
    let runs = seeds.flat_map(|seed| ways.iter().map(move |&way| (seed, way)));
    let fails =
        |&(seed, way): &_| fault(seed, &program(seed, way, &Pruned::default()).0, way).is_some();
    let reports: Vec<String> =
        runs.filter(fails).take(MOST_REPORTS).map(|(seed, way)| shrink(seed, way)).collect();
    assert!(reports.is_empty(), "{}", reports.join("\n"));
}

#[test]
fn the_passes_keep_the_results_of_random_programs() {
    check(seeds(0..2000), &[Way::Optimised]);
}

#[test]
fn every_width_gives_the_interpreters_results_for_random_programs() {
    check(seeds(0..400), &compiled_ways(Target::MAX_LANES).collect::<Vec<_>>());
}

/// Generating code needs nothing of the CPU, so this much is tested even where it cannot run.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the passes leave other operations there")]
fn the_longest_batches_compile_for_avx_512() {
    for seed in seeds(0..100) {
        let (case, _) = generate::program(seed, Target::MAX_LANES, &Pruned::default());
        let target = Target { width: Width::Bits512, lanes: case.lanes };
        let lowered = cranepipe_simd::lower(&case.optimised(&case.function).unwrap(), target);
        let code = cranepipe_wide::generate(
            &lowered.function,
            target.width,
            lowered.scratch_bytes,
            cranepipe_wide::Effort::Quick,
        );
        assert!(code.is_ok(), "seed {seed}: {:?}", code.err());
    }
}
