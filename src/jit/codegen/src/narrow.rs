//! Drives Cranelift's own back end, for 128-bit vectors.

use std::sync::OnceLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::{Builder, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{FuncId, ModuleReloc};

use crate::Error;
use crate::code::Generated;

/// Above this many instructions, the optimiser and the good allocator take more than linear time.
const HUGE_FUNCTION: usize = 30_000;

pub(crate) fn build_isa(cpu: Builder, optimise: bool) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", if optimise { "speed" } else { "none" }),
        ("regalloc_algorithm", if optimise { "backtracking" } else { "single_pass" }),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        // A loop that waits for another thread must load again each time round.
        ("enable_alias_analysis", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
        ("is_pic", "false"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cpu.finish(settings::Flags::new(flags));
    isa.map_err(|error| error.to_string())
}

pub(crate) fn host_isa(optimise: bool) -> Result<OwnedTargetIsa, Error> {
    static ISAS: [OnceLock<Result<OwnedTargetIsa, String>>; 2] = [const { OnceLock::new() }; 2];
    ISAS[usize::from(optimise)]
        .get_or_init(|| build_isa(cranelift_native::builder()?, optimise))
        .clone()
        .map_err(Error::Internal)
}

pub(crate) fn isa_for(function: &Function) -> Result<OwnedTargetIsa, Error> {
    host_isa(function.dfg.num_insts() < HUGE_FUNCTION)
}

pub(crate) fn generate(
    function: Function,
    isa: &dyn TargetIsa,
    wants_listing: bool,
) -> Result<Generated, Error> {
    let mut context = Context::for_function(function);
    context.set_disasm(wants_listing);
    if let Err(error) = context.compile(isa, &mut ControlPlane::default()) {
        return Err(Error::Internal(cranelift_codegen::print_errors::pretty_error(
            error.func,
            error.inner,
        )));
    }
    let compiled = context.take_compiled_code().expect("the function has just been compiled");
    let relocation = |each| ModuleReloc::from_mach_reloc(each, &context.func, FuncId::from_u32(0));
    let relocations = compiled.buffer.relocs().iter().map(relocation).collect();
    Ok(Generated {
        bytes: compiled.code_buffer().to_vec(),
        entry: 0,
        relocations,
        listing: compiled.vcode,
    })
}

/// What Cranelift calls for each lane on a CPU that cannot fuse a multiplication and an addition.
pub(crate) fn library_function(name: &str) -> Option<*const u8> {
    extern "C" fn fused_float(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }
    extern "C" fn fused_double(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }
    match name {
        "fmaf" => Some(fused_float as *const u8),
        "fma" => Some(fused_double as *const u8),
        _ => None,
    }
}
