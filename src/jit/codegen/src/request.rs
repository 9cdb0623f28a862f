//! Asks for a pipeline's code, which may come from memory, from a pipeline cache or from the compiler.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use cranepipe_host::debug_settings;
use cranepipe_host::sync::Mutex;
use cranepipe_ir::Function;

use crate::archive::Record;
use crate::generated::Generated;
use crate::{Archive, Cache, Code, Error, Target, digest, generate, guarded, install};

/// Goes with every function that one pipeline asks for, and learns where their code came from.
///
/// The default has no pipeline cache and may compile, which suits code that a draw needs at once.
#[derive(Default)]
pub struct Request<'a> {
    cache: Option<&'a Archive>,
    must_not_compile: bool,
    shortfall: Mutex<Shortfall>,
}

/// What a pipeline needed and did not get from its cache.
#[derive(Default)]
struct Shortfall {
    records: Vec<Record>,
    needs_compiler: bool,
}

impl<'a> Request<'a> {
    /// With `must_not_compile`, asking for code that is neither in memory nor in `cache` gives
    /// [`Error::CompileRequired`].
    pub fn new(cache: Option<&'a Archive>, must_not_compile: bool) -> Self {
        Self { cache, must_not_compile, shortfall: Mutex::default() }
    }

    /// Notes that the pipeline needs the compiler, now or at its first use, unless that is forbidden.
    pub fn require_compiler(&self) -> Result<(), Error> {
        if self.must_not_compile {
            return Err(Error::CompileRequired);
        }
        self.shortfall.lock().needs_compiler = true;
        Ok(())
    }

    /// Adds to the cache what it lacked, and says whether it had everything.
    ///
    /// Nothing is added before this, so pipelines that are made side by side get answers that do
    /// not depend on which is faster.
    pub fn finish(self) -> bool {
        let Some(cache) = self.cache else { return false };
        let Shortfall { records, needs_compiler } = self.shortfall.into_inner();
        let had_everything = records.is_empty() && !needs_compiler;
        for record in records {
            cache.insert(record);
        }
        had_everything
    }

    fn note_use(&self, record: &Record) {
        if self.cache.is_some_and(|cache| cache.find(record.key).is_none()) {
            self.shortfall.lock().records.push(record.clone());
        }
    }

    fn load_or_compile(&self, function: Function, target: Target) -> Result<Installed, Error> {
        let key = digest((&function, target));
        let name = function.name.clone();
        let tables = function.tables.clone();
        let debug = debug_settings();
        let wants_listings = debug.ir || debug.clif || debug.asm;
        let saved = self.cache.filter(|_| !wants_listings).and_then(|cache| cache.find(key));
        let generated = match saved.and_then(|record| Generated::from_bytes(&record.contents)) {
            Some(generated) => generated,
            None => {
                self.require_compiler()?;
                generate(function, target, cranepipe_wide::Effort::Quick)?
            }
        };
        let code = install(&name, &generated, tables, target)?;
        let record = Record { key, contents: generated.to_bytes().into() };
        Ok(Installed { code: Arc::new(code), record })
    }
}

struct Installed {
    code: Arc<Code>,
    /// Kept for a later pipeline that uses the same code with another cache.
    record: Record,
}

/// One function, which is made once, for the first request that can.
#[derive(Default)]
pub struct LazyCode {
    outcome: OnceLock<Result<Installed, Error>>,
    /// Held while making it. The `OnceLock` cannot serve, since an attempt may be given up.
    turn: Mutex<()>,
}

impl LazyCode {
    /// Every call must pass the same target, and build the same function.
    #[inline]
    pub fn get(
        &self,
        request: &Request<'_>,
        target: Target,
        build: impl FnOnce() -> Function,
    ) -> Result<&Arc<Code>, Error> {
        let outcome = match self.outcome.get() {
            Some(outcome) => outcome,
            None => self.make(|| guarded(|| request.load_or_compile(build(), target))?)?,
        };
        let installed = outcome.as_ref().map_err(Error::clone)?;
        request.note_use(&installed.record);
        Ok(&installed.code)
    }

    /// The outer error is one that the next attempt may not meet, and is not kept.
    #[cold]
    fn make(
        &self,
        attempt: impl FnOnce() -> Result<Installed, Error>,
    ) -> Result<&Result<Installed, Error>, Error> {
        let _turn = self.turn.lock();
        if let Some(outcome) = self.outcome.get() {
            return Ok(outcome);
        }
        match attempt() {
            Err(error @ (Error::CompileRequired | Error::NoCodeMemory(_))) => Err(error),
            outcome => Ok(self.outcome.get_or_init(|| outcome)),
        }
    }
}

/// A process's functions of one kind, by a key that decides the target and the function.
pub type CodeCache<K> = Cache<K, Arc<LazyCode>>;

impl<K: Hash + Eq> CodeCache<K> {
    pub fn code(
        &self,
        key: K,
        request: &Request<'_>,
        target: Target,
        build: impl FnOnce() -> Function,
    ) -> Result<Arc<Code>, Error> {
        self.get_or_insert_with(key, Arc::default).get(request, target, build).cloned()
    }
}
