//! Shader modules, and the cache that keeps an entry point from being translated twice.

use std::sync::Arc;

use cranepipe_check::counting::{self, Account};
use cranepipe_codegen::{Cache, digest, guarded, host_width};
use cranepipe_ir::{self as ir, Op, ShaderOp, Stage, passes};

use cranepipe_spirv::{Marks, ModuleHash, ShaderIdentity, Widths};

use crate::variant::TextureUse;
use crate::{Error, PipelineLayout};

const CACHED_SHADERS: usize = 512;

static SHADERS: Cache<u128, Result<Arc<Shader>, Error>> = Cache::new(CACHED_SHADERS);

pub struct ShaderModule {
    module: Arc<cranepipe_spirv::Module>,
    hash: ModuleHash,
}

impl ShaderModule {
    pub fn new(words: &[u32]) -> Result<Self, Error> {
        let hash = ModuleHash::of(words);
        cranepipe_check::save_if_asked(hash, words);
        let module = guarded(|| cranepipe_spirv::Module::parse(words))??;
        Ok(Self { module: Arc::new(module), hash })
    }
}

/// An entry point, specialised and prepared for a stage to inline.
pub struct Shader {
    /// Its function still holds every [`ShaderOp`].
    pub ir: ir::Shader,
    pub identity: Arc<ShaderIdentity>,
    /// Equal for shaders that generate the same code, so it can stand for the shader in a cache's key.
    pub key: u128,
    /// Only the bindings that the shader uses.
    pub layout: PipelineLayout,
    /// Whether it stores or does atomics anywhere that another invocation group could see.
    pub writes_memory: bool,
    pub has_barriers: bool,
    /// Where its time goes, if executions are counted.
    pub account: Option<Account>,
    pub(crate) textures: Vec<TextureUse>,
}

impl Shader {
    /// `specialisation` pairs a constant's id with its bits, extended with zeros.
    pub fn new(
        module: &ShaderModule,
        stage: Stage,
        entry_point: &str,
        specialisation: &[(u32, u64)],
        subgroup_size: u32,
        layout: &PipelineLayout,
    ) -> Result<Arc<Self>, Error> {
        let source = digest((module.hash, stage, entry_point, specialisation, subgroup_size));
        SHADERS.get_or_insert_with(digest((source, layout)), || {
            guarded(|| {
                let widths = Widths { subgroup_size, register_lanes: host_width().lanes() };
                let mut shader = module.module.translate_for(
                    stage,
                    entry_point,
                    specialisation,
                    widths,
                    Marks { counts: counting::is_on(), checks: cranepipe_check::enabled() },
                )?;
                let identity = Arc::new(ShaderIdentity::new(
                    module.module.clone(),
                    module.hash,
                    entry_point,
                    specialisation,
                    &shader,
                ));
                // What the checks themselves store does not count.
                let only_checks_write =
                    cranepipe_check::enabled() && !shader.uses(Op::writes_device_memory);
                if cranepipe_check::enabled() {
                    let count = |binding| layout.get(&binding).map(|layout| layout.count);
                    cranepipe_check::instrument(&mut shader, &identity, &count);
                } else if !shader.print_formats.is_empty() {
                    let is_print = |op| matches!(op, Op::Shader(ShaderOp::Print(_)));
                    shader.function = ir::rewrite(&shader.function, |_, op, _, _| {
                        is_print(op).then(ir::Values::new)
                    });
                }
                shader.function = passes::prepare_shader(shader.function);
                let account = Account::open(&mut shader, &identity);
                passes::find_accumulations(&mut shader.function);
                let mut shader = Self::describe(shader, identity, account, source, layout);
                shader.writes_memory &= !only_checks_write;
                Ok(Arc::new(shader))
            })?
        })
    }

    fn describe(
        ir: ir::Shader,
        identity: Arc<ShaderIdentity>,
        account: Option<Account>,
        source: u128,
        pipeline_layout: &PipelineLayout,
    ) -> Self {
        let mut layout = PipelineLayout::new();
        let mut writes_memory = false;
        let mut has_barriers = false;
        ir.function.body.for_each_instruction(&mut |instruction| {
            writes_memory |= instruction.op.writes_device_memory();
            has_barriers |= instruction.op == Op::Barrier;
            if let Op::Shader(
                ShaderOp::Buffer(binding) | ShaderOp::Image(binding) | ShaderOp::Sampler(binding),
            ) = instruction.op
            {
                layout.extend(pipeline_layout.get_key_value(&binding));
            }
        });
        let textures = TextureUse::all_in(&ir.function);
        Self {
            key: digest((source, &layout)),
            ir,
            identity,
            layout,
            writes_memory,
            has_barriers,
            account,
            textures,
        }
    }
}
