//! The command's shaders, as committed SPIR-V, so that installing it needs no GLSL compiler.

use anyhow::Result;
use cranepipe_harness::{Shader, vk::ShaderStageFlags as Stage, words};

pub struct Module {
    #[cfg(test)]
    name: &'static str,
    stage: Stage,
    spirv: &'static [u8],
}

impl Module {
    pub fn shader(&self) -> Result<Shader> {
        Ok(Shader::new(self.stage, words(self.spirv)?))
    }
}

macro_rules! modules {
    ($($constant:ident = $stage:ident $name:literal;)*) => {
        $(pub const $constant: Module = Module {
            #[cfg(test)]
            name: $name,
            stage: Stage::$stage,
            spirv: include_bytes!(concat!("../../shaders/spirv/", $name, ".spv")),
        };)*

        #[cfg(test)]
        const ALL: &[Module] = &[$($constant),*];
    };
}

modules! {
    PAPER = COMPUTE "paper.comp";
    BACKDROP_VERTEX = VERTEX "backdrop.vert";
    BACKDROP_FRAGMENT = FRAGMENT "backdrop.frag";
    PIPE_VERTEX = VERTEX "pipe.vert";
    PIPE_FRAGMENT = FRAGMENT "pipe.frag";
    CRANE_VERTEX = VERTEX "crane.vert";
    CRANE_FRAGMENT = FRAGMENT "crane.frag";
    DEVELOP = COMPUTE "develop.comp";
    EMPTY_CONTROL = TESSELLATION_CONTROL "empty.tesc";
    EMPTY_EVALUATION = TESSELLATION_EVALUATION "empty.tese";
    EMPTY_MESH = MESH_EXT "empty.mesh";
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use cranepipe_harness::Source;

    /// Each module carries its source as debug information, so the check holds for any glslang.
    #[test]
    fn the_committed_spirv_is_current() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders");
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        for module in super::ALL {
            let text = read("common.glsl") + &read(module.name);
            if String::from_utf8_lossy(module.spirv).contains(&format!("{text}\0")) {
                continue;
            }
            let update = std::env::var_os("UPDATE_SHADERS").is_some();
            assert!(update, "{} has changed: run this test with UPDATE_SHADERS=1", module.name);
            let spirv = Source { arguments: &["-g"], ..Source::glsl(module.stage, &text) }
                .compile()
                .unwrap();
            let bytes: Vec<u8> = spirv.into_iter().flat_map(u32::to_le_bytes).collect();
            std::fs::write(folder.join(format!("spirv/{}.spv", module.name)), bytes).unwrap();
        }
    }
}
