//! Turns GLSL and SPIR-V assembly into SPIR-V with the installed glslang and SPIRV-Tools.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use ash::vk::ShaderStageFlags as Stage;

use crate::newer_assembly::{with_raw_words, without_separators};

/// Each stage, and how the names of its files end.
const SUFFIXES: [(Stage, &str); 14] = [
    (Stage::VERTEX, "vert"),
    (Stage::TESSELLATION_CONTROL, "tesc"),
    (Stage::TESSELLATION_EVALUATION, "tese"),
    (Stage::GEOMETRY, "geom"),
    (Stage::TASK_EXT, "task"),
    (Stage::MESH_EXT, "mesh"),
    (Stage::FRAGMENT, "frag"),
    (Stage::COMPUTE, "comp"),
    (Stage::RAYGEN_KHR, "rgen"),
    (Stage::INTERSECTION_KHR, "rint"),
    (Stage::ANY_HIT_KHR, "rahit"),
    (Stage::CLOSEST_HIT_KHR, "rchit"),
    (Stage::MISS_KHR, "rmiss"),
    (Stage::CALLABLE_KHR, "rcall"),
];

/// The six stages of ray-tracing pipelines, whose bits are consecutive.
pub const RAY_STAGES: Stage =
    Stage::from_raw(2 * Stage::CALLABLE_KHR.as_raw() - Stage::RAYGEN_KHR.as_raw());

pub fn stage_of_suffix(suffix: &str) -> Option<Stage> {
    SUFFIXES.iter().find(|(_, known)| *known == suffix).map(|&(stage, _)| stage)
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Assembly,
}

/// The text of a shader, and how to compile it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Source<'a> {
    pub language: Language,
    pub stage: Stage,
    pub text: &'a str,
    /// `vulkan1.0` to `vulkan1.3`, `vulkan1.1spv1.4`, or `spv1.0` to `spv1.6`.
    pub target: &'a str,
    /// More arguments for the tool, such as `-g` or `-DNAME=1`.
    pub arguments: &'a [&'a str],
}

impl<'a> Source<'a> {
    /// GLSL for Vulkan 1.1, which gives SPIR-V 1.3. Task, mesh and ray stages need a later version,
    /// and get Vulkan 1.2's SPIR-V 1.5.
    pub fn glsl(stage: Stage, text: &'a str) -> Self {
        let target = match stage {
            Stage::TASK_EXT | Stage::MESH_EXT => "vulkan1.2",
            _ if RAY_STAGES.contains(stage) => "vulkan1.2",
            _ => "vulkan1.1",
        };
        Self { language: Language::Glsl, stage, text, target, arguments: &[] }
    }

    /// Assembly, of the version that [`Self::glsl`] gives.
    pub fn assembly(stage: Stage, text: &'a str) -> Self {
        Self { language: Language::Assembly, ..Self::glsl(stage, text) }
    }

    pub fn target(self, target: &'a str) -> Self {
        Self { target, ..self }
    }

    /// Runs the tool. An error carries its diagnostics.
    pub fn compile(&self) -> Result<Vec<u32>> {
        let (mut command, package) = match self.language {
            Language::Glsl => (self.glslang()?, "glslang-tools"),
            Language::Assembly => {
                let mut command = Command::new("spirv-as");
                command.args(["--target-env", self.target, "-"]);
                (command, "spirv-tools")
            }
        };
        let text = match self.language {
            Language::Glsl => self.text.into(),
            Language::Assembly => with_raw_words(self.text),
        };
        let tool = command.get_program().display().to_string();
        // glslang keeps standard output for its log, so the module comes back in a file.
        let file = tempfile::NamedTempFile::new()
            .context("cannot make a temporary file")?
            .into_temp_path();
        let mut child = (command.args(self.arguments).arg("-o").arg(&file))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {tool} (in Debian's {package})"))?;
        // Both tools read all their input before they write. One that rejects its arguments
        // closes the pipe, and its own message says more than that error does.
        let sent = child.stdin.take().context("no pipe")?.write_all(text.as_bytes());
        let output = child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "{tool} failed:\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        sent?;
        let module = words(&std::fs::read(&file)?)?;
        Ok(match self.language {
            Language::Glsl => module,
            Language::Assembly => without_separators(&module),
        })
    }

    /// Like [`Self::compile`], but keeps modules in `folder`: glslang takes long to start.
    pub fn compile_cached(&self, folder: &Path) -> Result<Vec<u32>> {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let path = folder.join(format!("{:016x}.spv", hasher.finish()));
        if let Ok(bytes) = std::fs::read(&path) {
            return words(&bytes);
        }
        let module = self.compile()?;
        crate::write_atomically(&path, bytemuck::cast_slice(&module))?;
        Ok(module)
    }

    fn glslang(&self) -> Result<Command> {
        let Some((_, stage)) = SUFFIXES.iter().find(|(stage, _)| *stage == self.stage) else {
            bail!("GLSL for the stage {:?} is not supported", self.stage)
        };
        let mut command = Command::new("glslangValidator");
        command.args(["-V", "--quiet", "--stdin", "-S", stage]);
        let (vulkan, spirv) = self.target.split_once("spv").unwrap_or((self.target, ""));
        if !vulkan.is_empty() {
            command.args(["--target-env", vulkan]);
        }
        if !spirv.is_empty() {
            command.args(["--target-env", &format!("spirv{spirv}")]);
        }
        Ok(command)
    }
}

/// The words of a SPIR-V file.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    ash::util::read_spv(&mut std::io::Cursor::new(bytes)).context("not a SPIR-V module")
}
