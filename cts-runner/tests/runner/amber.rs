//! The `amber` command, and the project's own scripts in `tests/amber`.

use std::path::Path;

use cranepipe_harness::{Source, vk};

use crate::support::{Folder, MANIFEST, RUNNER, Ran, table, untidy};

const DOUBLING: &str = "#!amber
SHADER compute doubling GLSL
#version 450
layout(binding = 0) buffer Numbers { int numbers[]; };
void main() { numbers[gl_WorkGroupID.x] *= 2; }
END
BUFFER numbers DATA_TYPE int32 SIZE 3 SERIES_FROM 1 INC_BY 1
PIPELINE compute pipeline
  ATTACH doubling
  BIND BUFFER numbers AS storage \\
    DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 3 1 1
EXPECT numbers IDX 0 EQ 2 4 6
";

#[test]
fn the_projects_scripts_pass_under_the_validation_layer() {
    let folder = Folder::new();
    let mut command = folder.command("amber --validation . -o");
    command.arg(folder.path("out")).arg("--icd").arg(&*MANIFEST);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/amber"));
    Ran::of(command).expect(0, &[]);
    for (script, status) in folder.statuses("out") {
        assert_eq!(status, "Pass", "{script}");
    }
}

#[test]
fn each_form_of_expect_holds_when_right_and_says_where_when_wrong() {
    let buffers = "#!amber
        BUFFER longs DATA_TYPE uint64 DATA 5 0xffffffffffffffff END
        BUFFER floats DATA_TYPE vec3<float> DATA 1 2 nan  100 inf 0.1 END
        IMAGE picture FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 30 20 10 0  30 20 110 255 END
        IMAGE swapped FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 30 20 110 255  30 20 10 0 END
        IMAGE bluer FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 94 20 10 0  94 20 110 255 END
    ";
    let right = [
        "longs IDX 0 EQ 5 -1",
        "longs IDX 0 NE 4 0xfffffffffffffffe",
        "longs IDX 0 LT 6",
        "longs IDX 0 LE 5",
        "longs IDX 8 GT 0xfffffffffffffffe",
        "longs IDX 0 GE 5",
        "floats IDX 4 EQ 2 nan 100 inf 0.1",
        "floats IDX 16 TOLERANCE 2% EQ 101",
        "floats IDX 0 TOLERANCE 0.1 1 EQ 1.05 2.9",
        "picture IDX 0 0 SIZE 1 1 EQ_RGB 10 20 30",
        "picture IDX 1 0 SIZE 1 1 EQ_RGBA 112 20 30 255 TOLERANCE 0.01",
        "picture EQ_BUFFER picture",
        "picture RMSE_BUFFER bluer TOLERANCE 32",
        "picture EQ_HISTOGRAM_EMD_BUFFER swapped TOLERANCE 0",
        "picture EQ_HISTOGRAM_EMD_BUFFER bluer TOLERANCE 0.25",
    ];
    let wrong = [
        (
            "longs IDX 0 EQ 5 -2",
            "index 1 (byte 8): expected 18446744073709551614, actual 18446744073709551615",
        ),
        ("longs IDX 0 NE 5", "expected anything but 5, actual 5"),
        ("longs IDX 0 LT 5", "expected less than 5"),
        ("longs IDX 0 LE 4", "expected at most 4"),
        ("longs IDX 0 GT 5", "expected more than 5"),
        ("floats IDX 8 GE 0", "expected at least 0.0, actual NaN"),
        ("floats IDX 16 EQ inf", "index 3 (byte 16): expected inf, actual 100.0"),
        ("floats IDX 16 TOLERANCE 0.5% EQ 101", "expected 101.0 within 0.5%, actual 100.0"),
        ("floats IDX 0 TOLERANCE 1 0.1 EQ 1.05 2.9", "index 1"),
        (
            "picture IDX 0 0 SIZE 2 1 EQ_RGB 10 20 30",
            "pixel (1, 0): expected (10, 20, 30), actual (110, 20, 30)",
        ),
        ("picture IDX 0 0 SIZE 1 1 EQ_RGBA 10 20 30 1", "1 of 1 pixels"),
        ("picture EQ_BUFFER swapped", "index 2 (pixel (0, 0), channel R): expected 110, actual 10"),
        ("picture RMSE_BUFFER bluer TOLERANCE 31.9", "error is 32.000000"),
        ("picture EQ_HISTOGRAM_EMD_BUFFER bluer TOLERANCE 0.24", "distance is 0.250000"),
        ("longs IDX 8 EQ -1 0", "byte 16 is past the end"),
    ];
    let folder = Folder::new();
    let script = |checks: &[&str]| format!("{buffers}EXPECT {}", checks.join("\nEXPECT "));
    folder.write("right.amber", script(&right));
    folder.write("wrong.amber", script(&wrong.map(|row| row.0)));
    folder.amber(".").expect(1, &["Fail wrong.amber: wrong.amber:7: `longs`"]);
    assert_eq!(folder.statuses("out"), table(&[("right.amber", "Pass"), ("wrong.amber", "Fail")]));

    let log = folder.read("out/failures.log");
    let mut lines = log.lines().skip(1);
    for (number, (_, message)) in (7..).zip(wrong) {
        let line = lines.next().unwrap();
        assert!(
            line.starts_with(&format!("wrong.amber:{number}: ")) && line.contains(message),
            "{line}"
        );
    }
    assert_eq!(folder.read("out/report.html").matches("<img").count(), 3);
}

