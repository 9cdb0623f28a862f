//! Check mode finds one planted fault of each kind at its line, and nothing in correct shaders.

mod fresh_memory;
mod hazards;
mod races;

use cranepipe_tests::*;

const FILE: &str = "planted.glsl";

/// The line that a shader marks with `// FAULT`.
fn planted_line(text: &str) -> usize {
    text.lines().position(|line| line.contains("// FAULT")).unwrap() + 1
}

fn with_lines(stage: vk::ShaderStageFlags, declarations_and_main: &str) -> Shader {
    let text = format!(
        "#version 450
        #extension GL_GOOGLE_cpp_style_line_directive : require
        #extension GL_EXT_debug_printf : enable
        #extension GL_EXT_buffer_reference : enable
        #extension GL_EXT_buffer_reference_uvec2 : enable
        #line 1 \"{FILE}\"\n{declarations_and_main}"
    );
    compile(Source { arguments: &["-g"], ..Source::glsl(stage, &text) })
}

fn checked() -> Settings {
    Settings::default().variable("CRANEPIPE_CHECK", 1)
}

/// Without the robustness features, which would define some of the faults.
fn fragile_gpu() -> TestGpu {
    gpu_with(Options { robustness: false, validation: false, ..Options::default() })
}

fn reports(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("cranepipe: check: ")).collect()
}

/// Runs two workgroups of 64 on a buffer of 128 words that hold their own indices.
fn run_compute(text: &str) {
    let header =
        "layout(local_size_x = 64) in; layout(binding = 0) buffer Data { uint v[]; } data;";
    let mut data: Vec<u32> = (0..128).collect();
    let shader = with_lines(
        COMPUTE,
        &format!("{header} uint i = gl_GlobalInvocationID.x, l = i % 64; {text}"),
    );
    fragile_gpu().compute(&shader, [2, 1, 1], &mut [&mut data]);
}

#[track_caller]
fn assert_one_report(text: &str, stderr: &str, phrases: &[&str]) {
    let [report] = reports(stderr)[..] else { panic!("expected one report:\n{stderr}") };
    assert!(report.starts_with(&format!("{FILE}:{}: ", planted_line(text))), "{report}");
    for phrase in phrases {
        assert!(report.contains(phrase), "{phrase:?} is missing from: {report}");
    }
}

#[track_caller]
fn assert_finds(text: &str, phrases: &[&str]) {
    let settings: Vec<_> = widths().map(|width| checked().width(width)).collect();
    let outcomes = in_children(&settings, || {
        run_compute(text);
        Vec::new()
    });
    outcomes.iter().for_each(|outcome| assert_one_report(text, &outcome.stderr, phrases));
}

#[track_caller]
fn assert_finds_nothing(texts: &[&str]) {
    let stderr = in_child(checked(), || texts.iter().for_each(|text| run_compute(text)));
    assert_eq!(reports(&stderr), [""; 0]);
}

#[test]
fn a_report_names_the_shader_its_workgroup_and_its_kind() {
    let text = "void main() {
        data.v[i + 128] = 1; // FAULT
    }";
    assert_finds(text, &["; compute shader ", "(main in ", "workgroup 64x1x1", "[out-of-bounds]"]);
}

#[test]
fn the_first_instruction_that_makes_a_nan_is_found_on_request() {
    let text = "void main() {
        float x = float(data.v[i]) - 3.0;
        float guarded = isnan(sqrt(x)) ? 0.0 : max(sqrt(x), 0.0);
        float root = sqrt(x + 1.0); // FAULT
        data.v[i] = floatBitsToUint(guarded + 2.0 * root);
    }";
    let settings = [checked().variable("CRANEPIPE_CHECK_KINDS", "+nan"), checked()];
    let outcomes = in_children(&settings, || {
        run_compute(text);
        Vec::new()
    });
    assert_one_report(text, &outcomes[0].stderr, &["NaN made", "(0, 0, 0)", "2 times", "[nan]"]);
    assert_eq!(reports(&outcomes[1].stderr), [""; 0]);
}

#[test]
fn a_write_past_a_buffer_names_the_buffer_the_offset_and_the_count() {
    let text = "void main() {
        data.v[i + 3] = 1; // FAULT
    }";
    let phrases =
        ["out-of-bounds write at byte 512 of `data` (set 0, binding 0)", "(125, 0, 0)", "3 times"];
    assert_finds(text, &phrases);
}

#[test]
fn a_read_past_a_private_array_is_found() {
    let text = "void main() {
        uint own[5] = uint[](i, 1, 2, 3, 4);
        data.v[i] = own[i == 70 ? 9 : l % 5]; // FAULT
    }";
    assert_finds(
        text,
        &["out-of-bounds read at word 9 of a private variable", "(70, 0, 0)", "once"],
    );
}

#[test]
fn a_write_past_an_array_that_fits_in_registers_is_found() {
    let text = "void main() {
        uint own[3] = uint[](i, 1, 2);
        own[i == 70 ? 3 : l % 3] = 5; // FAULT
        data.v[i] = own[l % 2];
    }";
    assert_finds(text, &["write at word 3 of a private variable, which has 3 words", "once"]);
}

#[test]
fn a_write_past_a_workgroup_array_is_found() {
    let text = "shared uint tile[63];
    void main() {
        tile[l] = i; // FAULT
    }";
    assert_finds(text, &["out-of-bounds write at byte 252 of a workgroup variable", "2 times"]);
}

#[test]
fn a_wild_device_address_is_reported_and_not_followed() {
    let text = "layout(buffer_reference) buffer Pointer { uint word; };
    void main() {
        Pointer pointer = Pointer(uvec2(0x1000 + data.v[0], 0));
        pointer.word = i; // FAULT
    }";
    assert_finds(text, &["out-of-bounds write at device address 0x1000", "128 times"]);
}

