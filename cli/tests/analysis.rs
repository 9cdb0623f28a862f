//! What `cranepipe run` finds out about a program: suppressions, SARIF, coverage, the profile and `--vary`.
//!
//! The program is this test binary, which runs one of the ignored tests at the end of the file.

#![cfg(unix)]

use std::fs;
use std::process::Command;

use cranepipe_harness::{
    Attachment, Binding, Buffer, Commands, Gpu, GraphicsState, ImageDescription, Options, Shader,
    Source, vk,
};
use serde_json::Value;
use tempfile::TempDir;

/// Its characters mean something in HTML, in a URI or in a suppressions file.
const FILE: &str = "<i>my & #1.glsl";
const SHADER_VARIABLE: &str = "SHADER_UNDER_TEST";
const HEADER: &str = "layout(local_size_x = 20) in; layout(binding = 0) buffer Data { uint v[]; };";

struct Project(TempDir);

struct Outcome {
    passed: bool,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, options: &[&str], shader: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cranepipe"));
        command.arg("run").args(options).arg("--").current_dir(&self.0);
        command
            .env("CRANEPIPE_CACHE_DIR", self.0.path().join("cache"))
            .env(SHADER_VARIABLE, shader);
        command
    }

    fn run(&self, options: &[&str], program: &str, shader: &str) -> Outcome {
        finish(self.command(options, shader), program)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// The lines of a tracefile with this prefix, for the shader's own file.
    fn lcov(&self, prefix: &str) -> String {
        let text = self.read("lcov.info");
        let record = text.split("end_of_record").find(|it| it.contains(&format!("SF:{FILE}\n")));
        let lines = record.unwrap().lines().filter_map(|line| line.strip_prefix(prefix));
        lines.collect::<Vec<_>>().join(" ")
    }
}

fn finish(mut command: Command, program: &str) -> Outcome {
    command.arg(std::env::current_exe().unwrap()).args([
        program,
        "--exact",
        "--ignored",
        "--nocapture",
    ]);
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Outcome { passed: output.status.success(), stdout, stderr }
}

const FAULTY: &str = "void main() {
    v[gl_GlobalInvocationID.x + 1] = 1;
}";

#[test]
fn written_suppressions_accept_old_reports_and_no_new_one() {
    let project = Project::new();
    assert!(!project.run(&["--check"], "dispatches", FAULTY).passed);
    project.write("known", "\u{feff}# Ours\r\nrace * gone.comp:7");
    assert!(project.run(&["--write-suppressions", "known"], "dispatches", FAULTY).passed);
    let known = project.read("known");
    assert!(known.starts_with("\u{feff}# Ours\r\nrace * gone.comp:7\n"), "{known}");

    let Outcome { passed, stderr, .. } =
        project.run(&["--suppressions", "known"], "dispatches", FAULTY);
    assert!(passed && !stderr.contains("check:"), "{stderr}");
    assert!(stderr.contains("known:2: unused suppression: race * gone.comp:7\n"), "{stderr}");
    assert!(stderr.contains("known suppressed 1 report\n"), "{stderr}");
    let changed = FAULTY.replace("+ 1", "+ 2");
    assert!(!project.run(&["--suppressions", "known"], "dispatches", &changed).passed);
    project.write("known", "out-of-bounds * *.glsl:2");
    assert!(project.run(&["--suppressions", "known"], "dispatches", &changed).passed);
}

#[test]
fn a_malformed_suppression_or_kind_stops_the_run_before_it_starts() {
    let project = Project::new();
    project.write("known", "race *\nraces *\n");
    let outcome = project.run(&["--suppressions", "known"], "dispatches", FAULTY);
    assert!(!outcome.passed && outcome.stdout.is_empty());
    assert!(outcome.stderr.contains("known:2: \"races\" is not a kind"), "{}", outcome.stderr);
    for (kinds, passes) in [("+nans", false), ("-out-of-bounds", true)] {
        let mut command = project.command(&["--check"], FAULTY);
        command.env("CRANEPIPE_CHECK_KINDS", kinds);
        assert_eq!(finish(command, "dispatches").passed, passes, "{kinds}");
    }
}

