//! Reads of device memory that nothing has written.

use super::*;

/// Runs 64 invocations on a buffer of 64 words, of which the host has written the first 32 with ones.
fn run_on_half_written(body: &str) -> Vec<u32> {
    let text = format!(
        "layout(local_size_x = 64) in; layout(binding = 0) buffer Fresh {{ uint v[]; }} fresh; \
        layout(binding = 1) buffer Results {{ uint results[]; }}; uint i = gl_LocalInvocationIndex; {body}"
    );
    let gpu = fragile_gpu();
    let fresh = gpu.uninitialised_buffer(256).unwrap();
    fresh.write(0, &[1u32; 32]);
    let results = gpu.buffer_with(&[9u32; 64]).unwrap();
    let bindings = [Binding::storage_buffer(0, &fresh), Binding::storage_buffer(1, &results)];
    gpu.dispatch(&with_lines(COMPUTE, &text), [1; 3], &bindings);
    results.read()
}

#[test]
fn a_value_that_reaches_memory_is_reported_where_it_was_read_and_reads_as_zero() {
    let text = "void main() {
        uint word = fresh.v[i]; // FAULT
        results[i] = word + 2;
    }";
    let settings: Vec<_> = widths().map(|width| checked().width(width)).collect();
    let outcomes = in_children(&settings, || {
        assert_eq!(run_on_half_written(text), [[3; 32], [2; 32]].concat());
        Vec::new()
    });
    for outcome in outcomes {
        let phrases = ["uninitialised memory in `fresh`", "(32, 0, 0); 32 times"];
        assert_one_report(text, &outcome.stderr, &phrases);
    }
}

#[test]
fn a_counter_that_was_never_cleared_is_found() {
    let text = "void main() {
        results[i] = atomicAdd(fresh.v[40], 1); // FAULT
    }";
    let stderr = in_child(checked(), || assert_eq!(run_on_half_written(text)[63], 63));
    assert_one_report(text, &stderr, &["atomic update of uninitialised memory in `fresh`"]);
}

#[test]
fn a_value_that_is_dropped_or_that_was_written_first_is_not_reported() {
    let stderr = in_child(checked(), || {
        run_on_half_written(
            "void main() { uint word = fresh.v[i]; results[i] = mix(word, 0, i >= 32); }",
        );
        run_on_half_written(
            "void main() { fresh.v[i] = i; barrier(); results[i] = fresh.v[63 - i]; }",
        );
    });
    assert_eq!(reports(&stderr), [""; 0]);
}

#[test]
fn data_that_happens_to_equal_the_pattern_is_left_alone() {
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let pattern = gpu.uninitialised_buffer(4).unwrap().read::<u32>()[0];
        assert_ne!(pattern, 0);
        let mut data = [1, pattern, 2, 0];
        let text =
            "layout(binding = 0) buffer Data { uint v[]; }; void main() { v[3] = v[1] + 1; }";
        gpu.compute(&with_lines(COMPUTE, text), [1; 3], &mut [&mut data]);
        assert_eq!(data[3], pattern + 1);
    });
    assert_eq!(reports(&stderr), [""; 0]);
}

#[test]
fn a_texture_that_was_never_filled_is_found_by_sampling_and_by_fetching() {
    let text = "layout(binding = 0) uniform sampler2D picture; layout(location = 0) out vec4 color;
    void main() {
        if (gl_FragCoord.x < 1.0) color = texture(picture, vec2(0.5));
        else color = texelFetch(picture, ivec2(1), 0);
    }";
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let image = gpu.image(&ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 4, 4)).unwrap();
        let sampler =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let texture = Binding::texture(0, &image.view().unwrap(), &sampler);
        gpu.shade(&with_lines(FRAGMENT, text), [2, 2], &[texture]);
    });
    let starts = reports(&stderr).into_iter().map(|report| report.split(" (set").next().unwrap());
    let expected =
        [3, 4].map(|line| format!("{FILE}:{line}: read of uninitialised memory in `picture`"));
    assert_eq!(starts.collect::<Vec<_>>(), expected);
}
