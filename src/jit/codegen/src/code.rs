//! Installed machine code.

use std::fmt;
use std::sync::Arc;

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::CallConv;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, ModuleReloc, default_libcall_names};
use cranepipe_abi::{Entry, Worker};
use cranepipe_host::sync::Mutex;
use cranepipe_simd::Target;

use crate::{Error, narrow};

/// Enough for a whole vector of constants.
const ALIGNMENT: u64 = 64;

/// What a back end makes: a function with the signature of [`Entry`], and its constants.
pub(crate) struct Generated {
    pub bytes: Vec<u8>,
    pub entry: usize,
    pub relocations: Vec<ModuleReloc>,
    pub listing: Option<String>,
}

/// One function in executable memory, which is freed when this is dropped.
pub struct Code {
    entry: Entry,
    length: usize,
    scratch_bytes: usize,
    target: Target,
    _pages: Pages,
    _tables: Vec<Arc<[u32]>>,
}

/// The lock only makes the module shareable.
struct Pages(Mutex<Option<Box<JITModule>>>);

impl Drop for Pages {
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
        scratch_bytes: usize,
        target: Target,
    ) -> Result<Self, Error> {
        let Generated { bytes, entry, relocations, .. } = generated;
        let no_memory = |error: ModuleError| Error::NoCodeMemory(error.to_string());
        let mut pages = Pages(Mutex::new(None));
        let mut builder = JITBuilder::with_isa(narrow::host_isa(true)?, default_libcall_names());
        builder.symbol_lookup_fn(Box::new(narrow::library_function));
        let module = pages.0.get_mut().insert(Box::new(JITModule::new(builder)));
        let signature = Signature::new(CallConv::SystemV);
        let function = module.declare_anonymous_function(&signature).map_err(no_memory)?;
        module.define_function_bytes(function, ALIGNMENT, bytes, relocations).map_err(no_memory)?;
        module.finalize_definitions().map_err(no_memory)?;
        let address = module.get_finalized_function(function).wrapping_add(*entry);
        let length = bytes.len() - entry;
        // SAFETY: the memory is now executable, and holds a function with this signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(address) };
        Ok(Self { entry, length, scratch_bytes, target, _pages: pages, _tables: Vec::new() })
    }

    /// Keeps alive the tables whose addresses are in the code.
    pub(crate) fn with_tables(self, tables: Vec<Arc<[u32]>>) -> Self {
        Self { _tables: tables, ..self }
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

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes of code at {:#x}", self.length, self.address())
    }
}