#[test]
fn a_descriptor_that_was_never_bound_is_named() {
    let text = "layout(set = 0, binding = 5) buffer Missing { uint word; } missing;
    void main() {
        data.v[i] = missing.word; // FAULT
    }";
    assert_finds(text, &["`missing` (set 0, binding 5), which is unbound or unwritten"]);
}

#[test]
fn a_read_of_uninitialised_workgroup_memory_is_found() {
    let text = "shared uint tile[64];
    void main() {
        if (l != 40) tile[l] = i;
        barrier();
        data.v[i] = tile[63 - l]; // FAULT
    }";
    assert_finds(text, &["uninitialised workgroup memory at byte 160", "(23, 0, 0)"]);
}

#[test]
fn a_missing_barrier_after_a_write_is_a_race() {
    let text = "shared uint tile[64];
    void main() {
        tile[l] = 0;
        barrier();
        tile[l] = i + 1;
        data.v[i] = tile[max(l, 1) - 1]; // FAULT
    }";
    assert_finds(
        text,
        &["race on workgroup memory", "read at byte 0", "local invocation 0", "(1, 0, 0)"],
    );
}

#[test]
fn lanes_that_store_different_values_in_one_place_race() {
    let text = "shared uint slots[32];
    void main() {
        slots[l / 2] = i; // FAULT
    }";
    assert_finds(text, &["race on workgroup memory"]);
}

#[test]
fn a_barrier_that_part_of_a_workgroup_skips_is_found() {
    let text = "void main() {
        if (l < 37) {
            barrier(); // FAULT
        }
    }";
    assert_finds(text, &["barrier that only 37 of 64 invocations reach"]);
}

#[test]
fn a_division_by_zero_that_reaches_memory_is_reported_where_it_happened() {
    let text = "void main() {
        uint quotient = 1000 / (data.v[i] ^ 99); // FAULT
        if (l > 3) quotient += 2;
        data.v[i] = quotient;
    }";
    assert_finds(text, &["division of 1000 by zero", "(99, 0, 0)", "once"]);
}

#[test]
fn a_division_by_zero_is_followed_through_variables_that_are_read_before_it() {
    let text = "void main() {
        uint older = 0, newer = 0, own[2] = uint[](0, 0);
        for (uint round = 0; round < 3 + data.v[i] / 128; round++) {
            own[round & 1] = older;
            older = newer;
            newer = 1000 / (round > 0 ? 1 : i ^ 99); // FAULT
        }
        data.v[i] = i > 0 ? own[0] : 0;
    }";
    assert_finds(text, &["division of 1000 by zero", "(99, 0, 0)", "once"]);
}

#[test]
fn a_long_shift_that_reaches_a_branch_is_found() {
    let text = "void main() {
        uint bit = 1u << (data.v[i] == 7 ? 35 : 3); // FAULT
        if (bit == 8) data.v[i] = 0;
    }";
    assert_finds(text, &["shift of a 32-bit integer by 35", "(7, 0, 0)"]);
}

#[test]
fn a_fetch_outside_an_image_names_the_pixel() {
    let text = "layout(binding = 0) uniform sampler2D picture; layout(location = 0) out vec4 color;
    void main() {
        color = texelFetch(picture, ivec2(gl_FragCoord.xy), 0); // FAULT
    }";
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let description = ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 4, 4);
        let view = gpu.image_with(&description, &[0u32; 16]).unwrap().view().unwrap();
        let sampler =
            gpu.simple_sampler(vk::Filter::NEAREST, vk::SamplerAddressMode::REPEAT).unwrap();
        gpu.shade(&with_lines(FRAGMENT, text), [5, 3], &[Binding::texture(0, &view, &sampler)]);
    });
    assert_one_report(
        text,
        &stderr,
        &["read at texel (4, 0, 0) of `picture`", "pixel (4, 0)", "3 times"],
    );
}

#[test]
fn correct_code_that_looks_suspicious_is_not_reported() {
    let text = "shared uint tile[64], total, flag;
    void main() {
        uint d = data.v[i] % 3, guarded = 10 / d;
        tile[l] = mix(0, guarded, d != 0) + bitfieldExtract(i, 0, 32 - int(l % 2));
        if (l == 0) total = 0;
        flag = 1;
        barrier();
        for (uint step = 32; step > 0; step /= 2) {
            if (l < step) tile[l] += tile[l + step];
            barrier();
        }
        atomicAdd(total, tile[0] + flag);
        barrier();
        data.v[i] = total;
    }";
    let stderr = in_child(checked(), || run_compute(text));
    assert_eq!(reports(&stderr), [""; 0]);
}

#[test]
fn an_access_that_a_robustness_feature_defines_is_not_reported() {
    let text = "layout(binding = 0) buffer Data { uint v[]; }; void main() { v[9] = 1; }";
    let stderr = in_child(checked(), || {
        gpu_without_validation().compute(
            &with_lines(COMPUTE, text),
            [1; 3],
            &mut [&mut vec![0u32; 4]],
        );
    });
    assert_eq!(reports(&stderr), [""; 0]);
}

#[test]
fn a_shader_prints_only_in_check_mode() {
    let text =
        r#"void main() { if (i == 77) debugPrintfEXT("i=%u at %1.1v2f", i, vec2(l, 0.5)); }"#;
    let outcomes = in_children(&[checked(), Settings::default()], || {
        run_compute(text);
        Vec::new()
    });
    assert!(
        outcomes[0].stderr.lines().any(|line| line == "i=77 at 13.0, 0.5"),
        "{}",
        outcomes[0].stderr
    );
    assert!(!outcomes[1].stderr.contains("i=77"));
}
