//! Turns shader IR into installed machine code.

mod archive;
mod cache;
mod code;
mod digest;
mod generated;
mod narrow;
mod request;
mod width;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use cranelift_codegen::ir;
use cranepipe_host::sync::{Lazy, without_fork};
use cranepipe_host::{
    DriverFloatMode, add_to_perf_map, debug_settings, print_message, print_text, stats,
};
use cranepipe_ir::{Function, TableContents};
use cranepipe_wide::{Effort, TableUse};

use generated::{Generated, Relocation, Symbol};

pub use archive::Archive;
pub use cache::Cache;
pub use code::{Code, context};
pub use cranepipe_simd::{Architecture, Target, Width};
pub use digest::digest;
pub use request::{CodeCache, LazyCode, Request};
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
    #[error("the code would have to be compiled")]
    CompileRequired,
    #[error("internal compiler error: {0}")]
    Internal(String),
}

/// Optimises, lowers and installs a function. Any thread may call this, in any state.
///
/// This is for code that running work asks for. A pipeline's code goes through a [`Request`].
pub fn compile(function: Function, target: Target) -> Result<Code, Error> {
    compile_with(Effort::Quick, function, target)
}

fn compile_with(effort: Effort, function: Function, target: Target) -> Result<Code, Error> {
    guarded(move || {
        let name = function.name.clone();
        let tables = function.tables.clone();
        install(&name, &generate(function, target, effort)?, tables, target)
    })?
}

/// Compiles a faster form of code that already works. The first failure in a process gets a message.
pub fn compile_faster(target: Target, build: impl FnOnce() -> Function) -> Option<Code> {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    let outcome =
        guarded(build).and_then(|function| compile_with(Effort::Thorough, function, target));
    if let Err(error) = &outcome
        && !HAS_COMPLAINED.swap(true, Ordering::Relaxed)
    {
        print_message(format_args!("a shader keeps its slower code: {error}"));
    }
    outcome.ok()
}

/// Generates and installs the code of Cranelift IR such as the lane builder writes.
pub fn compile_lowered(
    name: &str,
    function: ir::Function,
    scratch_bytes: usize,
    target: Target,
) -> Result<Code, Error> {
    let generated = run_back_end(name, function, scratch_bytes, target, Effort::Quick)?;
    install(name, &generated, Vec::new(), target)
}

/// Runs part of the compiler in the driver's floating-point mode and on a large stack, counts its
/// time as compiling and not towards the time-out, and turns a panic into an error.
pub fn guarded<T>(task: impl FnOnce() -> T) -> Result<T, Error> {
    let _mode = DriverFloatMode::enter();
    let prepared_task = || {
        prepare_libraries();
        task()
    };
    let on_large_stack = || stacker::maybe_grow(STACK_NEEDED, STACK_BORROWED, prepared_task);
    let outcome = || cranepipe_host::untimed(|| catch_unwind(AssertUnwindSafe(on_large_stack)));
    stats::timed(stats::Activity::Compiling, outcome).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        Error::Internal(formatted.or(literal).unwrap_or("panic").into())
    })
}

/// iced-x86 and cranelift-jit set up globals at first use, and make other threads wait meanwhile.
/// A child that was forked just then would wait for ever, so this is done while no fork can happen.
fn prepare_libraries() {
    static PREPARED: Lazy<()> = Lazy::new(|| {
        let needs_wide = is_wide(host_width());
        let wants_listings = debug_settings().asm;
        without_fork(|| {
            if needs_wide {
                cranepipe_wide::build_tables(wants_listings);
            }
            code::install_a_trial_page();
        });
    });
    *PREPARED
}

fn generate(mut function: Function, target: Target, effort: Effort) -> Result<Generated, Error> {
    function.lane_count = Some(target.lanes);
    let function = cranepipe_ir::passes::optimise(function);
    if debug_settings().ir {
        print_text(&format!("{function}\n"));
    }
    let lowered = cranepipe_simd::lower(&function, target);
    run_back_end(&function.name, lowered.function, lowered.scratch_bytes, target, effort)
}

/// The code may need more scratch than the `scratch_bytes` that the function itself uses.
fn run_back_end(
    name: &str,
    function: ir::Function,
    scratch_bytes: usize,
    target: Target,
    effort: Effort,
) -> Result<Generated, Error> {
    if target.width > cpu_width() {
        return Err(Error::UnsupportedWidth(target.width));
    }
    let debug = debug_settings();
    if debug.clif {
        print_text(&format!("; Cranelift IR of {name}\n{function}\n"));
    }
    let (generated, listing) = if is_wide(target.width) {
        generate_wide(&function, target.width, scratch_bytes, effort, debug.asm)?
    } else {
        narrow::generate_for_host(function, scratch_bytes, debug.asm)?
    };
    if let Some(listing) = listing {
        print_text(&format!("; assembly of {name}, {} lanes\n{listing}\n", target.lanes));
    }
    Ok(generated)
}

/// Naming the architecture lets the linker leave the wide code generator out of the others' builds.
fn is_wide(width: Width) -> bool {
    Architecture::HOST == Architecture::X86_64 && width > Width::Bits128
}

fn generate_wide(
    function: &ir::Function,
    width: Width,
    scratch_bytes: usize,
    effort: Effort,
    wants_listing: bool,
) -> Result<(Generated, Option<String>), Error> {
    let code = cranepipe_wide::generate(function, width, scratch_bytes, effort)
        .map_err(|error| Error::Internal(error.to_string()))?;
    let listing = wants_listing.then(|| code.listing());
    let relocation = |&TableUse { offset, table }: &TableUse| Relocation {
        offset,
        symbol: Symbol::Table(table),
    };
    let generated = Generated {
        bytes: code.bytes,
        entry: code.entry,
        scratch_bytes: code.scratch_bytes,
        relocations: code.table_uses.iter().map(relocation).collect(),
    };
    Ok((generated, listing))
}

fn install(
    name: &str,
    generated: &Generated,
    tables: Vec<TableContents>,
    target: Target,
) -> Result<Code, Error> {
    let code = Code::install(generated, tables, target)?;
    stats::count_function(code.size());
    if debug_settings().perf
        && let Err(error) = add_to_perf_map(name, code.address(), code.size())
    {
        print_message(format_args!("cannot write the perf map: {error}"));
    }
    Ok(code)
}
