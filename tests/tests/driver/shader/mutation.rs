//! Seeded corruption of our own modules. `CRANEPIPE_MUTATIONS` sets the range of seeds.

use std::ops::Range;
use std::time::Duration;

use cranepipe_ir::verify;
use cranepipe_spirv::Module;
use cranepipe_tests::*;
use fastrand::Rng;

use super::control_flow::{EARLY_JOIN, LONG_SWITCH, SWAPPING_LOOP, VARIABLE_POINTER, with_phis};
use super::{module, programs};

const IMAGES: &str = include_str!("sources/images.frag");

fn seeds(default: u64) -> Range<u64> {
    std::env::var("CRANEPIPE_MUTATIONS").map_or(0..default, |range| {
        let (start, end) = range.split_once("..").expect("a range, such as 0..1000");
        start.parse().unwrap()..end.parse().unwrap()
    })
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

const HEADER_WORDS: usize = 5;
/// The header's word that holds the bound on ids.
const ID_BOUND: usize = 3;
/// The opcodes of SPIR-V's core, without extensions, end near here.
const CORE_OPCODES: u32 = 370;

fn instruction_starts(words: &[u32]) -> Vec<usize> {
    let next = |&start: &usize| {
        Some(start + (words[start] >> 16).max(1) as usize).filter(|&next| next < words.len())
    };
    std::iter::successors(Some(HEADER_WORDS), next).collect()
}

/// Most changes keep the framing, so that they reach past the parser.
fn mutate(original: &[u32], seed: u64) -> Vec<u32> {
    let mut rng = Rng::with_seed(seed);
    let mut words = original.to_vec();
    for _ in 0..rng.u32(1..3) {
        let starts = instruction_starts(&words);
        let start = starts[rng.usize(..starts.len())];
        let other = starts[rng.usize(..starts.len())];
        let end = (start + (words[start] >> 16).max(1) as usize).min(words.len());
        let word = rng.usize((start + 1).min(end - 1)..end);
        match rng.u32(..10) {
            0..=2 => words[word] = rng.u32(..original[ID_BOUND]),
            3 | 4 => words[word] = words[word].wrapping_add_signed(rng.i32(-3..=3)),
            5 => words[word] ^= 1 << rng.u32(..32),
            6 => words[word] = [0, 1, 64, 1 << 31, u32::MAX][rng.usize(..5)],
            7 => words[start] = (words[start] & 0xffff_0000) | rng.u32(..CORE_OPCODES),
            8 => drop(words.drain(start..end)),
            _ => drop(words.splice(other..other, words[start..end].to_vec())),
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
        super::large_values::every_case(),
        with_phis(&super::large_values::every_case()),
        glsl(FRAGMENT, IMAGES),
        with_phis(&super::control_flow::random_program(1).0),
    ]);
    let mut total = 0;
    let mut accepted = 0;
    for seed in seeds(15_000) {
        total += 1;
        let words = mutate(&shaders[seed as usize % shaders.len()].spirv, seed);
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

/// Tries each seed in a child. `attempt` gives false if the device was lost, as by an endless loop.
fn survive(default: u64, attempt: impl Fn(&TestGpu, u64) -> bool) {
    let seeds = seeds(default);
    let time_limit = Duration::from_millis(60_000 + 100 * (seeds.end - seeds.start));
    let settings = Settings::default().variable("CRANEPIPE_TIMEOUT", 1).time_limit(time_limit);
    let messages = in_child(settings, || {
        let mut gpu = gpu_without_validation();
        for seed in seeds {
            eprintln!("seed {seed}");
            if !attempt(&gpu, seed) {
                gpu = gpu_without_validation();
            }
        }
    });
    let panics: Vec<&str> = messages
        .split("seed ")
        .filter(|said| said.contains("panic") || said.contains("internal error"))
        .collect();
    assert!(panics.is_empty(), "seed {}", panics.join("seed "));
}

#[test]
fn a_corrupted_compute_shader_that_is_accepted_runs_safely() {
    let shaders = runnable_modules();
    survive(600, |gpu, seed| {
        let shader =
            Shader::new(COMPUTE, mutate(&shaders[seed as usize % shaders.len()].spirv, seed));
        let buffer = gpu.buffer_with(&(0..64).collect::<Vec<u32>>()).unwrap();
        let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &buffer)]).unwrap();
        gpu.compute_pipeline(&shader, &[&set]).map_or(true, |pipeline| {
            let dispatch = |commands: &mut Commands| {
                commands.bind(&pipeline, &[&set]);
                commands.dispatch([1; 3]);
            };
            gpu.run(dispatch).is_ok()
        })
    });
}

/// One plain texture stands at several bindings, whatever kind of image the shader expects there.
#[test]
fn a_corrupted_graphics_shader_that_is_accepted_runs_safely() {
    let vertex = glsl(VERTEX, programs::INTERFACE_VERTEX);
    let fragments = [programs::INTERFACE_FRAGMENT, IMAGES].map(|source| glsl(FRAGMENT, source));
    survive(300, |gpu, seed| {
        let mut shaders = [vertex.clone(), fragments[usize::from(seed % 3 == 2)].clone()];
        let victim = &mut shaders[usize::from(seed % 3 > 0)];
        victim.spirv = mutate(&victim.spirv, seed);

        let view =
            |format| gpu.image(&ImageDescription::new(format, 4, 4)).unwrap().view().unwrap();
        let [target, texture, counts] =
            [vk::Format::R8G8B8A8_UNORM, vk::Format::R8G8B8A8_UNORM, vk::Format::R32_UINT]
                .map(view);
        let sampler =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let mut bindings =
            [0, 1, 2, 4, 5].map(|number| Binding::texture(number, &texture, &sampler)).to_vec();
        bindings.push(Binding::storage_image(3, &counts));
        let set = gpu.descriptor_set(&bindings).unwrap();
        let pass = gpu.pass(&[Attachment::clear(&target, [0.0; 4])], None).unwrap();
        gpu.graphics_pipeline(&pass, &shaders, &[&set], &GraphicsState::new(&pass)).map_or(
            true,
            |pipeline| {
                let draw = |commands: &mut Commands| {
                    commands.bind(&pipeline, &[&set]);
                    commands.draw(0..3, 0..1);
                };
                gpu.run(|commands| commands.render(&pass, draw)).is_ok()
            },
        )
    });
}
