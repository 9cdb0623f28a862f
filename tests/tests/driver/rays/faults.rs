//! Damaged and freed structures and tables, and what check mode says of invalid rays.

use super::pipelines::{GENERATION, IGNORING, MISSING};
use super::*;

fn is_lost<T>(outcome: &anyhow::Result<T>) -> bool {
    outcome
        .as_ref()
        .is_err_and(|error| error.downcast_ref() == Some(&vk::Result::ERROR_DEVICE_LOST))
}

/// Overwrites some words with random ones, with small ones, or with others of the buffer.
fn damage(random: &mut Rng, buffer: &Buffer, used_words: usize) {
    let mut words = buffer.read::<u32>();
    let used = words.len().min(used_words);
    for _ in 0..random.usize(1..=used / 4) {
        words[random.usize(..used)] =
            [random.u32(..), random.u32(..1 << 14), u32::MAX, words[random.usize(..used)]]
                [random.usize(..4)];
    }
    buffer.write(0, &words);
}

#[test]
fn damage_gives_misses_or_a_lost_device() {
    let settings = widths_and_threads().map(|settings| settings.variable("CRANEPIPE_TIMEOUT", 2));
    in_children(&settings, || {
        let mut gpu = gpu_without_validation();
        let mut survivals = 0;
        for seed in 0..60 {
            let random = &mut Rng::with_seed(seed);
            let geometry = geometry(&gpu, &random_triangles(random, 100));
            let flags = vk::BuildAccelerationStructureFlagsKHR::ALLOW_UPDATE;
            let mesh = gpu.unbuilt_structure(&[geometry], flags).unwrap();
            gpu.run(|commands| commands.build(&mesh)).unwrap();
            let scene = gpu.scene(&[Instance::of(&mesh); 6]).unwrap();
            let rig = Rig::new(&gpu, &scene, &random_rays(random, 128));
            let pipeline = rig.pipeline(&[&[GENERATION], &[MISSING], &[IGNORING]]);
            let victims = [mesh.buffer(), scene.buffer(), &pipeline.tables[1], &pipeline.tables[2]];
            damage(random, victims[seed as usize % victims.len()], 2000);
            let outcome = (rig.query(CLOSEST_HIT).and_then(|_| rig.launch(&pipeline)))
                .and_then(|_| gpu.run(|commands| commands.update(&mesh)))
                .and_then(|()| rig.query(EVERY_CANDIDATE));
            drop(rig);
            if is_lost(&outcome) {
                gpu = gpu_without_validation();
            } else {
                outcome.unwrap();
                survivals += 1;
            }
        }
        assert!(survivals > 40, "{survivals}");
        Vec::new()
    });
}

#[test]
fn rays_miss_an_instance_whose_structure_was_freed() {
    let gpu = gpu_without_validation();
    let [freed, kept] = [0.0, 1.0].map(|x| mesh(&gpu, &vec![triangle_at(x); 3000]));
    let scene = gpu.scene(&[Instance::of(&freed), Instance::of(&kept)]).unwrap();
    let rig = Rig::new(&gpu, &scene, &[Ray::onto(0.0, 0.0), Ray::onto(1.0, 0.0)]);
    let instances =
        || Vec::from_iter(rig.query(CLOSEST_HIT).unwrap().iter().map(|result| result[0]));
    assert_eq!(instances(), [0, 1]);
    drop(freed);
    assert_eq!(instances(), [MISS, 1]);
}

#[test]
fn a_table_without_a_ray_generation_shader_loses_the_device_with_a_message() {
    let stderr = in_child(Settings::default(), || {
        let gpu = gpu_without_validation();
        let rig = Rig::new(&gpu, &gpu.scene(&[]).unwrap(), &[Ray::onto(0.0, 0.0)]);
        let pipeline = rig.pipeline(&[&[GENERATION]]);
        pipeline.tables[0].write(0, &[0u32; 8]);
        assert!(is_lost(&rig.launch(&pipeline)));
    });
    assert!(stderr.contains("names no ray generation shader"), "{stderr}");
}

