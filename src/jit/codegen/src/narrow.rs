//! Drives Cranelift's own back end, for 128-bit vectors.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, Function, LibCall};
use cranelift_codegen::isa::{Builder, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::print_errors::pretty_error;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};
use cranepipe_host::sync::Lazy;
use cranepipe_simd::{Architecture, replace_stand_ins, table_named};

use crate::Error;
use crate::generated::{Generated, Relocation, Symbol};

/// Above this many instructions, the optimiser and the good allocator take more than linear time.
const HUGE_FUNCTION: usize = 30_000;
/// Three quarters of a worker's stack.
const LARGEST_FRAME: u32 = 12 << 20;

fn build_isa(cpu: Builder, optimise: bool) -> Result<OwnedTargetIsa, String> {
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
    type Isa = Lazy<Result<OwnedTargetIsa, String>>;
    static OPTIMISING: Isa = Lazy::new(|| build_isa(cranelift_native::builder()?, true));
    static FAST: Isa = Lazy::new(|| build_isa(cranelift_native::builder()?, false));
    let isa = if optimise { &*OPTIMISING } else { &*FAST };
    isa.clone().map_err(Error::Internal)
}

/// Gives the code, and its listing if that is wanted.
pub(crate) fn generate_for_host(
    function: Function,
    scratch_bytes: usize,
    wants_listing: bool,
) -> Result<(Generated, Option<String>), Error> {
    if function.dfg.num_insts() > HUGE_FUNCTION {
        match generate(function.clone(), &*host_isa(false)?, scratch_bytes, wants_listing) {
            // The fast allocator never reuses a spill slot, so the other's frame may still fit.
            Err(Error::FrameTooLarge(_)) => {}
            outcome => return outcome,
        }
    }
    generate(function, &*host_isa(true)?, scratch_bytes, wants_listing)
}

fn generate(
    function: Function,
    isa: &dyn TargetIsa,
    scratch_bytes: usize,
    wants_listing: bool,
) -> Result<(Generated, Option<String>), Error> {
    let mut context = Context::for_function(function);
    context.set_disasm(wants_listing);
    if let Err(error) = context.compile(isa, &mut ControlPlane::default()) {
        return Err(Error::Internal(pretty_error(error.func, error.inner)));
    }
    let compiled = context.take_compiled_code().expect("the function has just been compiled");
    let frame_bytes = compiled.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset);
    if frame_bytes > LARGEST_FRAME {
        return Err(Error::FrameTooLarge(frame_bytes));
    }
    let relocations = compiled.buffer.relocs().iter().map(|found| relocation(&context.func, found));
    let mut bytes = compiled.code_buffer().to_vec();
    if Architecture::HOST == Architecture::AArch64 {
        replace_stand_ins(&mut bytes);
    }
    let generated = Generated {
        bytes,
        entry: 0,
        scratch_bytes,
        relocations: relocations.collect::<Result<_, _>>()?,
    };
    Ok((generated, compiled.vcode))
}

fn relocation(function: &Function, found: &FinalizedMachReloc) -> Result<Relocation, Error> {
    let unexpected = || Error::Internal(format!("unexpected relocation {found:?}"));
    let (Reloc::Abs8, FinalizedRelocTarget::ExternalName(name), 0) =
        (found.kind, &found.target, found.addend)
    else {
        return Err(unexpected());
    };
    let symbol = match name {
        ExternalName::LibCall(LibCall::FmaF32) => Symbol::FusedFloat,
        ExternalName::LibCall(LibCall::FmaF64) => Symbol::FusedDouble,
        _ => Symbol::Table(table_named(function, name).ok_or_else(unexpected)?),
    };
    Ok(Relocation { offset: found.offset, symbol })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use cranelift_codegen::cursor::{Cursor, FuncCursor};
    use cranelift_codegen::ir::{InstBuilder, MemFlagsData, types};
    use cranepipe_abi::Worker;

    use super::*;
    use crate::{Code, Target, Width};

    #[test]
    fn a_cpu_without_fma_still_rounds_only_once() {
        let mut function = Function::new();
        function.signature.call_conv = cranelift_codegen::isa::CallConv::SystemV;
        function.signature.params = vec![cranelift_codegen::ir::AbiParam::new(types::I64); 3];
        let entry = function.dfg.make_block();
        function.layout.append_block(entry);
        let [.., address] = [(); 3].map(|()| function.dfg.append_block_param(entry, types::I64));
        let mut cursor = FuncCursor::new(&mut function).at_bottom(entry);
        for (ty, start) in [(types::F32X4, 0), (types::F64X2, 32)] {
            let [factor, addend] = [0, 16]
                .map(|offset| cursor.ins().load(ty, MemFlagsData::new(), address, start + offset));
            let result = cursor.ins().fma(factor, factor, addend);
            cursor.ins().store(MemFlagsData::new(), result, address, start);
        }
        cursor.ins().return_(&[]);
        let mut cpu = cranelift_native::builder_with_options(false).unwrap();
        cpu.enable("nehalem").unwrap();
        let (generated, _) = generate(function, &*build_isa(cpu, true).unwrap(), 0, false).unwrap();
        let saved = Generated::from_bytes(&generated.to_bytes()).unwrap();
        assert!(!saved.relocations.is_empty());
        let code =
            Code::install(&saved, Vec::new(), Target { width: Width::Bits128, lanes: 4 }).unwrap();

        #[repr(C)]
        struct Operands([[f32; 4]; 2], [[f64; 2]; 2]);
        let (float, double) = (f32::EPSILON, f64::EPSILON);
        let mut operands = Operands(
            [[1.0 + float; 4], [-1.0 - 2.0 * float; 4]],
            [[1.0 + double; 2], [-1.0 - 2.0 * double; 2]],
        );
        // SAFETY: the function touches only the operands.
        unsafe {
            code.call(&Worker { cancel: 0, scratch: 0 }, [&raw mut operands as u64, 0, 0, 0])
        };
        assert_eq!((operands.0[0], operands.1[0]), ([float * float; 4], [double * double; 2]));
    }
}
