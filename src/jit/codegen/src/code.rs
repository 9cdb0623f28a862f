//! Installed machine code.

use std::fmt;

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::CallConv;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use cranepipe_abi::{Entry, Worker};
use cranepipe_host::sync::Mutex;
use cranepipe_ir::TableContents;
use cranepipe_simd::Target;

use crate::generated::Generated;
use crate::{Error, narrow};

/// Enough for a whole vector of constants.
const ALIGNMENT: u64 = 64;

/// One function in executable memory, which is freed when this is dropped.
pub struct Code {
    entry: Entry,
    length: usize,
    scratch_bytes: usize,
    target: Target,
    _pages: ExecutablePages,
    /// Their addresses are in the code.
    _tables: Vec<TableContents>,
}

/// The lock only makes the module shareable.
struct ExecutablePages(Mutex<Option<Box<JITModule>>>);

impl ExecutablePages {
    /// Also gives where the copy of `bytes` starts.
    fn new(bytes: &[u8]) -> Result<(Self, *const u8), Error> {
        let no_memory = |error: ModuleError| Error::NoCodeMemory(error.to_string());
        let builder = JITBuilder::with_isa(narrow::host_isa(true)?, default_libcall_names());
        // Owning the module from the start frees its memory after an error too.
        let mut pages = Self(Mutex::new(None));
        let module = pages.0.get_mut().insert(Box::new(JITModule::new(builder)));
        let signature = Signature::new(CallConv::SystemV);
        let function = module.declare_anonymous_function(&signature).map_err(no_memory)?;
        module.define_function_bytes(function, ALIGNMENT, bytes, &[]).map_err(no_memory)?;
        module.finalize_definitions().map_err(no_memory)?;
        let start = module.get_finalized_function(function);
        Ok((pages, start))
    }
}

/// Takes cranelift-jit through all that installing code does.
pub(crate) fn install_a_trial_page() {
    // If this fails then so will installing real code, whose caller can report it.
    let _ = ExecutablePages::new(&[0]);
}

impl Drop for ExecutablePages {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().take() {
            // SAFETY: whoever calls the entry point must keep the `Code` alive meanwhile.
            unsafe { module.free_memory() };
        }
    }
}

impl Code {
    pub(crate) fn install(
        generated: &Generated,
        tables: Vec<TableContents>,
        target: Target,
    ) -> Result<Self, Error> {
        let table_addresses: Vec<_> = tables.iter().map(TableContents::address).collect();
        let bytes = generated
            .linked(&table_addresses)
            .ok_or_else(|| Error::Internal("a relocation is out of range".into()))?;
        let (pages, start) = ExecutablePages::new(&bytes)?;
        let address = start.wrapping_add(generated.entry);
        Ok(Self {
            // SAFETY: the memory is now executable, and holds a function with this signature.
            entry: unsafe { std::mem::transmute::<*const u8, Entry>(address) },
            length: bytes.len() - generated.entry,
            scratch_bytes: generated.scratch_bytes,
            target,
            _pages: pages,
            _tables: tables,
        })
    }

    /// Valid for as long as `self` lives.
    #[inline]
    pub fn entry(&self) -> Entry {
        self.entry
    }

    /// The entry point as a number, to hand to generated code that calls this as a routine.
    #[inline]
    pub fn address(&self) -> u64 {
        self.entry as usize as u64
    }

    /// How much [`Worker::scratch`] the function needs.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    #[inline]
    pub fn target(&self) -> Target {
        self.target
    }

    /// The size of the machine code, in bytes.
    pub fn size(&self) -> usize {
        self.length
    }

    /// Runs a function that is not a routine.
    ///
    /// # Safety
    ///
    /// The worker has enough scratch, every address that the function reaches through `parameters`
    /// is valid, and the thread is in the driver's floating-point mode.
    #[inline]
    pub unsafe fn call(&self, worker: &Worker, parameters: [u64; 4]) {
        let [first, second, third, fourth] = parameters;
        // SAFETY: the caller's promise.
        unsafe { (self.entry)(worker, std::ptr::null_mut(), first, second, third, fourth) }
    }
}

/// What generated code takes as its first argument, or `None` if the system has not that much scratch.
#[inline]
pub fn context(worker: &mut cranepipe_host::Worker<'_>, scratch_bytes: usize) -> Option<Worker> {
    let scratch = worker.scratch(scratch_bytes)?.as_ptr() as u64;
    Some(Worker { cancel: worker.cancel_flag().as_ptr() as u64, scratch })
}

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes of code at {:#x}", self.length, self.address())
    }
}