#[test]
fn a_script_gives_the_same_result_however_it_is_saved() {
    let folder = Folder::new();
    folder.write("deep/er/clean.AMBER", DOUBLING);
    folder.write("deep/windows, saved.amber", untidy(DOUBLING).replace("\\ \t\r\n", "\\ "));
    folder.write("deep/wrong.amber", DOUBLING.replace("2 4 6", "2 4 7").replace('\n', "\r\n"));
    folder.write("deep/notes.txt", "not a script");
    folder
        .amber("deep")
        .expect(1, &["deep/wrong.amber:14: `numbers` at index 2 (byte 8): expected 7, actual 6"]);
    let rows = [
        ("deep/er/clean.AMBER", "Pass"),
        ("deep/windows%2C saved.amber", "Pass"),
        ("deep/wrong.amber", "Fail"),
    ];
    assert_eq!(folder.statuses("out"), table(&rows));
}

#[test]
fn a_script_that_cannot_run_here_is_skipped_with_the_reason() {
    let folder = Folder::new();
    let requiring = |requirement: &str| DOUBLING.replacen('\n', &format!("\n{requirement}\n"), 1);
    folder.write("feature.amber", requiring("DEVICE_FEATURE protectedMemory"));
    folder.write("extension.amber", requiring("DEVICE_EXTENSION VK_EXT_absent"));
    folder.write("instance.amber", requiring("INSTANCE_EXTENSION VK_EXT_missing"));
    folder.write("old.amber", "# Old\n[require]\nshaderInt64\n\n[test]\nclear\n");
    folder.amber(".").expect(0, &["Pass: 0, Skip: 4"]);
    let junit = folder.read("out/junit.xml");
    for reason in
        ["lacks protectedMemory", "lacks VK_EXT_absent", "lacks VK_EXT_missing", "VkScript"]
    {
        assert!(junit.contains(reason), "no {reason:?} in {junit}");
    }
}

#[test]
fn a_faulty_script_fails_with_its_line_and_cause() {
    let faults = [
        (
            "RUN pipeline 3 1 1",
            "TRACE_RAYS 1",
            ":13: `TRACE_RAYS` is not a command that cts-runner",
        ),
        ("doubling GLSL", "doubling OPENCL-C", ":2: `OPENCL-C` is not a shader format"),
        ("ATTACH doubling", "ATTACH trebling", ":9: there is no shader named `trebling`"),
        ("*= 2", "*= two", "line 5: 'two' : undeclared identifier"),
        ("END\nRUN", "RUN", ":12: `RUN` is not a pipeline command"),
        ("IDX 0", "IDX 1", ":14: IDX counts bytes"),
        ("#!amber", "", ":1: a script must begin with `#!amber`"),
        ("#!amber", "#!amber\nDEVICE_FEATURE shaderMagic", ":2: `shaderMagic` is not a feature"),
        ("SERIES_FROM 1 INC_BY 1", "FILE TEXT absent.txt", "cannot read absent.txt"),
    ];
    let folder = Folder::new();
    for (index, (right, wrong, _)) in faults.iter().enumerate() {
        folder.write(&format!("{index}.amber"), DOUBLING.replace(right, wrong));
    }
    let ran = folder.amber("--target-env spv1.0 .");
    ran.expect(1, &faults.map(|fault| fault.2));
    ran.expect(1, &["Pass: 0, Fail: 9"]);
}

