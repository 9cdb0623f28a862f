//! Turns shader IR into installed machine code.

mod archive;
mod cache;
mod code;
mod digest;
mod narrow;
mod width;

use std::panic::{AssertUnwindSafe, catch_unwind};

use cranelift_codegen::ir;
use cranepipe_host::{add_to_perf_map, debug_settings, print_message, print_text};

use archive::Filing;
use code::Generated;

pub use archive::Archive;
pub use cache::Cache;
pub use code::Code;
pub use cranepipe_host::{DriverFloatMode, build_id, check_settings, stats};
pub use cranepipe_simd::{Target, Width};
pub use digest::digest;
pub use width::{cpu_width, host_width};

/// The passes recurse over nested control flow. A thread with less stack than this left borrows
/// a fresh one, whose untouched pages cost nothing.
const STACK_NEEDED: usize = 6 << 20;
const STACK_BORROWED: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no executable memory: {0}")]
    NoCodeMemory(String),
    #[error("this CPU has no {}-bit vectors", .0.bytes() * 8)]
    UnsupportedWidth(Width),
    #[error("the shader keeps so many values at once that they need {0} bytes of stack")]
    FrameTooLarge(u32),
    #[error("internal compiler error: {0}")]
    Internal(String),
}

/// Optimises, lowers and installs a function. Any thread may call this, in any state.
pub fn compile(mut function: cranepipe_ir::Function, target: Target) -> Result<Code, Error> {
    guarded(move || {
        let filing = Filing::of(&function, target);
        if let Some((generated, scratch_bytes)) = filing.as_ref().and_then(Filing::find) {
            return install(&function.name, &generated, scratch_bytes, target);
        }
        function.lane_count = Some(target.lanes);
        let function = cranepipe_ir::passes::optimise(function);
        if debug_settings().ir {
            print_text(&format!("{function}\n"));
        }
        let lowered = cranepipe_simd::lower(&function, target);
        let (generated, scratch_bytes) =
            generate(&function.name, lowered.function, lowered.scratch_bytes, target)?;
        if let Some(filing) = filing.filter(|_| function.tables.is_empty()) {
            filing.store(&generated, scratch_bytes);
        }
        let code = install(&function.name, &generated, scratch_bytes, target)?;
        Ok(code.with_tables(function.tables))
    })?
}

/// Runs part of the compiler in the driver's floating-point mode and on a large stack, counts its
/// time as compiling and not towards the time-out, and turns a panic into an error.
pub fn guarded<T>(task: impl FnOnce() -> T) -> Result<T, Error> {
    let _mode = DriverFloatMode::enter();
    let on_large_stack = || stacker::maybe_grow(STACK_NEEDED, STACK_BORROWED, task);
    let outcome = || cranepipe_host::untimed(|| catch_unwind(AssertUnwindSafe(on_large_stack)));
    stats::timed(stats::Activity::Compiling, outcome).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Error::Internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("panic").into())
    })
}

/// Generates and installs the code of Cranelift IR such as the lane builder writes.
pub fn compile_lowered(
    name: &str,
    function: ir::Function,
    scratch_bytes: usize,
    target: Target,
) -> Result<Code, Error> {
    let (generated, scratch_bytes) = generate(name, function, scratch_bytes, target)?;
    install(name, &generated, scratch_bytes, target)
}

/// Gives the code, and the scratch that it needs, which may be more than the function asked for.
fn generate(
    name: &str,
    function: ir::Function,
    mut scratch_bytes: usize,
    target: Target,
) -> Result<(Generated, usize), Error> {
    if target.width > cpu_width() {
        return Err(Error::UnsupportedWidth(target.width));
    }
    let debug = debug_settings();
    if debug.clif {
        print_text(&format!("; Cranelift IR of {name}\n{function}\n"));
    }
    let generated = if target.width == Width::Bits128 {
        narrow::generate_for_host(function, debug.asm)?
    } else {
        let code = cranepipe_wide::generate(&function, target.width, scratch_bytes);
        let code = code.map_err(|error| Error::Internal(error.to_string()))?;
        scratch_bytes = code.scratch_bytes;
        let listing = debug.asm.then(|| code.listing());
        Generated { bytes: code.bytes, entry: code.entry, relocations: Vec::new(), listing }
    };
    if let Some(listing) = &generated.listing {
        print_text(&format!("; assembly of {name}, {} lanes\n{listing}\n", target.lanes));
    }
    Ok((generated, scratch_bytes))
}

fn install(
    name: &str,
    generated: &Generated,
    scratch_bytes: usize,
    target: Target,
) -> Result<Code, Error> {
    let code = Code::install(generated, scratch_bytes, target)?;
    stats::count_function(code.size());
    if debug_settings().perf
        && let Err(error) = add_to_perf_map(name, code.address(), code.size())
    {
        print_message(format_args!("cannot write the perf map: {error}"));
    }
    Ok(code)
}