fn checked_reports(body: impl FnOnce()) -> Vec<String> {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_CHECK", 1), body);
    stderr
        .lines()
        .filter_map(|line| line.strip_prefix("cranepipe: check: "))
        .map(String::from)
        .collect()
}

#[track_caller]
fn assert_reports(reports: &[String], phrases: &[&str]) {
    assert_eq!(reports.len(), phrases.len(), "{reports:#?}");
    for phrase in phrases {
        assert!(
            reports.iter().any(|report| report.contains(phrase)),
            "no {phrase:?} in {reports:#?}"
        );
    }
}

#[test]
fn check_mode_reports_invalid_rays_and_stray_indices_at_their_lines() {
    let reports = checked_reports(|| {
        let gpu = gpu_without_validation();
        let mesh = mesh(&gpu, &[triangle_at(0.0)]);
        let mut rays = [0.0, 9.0, 9.0].map(|x| Ray::onto(x, 0.0));
        rays[1].direction[0] = f32::NAN;
        rays[2].near = 2000.0;
        let rig = Rig::new(&gpu, &gpu.scene(&[Instance::of(&mesh)]).unwrap(), &rays);
        let generation = "layout(location = 0) rayPayloadEXT uvec4 payload;
            void main() { payload = uvec4(0);
                traceRayEXT(scene, 0, 1, 0, 0, 0, RAY(0), 0);
                traceRayEXT(scene, 0, 1, 0, 0, 0, RAY(1), 0);
                traceRayEXT(scene, 0, 1, 0, 0, 0, RAY(2), 0);
                traceRayEXT(scene, gl_RayFlagsOpaqueEXT | gl_RayFlagsNoOpaqueEXT, 1, 0, 0, 0, RAY(0), 0);
                traceRayEXT(scene, 0, 1, 5, 0, 0, RAY(0), 0);
                traceRayEXT(scene, 0, 1, 1, 0, 0, RAY(0), 0);
            }";
        let pipeline = rig.pipeline(&[
            &[(Stage::RAYGEN_KHR, generation)],
            &[MISSING],
            &[IGNORING],
            &[IGNORING],
        ]);
        pipeline.tables[2].write(RECORD_BYTES, &[7u32]);
        rig.launch(&pipeline).unwrap();
    });
    let phrases = [
        "rays.glsl:4: ray whose direction (NaN, 0, -1) is not finite",
        "rays.glsl:5: ray from 2000 to 1000",
        "rays.glsl:6: ray with the flags 0x3",
        "rays.glsl:7: index 5 into the table of hit shaders",
        "rays.glsl:8: record 1 of the table of hit shaders",
    ];
    assert_reports(&reports, &phrases);
}

#[test]
fn check_mode_reports_a_query_that_no_barrier_parts_from_the_build_and_nothing_else() {
    let reports = checked_reports(|| {
        let gpu = gpu_without_validation();
        let random = &mut Rng::with_seed(10);
        let mesh = mesh(&gpu, &random_triangles(random, 200));
        let scene = gpu.scene(&[Instance::of(&mesh); 2]).unwrap();
        let rig = Rig::new(&gpu, &scene, &random_rays(random, 64));
        rig.query(EVERY_CANDIDATE).unwrap();
        rig.launch(&rig.pipeline(&[&[GENERATION], &[MISSING], &[IGNORING]])).unwrap();

        let pipeline = gpu.compute_pipeline(&shader(COMPUTE, CLOSEST_HIT), &[&rig.set]).unwrap();
        let hasty = |commands: &mut Commands| {
            commands.without_barriers(|commands| commands.build(&scene));
            commands.bind(&pipeline, &[&rig.set]);
            commands.dispatch([1; 3]);
        };
        gpu.run(hasty).unwrap();
    });
    assert_reports(&reports, &["vkCmdBuildAccelerationStructuresKHR"]);
}