#[test]
fn data_and_shaders_may_come_from_files() {
    let folder = Folder::new();
    let mut picture = Vec::new();
    let mut encoder = png::Encoder::new(&mut picture, 2, 1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&[1, 2, 3, 4, 5, 6]).unwrap();
    folder.write("in/picture.png", picture);
    folder.write("in/numbers.txt", untidy("1 2\n0x10"));
    folder.write("in/numbers.bin", [1, 1, 255, 255]);
    folder.write(
        "in/shader.hlsl",
        "#include \"factor.hlsl\"
        RWStructuredBuffer<int> numbers;
        [numthreads(3, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { numbers[id.x] *= FACTOR; }",
    );
    folder.write(
        "in/files.amber",
        "#!amber
        VIRTUAL_FILE \"factor.hlsl\"
        #define FACTOR 3
        END
        SHADER compute shader HLSL FILE shader.hlsl
        BUFFER text DATA_TYPE int32 SIZE 3 FILE TEXT numbers.txt
        BUFFER binary DATA_TYPE int16 SIZE 2 FILE BINARY numbers.bin
        BUFFER picture FORMAT R8G8B8A8_UNORM FILE PNG picture.png
        PIPELINE compute pipeline
          ATTACH shader
          BIND BUFFER text AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        RUN pipeline 1 1 1
        EXPECT text IDX 0 EQ 3 6 48
        EXPECT binary IDX 0 EQ 257 -1
        EXPECT picture IDX 1 0 SIZE 1 1 EQ_RGBA 4 5 6 255",
    );
    folder.amber("in/files.amber").expect(0, &["Pass: 1"]);
}

#[test]
fn spirv_may_be_given_as_a_binary_file_or_in_hexadecimal() {
    let (_, shader) = DOUBLING.split_once("GLSL\n").unwrap();
    let (text, rest) = shader.split_once("END\n").unwrap();
    let words = Source::glsl(vk::ShaderStageFlags::COMPUTE, text).compile().unwrap();
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let hex = Vec::from_iter(bytes.iter().map(|byte| format!("{byte:#04x}"))).join(" ");
    let script = |source: &str| format!("#!amber\nSHADER compute doubling {source}\n{rest}");
    let folder = Folder::new();
    folder.write("whole.spv", &bytes);
    folder.write("cut.spv", &bytes[..bytes.len() - 4]);
    folder.write("binary.amber", script("SPIRV-BIN FILE whole.spv"));
    folder.write("cut.amber", script("SPIRV-BIN FILE cut.spv"));
    folder.write("hex.amber", script(&format!("SPIRV-HEX\n{hex}\nEND")));
    folder.amber(".").expect(1, &["cut.amber:2: spirv-val failed", "Pass: 2, Fail: 1"]);
}

#[test]
fn a_script_that_runs_too_long_costs_only_itself() {
    let folder = Folder::new();
    let quick =
        "#!amber\nBUFFER one DATA_TYPE int8 DATA 1 END\nREPEAT 1\nEXPECT one IDX 0 EQ 1\nEND";
    folder.write("a.amber", quick.replace("REPEAT 1", "REPEAT 4000000000"));
    folder.write("b.amber", quick);
    folder.amber("-j 1 --timeout 3 .").expect(1, &["ran past the time limit"]);
    assert_eq!(folder.statuses("out"), table(&[("a.amber", "Timeout"), ("b.amber", "Pass")]));
}

#[test]
fn nothing_to_run_and_no_compiler_are_never_green() {
    let folder = Folder::new();
    folder.amber(".").expect(2, &["no .amber file"]);
    folder.amber("absent.amber").expect(2, &["there is no file or folder absent.amber"]);
    folder.write("one.amber", DOUBLING);
    let mut command = folder.command("amber -o out one.amber --icd");
    command.arg(&*MANIFEST).env("PATH", "");
    Ran::of(command).expect(2, &["cannot run glslangValidator"]);
}

#[test]
fn the_default_driver_is_the_one_that_the_cranepipe_command_names() {
    use std::os::unix::fs::symlink;
    let folder = Folder::new();
    folder
        .write("one.amber", "#!amber\nBUFFER one DATA_TYPE int8 DATA 1 END\nEXPECT one IDX 0 EQ 1");
    // Away from the build folder, which may hold the real command.
    let away = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let runner = away.path().join("cts-runner");
    std::fs::hard_link(RUNNER, &runner).unwrap();
    let run = || {
        let mut command = std::process::Command::new(&runner);
        command.args(["amber", "-o", "out", "."]).current_dir(folder.path(""));
        command.env("PATH", folder.path("bin")).env("MANIFEST", &*MANIFEST);
        Ran::of(command)
    };
    run().expect(2, &["name a driver with --icd"]);

    // A shell under that name takes the argument `manifest` for its script.
    folder.write("manifest", "echo \"$MANIFEST\"");
    std::fs::create_dir(folder.path("bin")).unwrap();
    symlink("/bin/sh", folder.path("bin/cranepipe")).unwrap();
    run().expect(0, &["Pass: 1"]);
}