#[test]
fn sarif_and_the_saved_module_name_the_line_and_the_shader() {
    let project = Project::new();
    project.run(&["--sarif", "log", "--save-shaders", "saved"], "dispatches", FAULTY);
    let log: Value = serde_json::from_str(&project.read("log")).unwrap();
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log}") };
    assert_eq!(result["ruleId"], "out-of-bounds");
    let location = &result["locations"][0];
    assert_eq!(
        location["physicalLocation"]["artifactLocation"]["uri"],
        "%3Ci%3Emy%20%26%20%231.glsl"
    );
    assert_eq!(location["physicalLocation"]["region"]["startLine"], 2);
    let hash = location["logicalLocations"][0]["name"].as_str().unwrap();
    let module = fs::read(project.0.path().join(format!("saved/{hash}.spv"))).unwrap();
    assert!(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&module)).starts_with(hash));
}

/// Forty invocations run it.
const COUNTED: &str = "layout(constant_id = 0) const uint SLOW_COUNT = 0;
uint twice(uint x) {
    return 2 * x;
}
void main() {
    uint i = gl_GlobalInvocationID.x, sum = 0;
    if (i < 10) {
        sum = twice(i);
    }
    for (uint k = 0; k < i % 4; k++) {
        sum += k;
    }
    if (i < SLOW_COUNT) {
        sum = twice(sum);
    }
    switch (i % 5) {
    case 0:
        sum += 1;
    case 1:
        sum += 2;
    }
    v[i] = sum;
}";

#[test]
fn coverage_equals_the_counts_worked_out_by_hand_at_every_width() {
    for (bits, threads) in [("128", "1"), ("256", "2"), ("512", "7")] {
        let project = Project::new();
        let mut command = project.command(&["--coverage", "lcov.info"], COUNTED);
        command.env("CRANEPIPE_SIMD", bits).env("CRANEPIPE_THREADS", threads);
        assert!(finish(command, "dispatches").passed);
        // The loop turns 0 + 1 + 2 + 3 times for each four invocations, and tests once more for each.
        let lines = "2,10 3,10 5,40 6,40 7,40 8,10 10,100 11,60 13,40 14,0 16,40 18,8 20,16 22,40";
        assert_eq!(project.lcov("DA:"), lines, "at {bits} bits");
        let branches =
            "7,0,0,10 7,0,1,30 10,0,0,60 10,0,1,40 13,0,0,0 13,0,1,40 16,0,0,8 16,0,1,8 16,0,2,24";
        assert_eq!(project.lcov("BRDA:"), branches, "at {bits} bits");
    }
}

#[test]
fn unrolled_loops_and_hot_code_count_as_they_are_written() {
    let shader = "void main() {
        uint i = gl_GlobalInvocationID.x, own[3];
        for (uint k = 0; k < 3; k++) {
            own[k] = i;
            if (i < 5 * k)
                own[k] = 0;
        }
        v[i] = own[0] + own[1] + own[2];
    }";
    for tuning in ["tuned", "untuned"] {
        let project = Project::new();
        let mut command = project.command(&["--coverage", "lcov.info"], shader);
        command.env("CRANEPIPE_DEBUG", tuning);
        assert!(finish(command, "dispatches").passed);
        assert_eq!(project.lcov("DA:"), "1,40 2,40 3,160 4,120 5,120 6,15 8,40");
        assert_eq!(project.lcov("BRDA:"), "3,0,0,120 3,0,1,40 5,0,0,15 5,0,1,105");
    }
}

#[test]
fn coverage_is_merged_over_processes_even_if_they_are_killed() {
    let project = Project::new();
    let mut command = project.command(&["--coverage", "lcov.info"], COUNTED);
    command.args(["sh", "-c", "\"$@\"; ABORTS=1 \"$@\"", "sh"]);
    assert!(!finish(command, "dispatches").passed);
    assert!(project.lcov("DA:").contains(" 10,200 11,120 "));
}

