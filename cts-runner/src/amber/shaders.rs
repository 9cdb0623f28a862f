//! Turns a script's shaders into SPIR-V with the installed glslang and SPIRV-Tools.

use std::io::ErrorKind;
use std::path::{Component, Path};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use ash::vk;
use cranepipe_harness::{Gpu, Source};

use super::error::CannotRun;
use super::requirements::require;
use super::script::{Language, Script, Shader, ShaderSource};
use super::settings::{Settings, spirv_version};
use crate::text::read_text;

/// Tried in turn for a shader that names no target. Little needs the versions between them.
const DEFAULT_TARGETS: [&str; 5] = ["spv1.0", "spv1.3", "spv1.4", "spv1.5", "spv1.6"];
/// The first minor version of Vulkan that takes each minor version of SPIR-V.
const VULKAN_FOR_SPIRV: [u32; 7] = [0, 1, 1, 1, 2, 2, 3];

pub struct Compiler<'a> {
    pub gpu: &'a Gpu,
    pub script: &'a Script,
    /// Where the script is, which its paths start from.
    pub folder: &'a Path,
    pub settings: &'a Settings,
}

impl Compiler<'_> {
    pub fn compile(&self, shader: &Shader) -> Result<Vec<u32>> {
        let words = match (&shader.source, shader.language) {
            (ShaderSource::File(path), Language::Binary) => {
                let path = self.folder.join(path);
                let bytes = std::fs::read(&path);
                let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
                self.validated(cranepipe_harness::words(&bytes)?)?
            }
            (ShaderSource::File(path), _) => {
                self.compile_text(shader, &read_text(&self.folder.join(path))?)?
            }
            (ShaderSource::Inline(text), _) => self.compile_text(shader, text)?,
        };
        let version = minor_version(&words);
        let is_supported = match vk::api_version_minor(self.gpu.properties().api_version) {
            0 => version == 0,
            1 => version <= 3 + u32::from(self.gpu.has_extension(ash::khr::spirv_1_4::NAME)),
            2 => version <= 5,
            _ => true,
        };
        require(is_supported, format_args!("SPIR-V 1.{version}"))?;
        Ok(words)
    }

    fn compile_text(&self, shader: &Shader, text: &str) -> Result<Vec<u32>> {
        if shader.language == Language::Hex {
            return self.validated(from_hex(text)?);
        }
        if let Some(target) = shader.target.as_ref().or(self.settings.default_target.as_ref()) {
            return self.translate(shader, text, target);
        }
        let mut errors = Vec::new();
        for target in DEFAULT_TARGETS {
            match self.translate(shader, text, target) {
                Err(error) if !error.is::<CannotRun>() => errors.push(error),
                result => return result,
            }
        }
        // An old version complains of what is new, and a new one of what has been dropped. The
        // complaint that most of them share is the real fault.
        let texts: Vec<String> = errors.iter().map(ToString::to_string).collect();
        let votes = |text: &&String| texts.iter().filter(|other| other == text).count();
        Err(anyhow!(texts.iter().max_by_key(votes).cloned().unwrap_or_default()))
    }

    fn translate(&self, shader: &Shader, text: &str, target: &str) -> Result<Vec<u32>> {
        let version = spirv_version(target)?;
        let stage = shader.stage.unwrap_or(vk::ShaderStageFlags::ALL);
        if shader.language == Language::Assembly {
            let target = format!("spv1.{version}");
            return self.validated(run_compiler(Source::assembly(stage, text).target(&target))?);
        }
        let vulkan = VULKAN_FOR_SPIRV[version as usize];
        let target = format!("vulkan1.{vulkan}spv1.{version}");
        let source = Source::glsl(stage, text).target(&target);
        if shader.language == Language::Glsl {
            return run_compiler(source);
        }
        let virtual_files = self.write_virtual_files()?;
        let [first, second] = [virtual_files.path(), &Path::new(".").join(self.folder)]
            .map(|folder| format!("-I{}", folder.display()));
        // glslang searches the folder that was named last before the others.
        run_compiler(Source { arguments: &["-D", "-e", "main", &second, &first], ..source })
    }

    fn write_virtual_files(&self) -> Result<tempfile::TempDir> {
        let folder = tempfile::tempdir().map_err(|error| tool_error(error.into()))?;
        for (name, text) in &self.script.virtual_files {
            let mut parts = Path::new(name).components();
            ensure!(
                parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
                "the virtual file `{name}` must have a relative path without `..`"
            );
            cranepipe_harness::write_atomically(&folder.path().join(name), text.as_bytes())
                .map_err(tool_error)?;
        }
        Ok(folder)
    }

    /// Only SPIR-V that a person wrote is validated, by the rules that hold in any environment.
    fn validated(&self, words: Vec<u32>) -> Result<Vec<u32>> {
        if self.settings.validate_spirv {
            let target = format!("spv1.{}", minor_version(&words));
            let layouts = ["--scalar-block-layout", "--workgroup-scalar-block-layout"];
            run_tool(
                Command::new("spirv-val").args(["--target-env", &target]).args(layouts),
                &words,
            )?;
        }
        Ok(words)
    }
}

pub fn optimize(words: &[u32], passes: &[String]) -> Result<Vec<u32>> {
    if passes.is_empty() {
        return Ok(words.to_vec());
    }
    let mut command = Command::new("spirv-opt");
    cranepipe_harness::words(&run_tool(command.args(passes).args(["-o", "-"]), words)?)
}

/// A module's second word is its version, with the minor number in the second byte.
fn minor_version(words: &[u32]) -> u32 {
    words.get(1).map_or(0, |version| version >> 8 & 0xff)
}

fn from_hex(text: &str) -> Result<Vec<u32>> {
    let byte = |word: &str| {
        u8::from_str_radix(word.trim_start_matches("0x"), 16)
            .map_err(|_| anyhow!("`{word}` is not a byte in hexadecimal"))
    };
    let bytes = text.split_whitespace().map(byte).collect::<Result<Vec<u8>>>()?;
    cranepipe_harness::words(&bytes)
}

fn run_compiler(source: Source<'_>) -> Result<Vec<u32>> {
    source.compile().map_err(tool_error)
}

/// Runs one of SPIRV-Tools on a module, and returns what it prints.
fn run_tool(command: &mut Command, words: &[u32]) -> Result<Vec<u8>> {
    let tool = command.get_program().display().to_string();
    let module = save(words).context("cannot save a module").map_err(CannotRun::because)?;
    let output = (command.arg(module.path()).output())
        .with_context(|| format!("cannot run {tool} (in Debian's spirv-tools)"))
        .map_err(tool_error)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{tool} failed: {}", complaint.trim_end());
    Ok(output.stdout)
}

fn save(words: &[u32]) -> std::io::Result<tempfile::NamedTempFile> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))?;
    Ok(file)
}

/// Tells a machine that cannot start a tool, or store its files, from a tool that complains. The
/// first complaint joins the first line.
fn tool_error(error: anyhow::Error) -> anyhow::Error {
    use ErrorKind::{
        NotFound, OutOfMemory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
        WouldBlock,
    };
    let text = format!("{error:#}");
    match error.downcast_ref().map(std::io::Error::kind) {
        Some(
            NotFound | PermissionDenied | OutOfMemory | WouldBlock | StorageFull | QuotaExceeded
            | ReadOnlyFilesystem,
        ) => CannotRun::because(error),
        _ => anyhow!(text.replace("stdin:", "line ").replacen('\n', " ", 1).trim_end().to_owned()),
    }
}
