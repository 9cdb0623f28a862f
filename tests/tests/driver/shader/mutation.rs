//! Seeded corruption of our own modules. `CRANEPIPE_MUTATIONS` sets how many are tried.

use std::time::Duration;

use cranepipe_ir::verify;
use cranepipe_spirv::Module;
use cranepipe_tests::*;
use fastrand::Rng;

use super::control_flow::{EARLY_JOIN, LONG_SWITCH, SWAPPING_LOOP, VARIABLE_POINTER, with_phis};
use super::{module, programs};

fn count(default: u64) -> u64 {
    std::env::var("CRANEPIPE_MUTATIONS").map_or(default, |count| count.parse().unwrap())
}

/// Compute shaders that need only buffer 0.
fn runnable_modules() -> Vec<Shader> {
    let sources =
        [programs::COMPOSITES, programs::MATRICES, programs::ATOMICS, programs::SUBGROUPS];
    let mut shaders = sources.map(|source| glsl(COMPUTE, source)).to_vec();
    shaders.push(with_phis(&shaders[0]));
    let texts = [
        ("", EARLY_JOIN),
        ("", SWAPPING_LOOP),
        LONG_SWITCH,
        VARIABLE_POINTER,
        programs::DOT_PRODUCTS,
    ];
    shaders
        .extend(texts.map(|(declarations, body)| assembly(COMPUTE, &module(declarations, body))));
    shaders
}

fn instruction_starts(words: &[u32]) -> Vec<usize> {
    let next = |&start: &usize| {
        Some(start + (words[start] >> 16).max(1) as usize).filter(|&next| next < words.len())
    };
    std::iter::successors(Some(5), next).collect()
}

/// Most changes keep the framing, so that they reach past the parser.
fn mutate(original: &[u32], seed: u64) -> Vec<u32> {
    let mut rng = Rng::with_seed(seed);
    let mut words = original.to_vec();
    for _ in 0..rng.u32(1..3) {
        let starts = instruction_starts(&words);
        let [start, other] = [(); 2].map(|()| starts[rng.usize(..starts.len())]);
        let end = (start + (words[start] >> 16).max(1) as usize).min(words.len());
        let word = rng.usize((start + 1).min(end - 1)..end);
        match rng.u32(..10) {
            0..=2 => words[word] = rng.u32(..original[3]),
            3 | 4 => words[word] = words[word].wrapping_add_signed(rng.i32(-3..=3)),
            5 => words[word] ^= 1 << rng.u32(..32),
            6 => words[word] = [0, 1, 64, 1 << 31, u32::MAX][rng.usize(..5)],
            7 => words[start] = (words[start] & 0xffff_0000) | rng.u32(..370),
            8 => _ = words.drain(start..end),
            _ => _ = words.splice(other..other, words[start..end].to_vec()),
        }
    }
    words
}

#[test]
fn a_corrupted_module_gives_an_error_or_well_formed_ir() {
    let mut shaders = runnable_modules();
    shaders.extend([
        glsl(COMPUTE, programs::LAYOUTS),
        glsl(VERTEX, programs::INTERFACE_VERTEX),
        glsl(FRAGMENT, programs::INTERFACE_FRAGMENT),
        glsl(FRAGMENT, include_str!("sources/images.frag")),
        with_phis(&super::control_flow::random_program(1).0),
    ]);
    let (total, mut accepted) = (count(15_000), 0);
    for (seed, shader) in (0..total).zip(shaders.iter().cycle()) {
        let words = mutate(&shader.spirv, seed);
        let translate = || {
            let module = Module::parse(&words).ok()?;
            let (stage, name) = module.entry_points().next()?;
            Some(verify(&module.translate(stage, name, &[]).ok()?.function))
        };
        match std::panic::catch_unwind(translate) {
            Ok(None) => {}
            Ok(Some(Ok(()))) => accepted += 1,
            Ok(Some(Err(error))) => panic!("seed {seed} gives ill-formed IR: {error}"),
            Err(_) => panic!("seed {seed} panics"),
        }
    }
    assert!((total / 20..total / 2).contains(&accepted), "{accepted} of {total} were accepted");
}

#[test]
fn a_corrupted_module_that_is_accepted_runs_safely() {
    let total = count(600);
    let settings = Settings::default()
        .variable("CRANEPIPE_TIMEOUT", 1)
        .time_limit(Duration::from_millis(60_000 + 20 * total));
    let messages = in_child(settings, || {
        let shaders = runnable_modules();
        let mut gpu = gpu_without_validation();
        for (seed, shader) in (0..total).zip(shaders.iter().cycle()) {
            eprintln!("seed {seed}");
            let buffer = gpu.buffer_with(&(0..64).collect::<Vec<u32>>()).unwrap();
            let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &buffer)]).unwrap();
            let Ok(pipeline) =
                gpu.compute_pipeline(&Shader::new(COMPUTE, mutate(&shader.spirv, seed)), &[&set])
            else {
                continue;
            };
            let finished = gpu.run(|commands| {
                commands.bind(&pipeline, &[&set]);
                commands.dispatch([1; 3]);
            });
            // An endless loop loses the device.
            if finished.is_err() {
                gpu = gpu_without_validation();
            }
        }
    });
    let lines: Vec<&str> = messages.lines().collect();
    let panic = lines.windows(3).find(|window| window[2].contains("panic"));
    assert_eq!(panic, None);
}