#[test]
fn the_shaders_that_rays_reach_are_counted() {
    let miss = "layout(location = 0) rayPayloadInEXT uint payload;
    void main() {
        if (gl_LaunchIDEXT.x < 2)
            payload = 1;
    }";
    let project = Project::new();
    assert!(project.run(&["--coverage", "lcov.info"], "traces", miss).passed);
    assert_eq!(project.lcov("DA:"), "2,15 3,15 4,6");
}

#[test]
fn fragments_are_counted_without_their_helpers_and_a_module_without_lines_is_named_once() {
    let fragment = "layout(location = 0) out vec4 color;
    void main() {
        color = vec4(dFdx(gl_FragCoord.x));
        if (gl_FragCoord.x < 1.0) discard;
        color.r = 0.5;
    }";
    let project = Project::new();
    let stderr = project.run(&["--coverage", "lcov.info"], "draws", fragment).stderr;
    assert_eq!(project.lcov("DA:"), "2,15 3,15 4,15 5,12");
    let [message] = stderr.lines().collect::<Vec<_>>()[..] else { panic!("{stderr}") };
    assert!(message.contains("vertex shader") && message.ends_with("give glslang -g"), "{message}");
}

#[test]
fn the_profile_shows_source_and_names_as_text() {
    let project = Project::new();
    let shader = COUNTED.replace("sum += k;", "sum += k; // </table><script>");
    project.write(FILE, &shader);
    assert!(project.run(&["--profile", "page"], "dispatches", &shader).passed);
    let page = project.read("page");
    assert!(!page.contains("<script") && !page.contains("<i>"), "{page}");
    let row =
        page.lines().find(|row| row.contains("sum += k; // &lt;/table&gt;&lt;script&gt;")).unwrap();
    assert!(row.contains(">11<") && row.contains(">60<"), "{row}");
}

/// What the program prints: the results of `shader`, run after an unordered fill with nines.
fn varied(options: &[&str], shader: &str) -> (String, String) {
    let Outcome { passed, stdout, stderr } =
        Project::new().run(options, "fills_and_dispatches", shader);
    assert!(passed, "{stderr}");
    (
        stdout.lines().find(|line| line.contains('[')).unwrap().split_once('[').unwrap().1.into(),
        stderr,
    )
}

#[test]
fn varying_changes_what_vulkan_leaves_open_and_repeats() {
    let shader = "shared uint fresh; void main() { if (gl_LocalInvocationIndex == 0) {
        uint turn = atomicAdd(v[0], 1) % 9;
        if (turn == 0) { v[1] = gl_WorkGroupID.x; v[2] = gl_SubgroupSize; v[3] = fresh; v[4] = v[5]; }
    } }";
    let (results, stderr) = varied(&["--vary", "3"], shader);
    let (_, filling) = stderr.trim().rsplit_once("0x").unwrap();
    let filling = u32::from_str_radix(filling, 16).unwrap();
    assert!(stderr.contains("vary 3: subgroups of 32, workgroups and unordered commands reversed"));
    // The dispatch came first, so the fill has the last word on the counter.
    assert_eq!(results, format!("9, 1, 32, {filling}, {filling}]"));
    assert_eq!(varied(&["--vary", "3"], shader), (results, stderr));
}

#[test]
fn varying_leaves_a_correct_programs_results_alone() {
    let shader = "void main() { uint i = gl_GlobalInvocationID.x; v[i] = subgroupAdd(0) + i * i; }";
    for seed in ["0", "1", "2", "3", "4"] {
        let stdout = Project::new().run(&["--vary", seed], "dispatches", shader).stdout;
        let squares: Vec<_> = (0..40).map(|i| i * i).collect();
        assert!(stdout.contains(&format!("{squares:?}")), "{stdout}");
    }
}

fn open_gpu() -> Gpu {
    Gpu::open(&Options { robustness: false, ..Options::default() }).unwrap()
}

