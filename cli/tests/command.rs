//! Runs the `cranepipe` command as a user would, from a folder of its own with a home of its own.

#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cranepipe_harness::{Binding, DRIVER_LIBRARY, Gpu, Options, Shader, Source, vk};

struct Sandbox(tempfile::TempDir);

impl Sandbox {
    fn new() -> Self {
        let mut builder = tempfile::Builder::new();
        let sandbox = Self(
            builder
                .prefix("with spaces ")
                .permissions(Permissions::from_mode(0o700))
                .tempdir()
                .unwrap(),
        );
        sandbox.folder("home", 0o700);
        sandbox.folder("tmp", 0o1777);
        sandbox
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn folder(&self, name: &str, mode: u32) -> PathBuf {
        fs::create_dir_all(self.path(name)).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
        self.path(name)
    }

    fn cranepipe(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cranepipe"));
        command.args(arguments).current_dir(self.0.path());
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env_remove("XDG_CACHE_HOME").env_remove("CRANEPIPE_CACHE_DIR");
        command
    }
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn manifest(command: &mut Command) -> PathBuf {
    stdout(command).strip_suffix('\n').unwrap().into()
}

fn decode(path: &Path) -> (png::OutputInfo, Vec<u8>) {
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(fs::read(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut pixels).unwrap(), pixels)
}

#[test]
fn first_runs_at_once_agree_on_one_whole_copy() {
    let sandbox = Sandbox::new();
    let start = |_| sandbox.cranepipe(&["manifest"]).stdout(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> = (0..4).map(start).collect();
    let outputs: Vec<_> =
        children.into_iter().map(|child| child.wait_with_output().unwrap()).collect();
    assert!(
        outputs.iter().all(|output| output.status.success() && output.stdout == outputs[0].stdout)
    );
    let manifest = Path::new(str::from_utf8(&outputs[0].stdout).unwrap().trim_end());
    assert!(manifest.starts_with(sandbox.path("home/.cache/cranepipe")));
    assert_eq!(fs::read_dir(manifest.parent().unwrap()).unwrap().count(), 2);
    assert!(stdout(&mut sandbox.cranepipe(&["info"])).contains("device:   cranepipe"));
}

#[test]
fn a_damaged_copy_is_replaced() {
    let sandbox = Sandbox::new();
    let library = manifest(&mut sandbox.cranepipe(&["manifest"])).with_file_name(DRIVER_LIBRARY);
    let original = fs::read(&library).unwrap();
    let mut damaged = original.clone();
    damaged[original.len() / 2] ^= 1;
    fs::write(&library, damaged).unwrap();
    manifest(&mut sandbox.cranepipe(&["manifest"]));
    assert!(fs::read(&library).unwrap() == original);
}

#[test]
fn without_a_usable_home_the_driver_goes_to_the_temporary_folder() {
    let sandbox = Sandbox::new();
    // A file in the cache's place stops even root, as a read-only home would.
    fs::write(sandbox.path("home/.cache"), "").unwrap();
    for home in [sandbox.path("missing"), sandbox.path("home"), sandbox.folder("open", 0o777)] {
        let manifest = manifest(sandbox.cranepipe(&["manifest"]).env("HOME", home));
        assert!(manifest.starts_with(sandbox.path("tmp")), "{manifest:?}");
    }
    assert!(!sandbox.path("missing").exists());
}

#[test]
fn a_folder_that_others_can_write_is_refused() {
    let sandbox = Sandbox::new();
    let open = sandbox.folder("open", 0o777);
    std::os::unix::fs::symlink(&open, sandbox.path("link")).unwrap();
    for cache in ["open", "open/below", "link"] {
        let message = failure(sandbox.cranepipe(&["manifest"]).env("CRANEPIPE_CACHE_DIR", cache));
        assert!(
            message.contains(&format!("other users can write to {}", open.display())),
            "{message}"
        );
    }
}

#[test]
fn run_selects_this_driver_alone_and_passes_arguments_as_they_are() {
    let sandbox = Sandbox::new();
    let manifest = manifest(&mut sandbox.cranepipe(&["manifest"]));
    let script = r#"printf '%s\n' "$VK_DRIVER_FILES" "$VK_ICD_FILENAMES" "${VK_ADD_DRIVER_FILES-none}" \
        "$WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER" "$CRANEPIPE_FRAMES" "$@""#;
    let mut command = sandbox
        .cranepipe(&["run", "--frames", "shots", "--", "sh", "-c", script, "sh", "--help", "$a b"]);
    let printed = stdout(
        command.env("VK_DRIVER_FILES", "other.json").env("VK_ADD_DRIVER_FILES", "other.json"),
    );
    let manifest = manifest.to_str().unwrap();
    let frames = sandbox.path("shots");
    let expected = [manifest, manifest, "none", "1", frames.to_str().unwrap(), "--help", "$a b"];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn run_keeps_wgpu_and_opengl_on_this_driver() {
    let sandbox = Sandbox::new();
    let environment = |arguments: &[&str]| {
        let mut command = sandbox.cranepipe(arguments);
        command.env("GALLIUM_DRIVER", "llvmpipe").env("WGPUPY_WGPU_ADAPTER_NAME", "llvmpipe");
        stdout(command.env("WGPU_BACKEND", "gl").env_remove("CRANEPIPE_CONFORMANCE_VERSION"))
    };
    let plain = environment(&["run", "env"]);
    for set in ["GALLIUM_DRIVER=zink", "WGPU_BACKEND=vulkan", "WGPU_BACKEND_TYPE=Vulkan"] {
        assert!(plain.lines().any(|line| line == set), "no {set}");
    }
    assert!(
        !plain.contains("WGPUPY_WGPU_ADAPTER_NAME=")
            && !plain.contains("CRANEPIPE_CONFORMANCE_VERSION=")
    );
    assert!(
        environment(&["run", "--wgpu", "env"])
            .lines()
            .any(|line| line == "CRANEPIPE_CONFORMANCE_VERSION=1.3.0.0")
    );
}

#[test]
fn a_check_of_nothing_fails() {
    let sandbox = Sandbox::new();
    let ours = env!("CARGO_BIN_EXE_cranepipe");
    let checked =
        |program: &[&str]| sandbox.cranepipe(&["run", "--check"]).args(program).output().unwrap();
    for program in [&["true"][..], &["env", "CRANEPIPE_CHECK=0", ours, "info"]] {
        let output = checked(program);
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(
            String::from_utf8_lossy(&output.stderr),
            "cranepipe: nothing was checked, since no process made a Vulkan device\n"
        );
    }
    for program in [&[ours, "info"][..], &[ours, "run", "--check", ours, "info"]] {
        let output = checked(program);
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn run_passes_on_how_the_program_ended() {
    let sandbox = Sandbox::new();
    let ending = |arguments: &[&str]| sandbox.cranepipe(&["run"]).args(arguments).output().unwrap();
    assert_eq!(ending(&["sh", "-c", "exit 42"]).status.code(), Some(42));
    assert_eq!(ending(&["sh", "-c", "kill -TERM $$"]).status.signal(), Some(15));
    let missing = ending(&["./absent"]);
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot run ./absent"));
}

#[test]
fn an_installed_driver_loads_after_its_prefix_has_moved() {
    let sandbox = Sandbox::new();
    stdout(&mut sandbox.cranepipe(&["install", "--prefix", "staged"]));
    fs::rename(sandbox.path("staged"), sandbox.path("usr")).unwrap();
    let manifest = sandbox.path("usr/share/vulkan/icd.d/cranepipe_icd.json");
    let gpu = Gpu::open(&Options { manifest: Some(manifest), ..Options::default() }).unwrap();
    assert!(gpu.name().starts_with("cranepipe"));
}

#[test]
fn info_follows_the_settings() {
    let sandbox = Sandbox::new();
    let printed = stdout(
        sandbox.cranepipe(&["info"]).env("CRANEPIPE_SIMD", "128").env("CRANEPIPE_THREADS", "3"),
    );
    for expected in ["vectors:  128 bits", "threads:  3\n", "libvulkan.so"] {
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn the_demo_is_valid_vulkan_and_looks_like_the_picture_in_the_docs() {
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.path("vk_layer_settings.txt"),
        "khronos_validation.report_flags = error,warn,perf\nkhronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n",
    )
    .unwrap();
    let mut command = sandbox.cranepipe(&["demo", "-o", "my demo.png"]);
    assert_eq!(stdout(command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")), "");

    let (info, rendered) = decode(&sandbox.path("my demo.png"));
    assert_eq!((info.width, info.height), (1600, 800));
    let (_, published) = decode(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/demo.png"));
    // A change in rounding need not mean a new picture.
    let far_off =
        rendered.iter().zip(published).filter(|&(new, old)| new.abs_diff(old) > 4).count();
    assert!(far_off < rendered.len() / 1000, "{far_off} of {} values differ", rendered.len());
}

#[test]
fn a_bad_size_or_output_is_named() {
    let sandbox = Sandbox::new();
    assert!(failure(&mut sandbox.cranepipe(&["demo", "--size", "0x5"])).contains("from 1 to 8192"));
    let message =
        failure(&mut sandbox.cranepipe(&["demo", "--size", "8x8", "-o", "absent/demo.png"]));
    assert!(message.contains("cannot write absent/demo.png"), "{message}");
}

#[test]
fn compile_prints_each_form_of_each_stage() {
    let sandbox = Sandbox::new();
    let module = |name| format!("{}/shaders/spirv/{name}.spv", env!("CARGO_MANIFEST_DIR"));
    for (name, form, expected) in [
        ("paper.comp", "ir", "compute"),
        ("pipe.vert", "clif", "Cranelift IR of vertex"),
        ("crane.frag", "asm", "assembly of fragment"),
        ("empty.tese", "asm", "assembly of tessellation_evaluation"),
        ("empty.mesh", "ir", "mesh_"),
    ] {
        let printed = stdout(&mut sandbox.cranepipe(&["compile", &module(name), "--emit", form]));
        assert!(printed.contains(expected), "{name}: {printed}");
    }
    let message =
        failure(&mut sandbox.cranepipe(&["compile", &module("paper.comp"), "--entry", "other"]));
    assert!(message.contains(r#"the module has ["main"]"#), "{message}");
    fs::write(sandbox.path("text.spv"), "void main() {}").unwrap();
    let message = failure(&mut sandbox.cranepipe(&["compile", "text.spv"]));
    assert!(message.contains("text.spv: not a SPIR-V module"), "{message}");
}

#[test]
fn check_fails_on_a_report_from_any_process_below() {
    const TEST: &str = "check_fails_on_a_report_from_any_process_below";
    if std::env::var_os("CRANEPIPE_CHECK").is_some() {
        return write_past_a_buffer();
    }
    let sandbox = Sandbox::new();
    let checked = |script: &str| {
        let mut command = sandbox.cranepipe(&["run", "--check", "--", "sh", "-c", script]);
        command
            .arg(std::env::current_exe().unwrap())
            .args([TEST, env!("CARGO_BIN_EXE_cranepipe")])
            .output()
            .unwrap()
    };
    let faulty = checked(r#""$0" "$1"; true"#);
    let message = String::from_utf8_lossy(&faulty.stderr);
    assert!(
        message.contains("out-of-bounds write") && message.contains("made 1 report\n"),
        "{message}"
    );
    assert_eq!(faulty.status.code(), Some(1));
    let sound = checked(r#""$2" demo --size 64x32"#);
    assert!(sound.status.success(), "{sound:?}");
    assert_eq!(checked("exit 3").status.code(), Some(3));
    assert_eq!(checked("kill -TERM $$").status.code(), Some(143));
    let abandoned = checked(
        "trap 'echo stopped; exit' TERM; kill $PPID; for _ in $(seq 600); do sleep 0.1; done",
    );
    assert_eq!(abandoned.stdout, b"stopped\n");
}

fn write_past_a_buffer() {
    let text = "#version 450\nlayout(binding = 0) buffer Data { uint data[]; };\nvoid main() { data[4] = 1; }";
    let stage = vk::ShaderStageFlags::COMPUTE;
    let shader = Shader::new(stage, Source::glsl(stage, text).compile().unwrap());
    let gpu = Gpu::open(&Options { robustness: false, ..Options::default() }).unwrap();
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &gpu.buffer(16).unwrap())]).unwrap();
    let pipeline = gpu.compute_pipeline(&shader, &[&set]).unwrap();
    let dispatch = gpu.run(|commands| {
        commands.bind(&pipeline, &[&set]);
        commands.dispatch([1; 3]);
    });
    dispatch.unwrap();
}
