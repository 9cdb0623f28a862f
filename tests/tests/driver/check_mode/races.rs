//! Races on buffers and images between the invocations of one dispatch.

use super::*;

#[test]
fn a_read_of_another_workgroups_result_is_a_race() {
    let text = "void main() {
        if (i < 64) data.v[i] = 1000;
        barrier();
        if (i >= 64) data.v[i] = data.v[i - 64]; // FAULT
    }";
    let phrases = [
        "this read at byte 0 of `data`",
        "local invocation 0 of workgroup 0",
        "(64, 0, 0); 64 times",
        "[race]",
    ];
    assert_finds(text, &phrases);
}

#[test]
fn a_sum_without_atomics_is_a_race() {
    let text = "void main() {
        if (l == 0) data.v[127] += i + 1; // FAULT
    }";
    let stderr = in_child(checked(), || run_compute(text));
    let reports = reports(&stderr);
    assert!(reports.iter().all(|it| it.starts_with("planted.glsl:2: race")), "{stderr}");
    assert_eq!(reports.len(), 2, "the read and the write:\n{stderr}");
}

#[test]
fn lanes_that_store_different_values_in_one_word_of_a_buffer_race() {
    let text = "void main() {
        data.v[i / 2] = i; // FAULT
    }";
    assert_finds(text, &["this write at byte 0 of `data`", "another invocation"]);
}

#[test]
fn a_race_is_reported_alike_at_any_thread_count() {
    let text = "void main() { for (uint k = 0; k < 9; k++) data.v[(i * 7 + k) % 128] += k; }";
    let outcomes = in_children(&[1, 2, 7].map(|threads| checked().threads(threads)), || {
        run_compute(text);
        Vec::new()
    });
    assert!(!reports(&outcomes[0].stderr).is_empty());
    assert!(outcomes.iter().all(|outcome| outcome.stderr == outcomes[0].stderr));
}

#[test]
fn a_filter_that_works_in_place_races_on_its_image() {
    let text = "layout(local_size_x = 8, local_size_y = 8) in;
    layout(binding = 0, r8ui) uniform uimage2D picture;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID);
        uvec4 left = imageLoad(picture, max(at - ivec2(8, 0), at % 8));
        imageStore(picture, at, left + 1); // FAULT
    }";
    let settings: Vec<_> = widths().map(|width| checked().width(width)).collect();
    let outcomes = in_children(&settings, || {
        let gpu = fragile_gpu();
        let description = ImageDescription::new(vk::Format::R8_UINT, 16, 8);
        let view = gpu.image_with(&description, &[0u8; 128]).unwrap().view().unwrap();
        gpu.dispatch(&with_lines(COMPUTE, text), [2, 1, 1], &[Binding::storage_image(0, &view)]);
        Vec::new()
    });
    // A word has one stamp, so of neighbouring bytes only the last read is remembered.
    assert_one_report(text, &outcomes[0].stderr, &["this write at texel (3, 0) of `picture`"]);
    assert!(outcomes.iter().all(|outcome| outcome.stderr == outcomes[0].stderr));
}

#[test]
fn a_race_is_found_through_a_device_address() {
    let text = "layout(local_size_x = 64) in;
    layout(buffer_reference) buffer Words { uint v[]; };
    layout(binding = 0) readonly buffer Root { Words words; };
    void main() {
        if (gl_LocalInvocationIndex == 0) words.v[0] = gl_WorkGroupID.x + 1; // FAULT
    }";
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let words = gpu.buffer_with(&[0u32]).unwrap();
        gpu.compute(&with_lines(COMPUTE, text), [2, 1, 1], &mut [&mut [words.device_address()]]);
    });
    assert_one_report(text, &stderr, &["race", "through a device address", "workgroup 0"]);
}

#[test]
fn ordered_atomic_and_harmless_accesses_are_no_races() {
    assert_finds_nothing(&[
        "void main() { data.v[i] += data.v[i] * 3; }",
        "void main() { atomicAdd(data.v[i % 3], 1); atomicMax(data.v[1], i); }",
        "void main() { data.v[i % 5] = 1000; }",
        "void main() {
            for (uint round = 0; round < 400; round++) {
                uint other = data.v[i ^ 21];
                barrier();
                data.v[i] = other + 1;
                memoryBarrierBuffer(); barrier();
            }
        }",
        // The last workgroup to finish reads the other's results.
        "shared bool is_last;
        void main() {
            if (i > 1) data.v[i] = 7;
            memoryBarrierBuffer(); barrier();
            if (l == 0) is_last = atomicAdd(data.v[0], 1) == 1;
            barrier();
            if (is_last && l == 0) data.v[1] = data.v[5] + data.v[100];
        }",
    ]);
}

/// In each phase every word belongs to one invocation of its workgroup, or is only read, or is only
/// updated atomically. Barriers part the phases.
fn random_program_without_races(random: &mut fastrand::Rng) -> String {
    let mut body = String::new();
    for _ in 0..random.u32(2..7) {
        let own = format!(
            "data.v[start + (l * {} + {}) % 64]",
            2 * random.u32(..32) + 1,
            random.u32(..64)
        );
        let any = format!("data.v[start + (sum + l / {}) % 64]", random.u32(1..9));
        let is_active = format!("(sum ^ l) % {} == 0", random.u32(1..4));
        body += &match random.u32(..4) {
            0 => format!("if ({is_active}) {own} = sum + l;"),
            1 => format!("for (uint k = 0; k < l % 3; k++) {own} += sum; sum += {own};"),
            2 => format!("if ({is_active}) sum += {any};"),
            _ => format!("atomicAdd({any}, l);"),
        };
        body += "memoryBarrierBuffer(); barrier();\n";
    }
    // Fences together with atomics would turn the check off.
    let body = body.replace("memoryBarrierBuffer();", "");
    format!("void main() {{ uint start = i - l, sum = i; {body} data.v[i] = sum; }}")
}

#[test]
fn random_programs_without_races_raise_nothing() {
    let mut random = fastrand::Rng::with_seed(17);
    let programs: Vec<_> = (0..24).map(|_| random_program_without_races(&mut random)).collect();
    assert_finds_nothing(&programs.iter().map(String::as_str).collect::<Vec<_>>());
}