fn shader_under_test(stage: vk::ShaderStageFlags, header: &str) -> Shader {
    let text = format!(
        "#version 460
        #extension GL_GOOGLE_cpp_style_line_directive : require
        #extension GL_KHR_shader_subgroup_arithmetic : enable
        {header}
        #line 1 \"{FILE}\"\n{}",
        std::env::var(SHADER_VARIABLE).unwrap()
    );
    let source = Source { arguments: &["-g"], ..Source::glsl(stage, &text) };
    Shader::new(stage, source.compile().unwrap())
}

fn dispatch(gpu: &Gpu, commands: &mut Commands, data: &Buffer) {
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, data)]).unwrap();
    let shader = shader_under_test(vk::ShaderStageFlags::COMPUTE, HEADER);
    commands.bind(&gpu.compute_pipeline(&shader, &[&set]).unwrap(), &[&set]);
    commands.dispatch([2, 1, 1]);
}

#[test]
#[ignore = "a program for the other tests"]
fn dispatches() {
    let gpu = open_gpu();
    let data = gpu.buffer_with(&[0u32; 40]).unwrap();
    gpu.run(|commands| dispatch(&gpu, commands, &data)).unwrap();
    println!("{:?}", data.read::<u32>());
    if std::env::var_os("ABORTS").is_some() {
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .unwrap();
    }
}

#[test]
#[ignore = "a program for the other tests"]
fn fills_and_dispatches() {
    let gpu = open_gpu();
    let data = gpu.uninitialised_buffer(24).unwrap();
    data.write(0, &[0u32]);
    let record = |commands: &mut Commands| {
        let (device, handle) = commands.raw();
        // SAFETY: the command buffer is recording, and the buffer outlives it.
        unsafe { device.cmd_fill_buffer(handle, data.raw(), 0, 4, 9) };
        dispatch(&gpu, commands, &data);
    };
    gpu.run(record).unwrap();
    println!("{:?}", &data.read::<u32>()[..5]);
}

#[test]
#[ignore = "a program for the other tests"]
fn draws() {
    let gpu = open_gpu();
    let stage = vk::ShaderStageFlags::VERTEX;
    let cover = "#version 450
        void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }";
    let vertex = Shader::new(stage, Source::glsl(stage, cover).compile().unwrap());
    let shaders = [vertex, shader_under_test(vk::ShaderStageFlags::FRAGMENT, "")];
    let target = gpu.image(&ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 5, 3)).unwrap();
    let pass = gpu.pass(&[Attachment::clear(&target.view().unwrap(), [0.0; 4])], None).unwrap();
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &GraphicsState::new(&pass)).unwrap();
    let draw = |commands: &mut Commands| {
        commands.bind(&pipeline, &[]);
        commands.draw(0..3, 0..1);
    };
    gpu.run(|commands| commands.render(&pass, draw)).unwrap();
}

#[test]
#[ignore = "a program for the other tests"]
fn traces() {
    let gpu = open_gpu();
    let stage = vk::ShaderStageFlags::RAYGEN_KHR;
    let text = "#version 460
        #extension GL_EXT_ray_tracing : require
        layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(location = 0) rayPayloadEXT uint payload;
        void main() { traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(0), 0, vec3(1), 1, 0); }";
    let generation = Shader::new(stage, Source::glsl(stage, text).compile().unwrap());
    let miss = shader_under_test(
        vk::ShaderStageFlags::MISS_KHR,
        "#extension GL_EXT_ray_tracing : require",
    );
    let set = gpu.descriptor_set(&[Binding::structure(0, &gpu.scene(&[]).unwrap())]).unwrap();
    let rays = gpu.ray_pipeline(&[&[generation], &[miss]], &[&set], 1).unwrap();
    let trace = |commands: &mut Commands| {
        commands.bind(&rays.pipeline, &[&set]);
        commands.trace_rays(&rays, [5, 3, 1]);
    };
    gpu.run(trace).unwrap();
}
