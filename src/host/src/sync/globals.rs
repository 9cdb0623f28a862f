//! The two kinds of `static` that the child of a `fork` can always use.
//!
//! Each publishes its value with one store of a pointer, so a child sees all of it or none.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Mutex, fork};

/// A pointer to a value that is never freed, or null.
struct Published<T> {
    pointer: AtomicPtr<T>,
    /// An atomic pointer can be shared whatever it points to. This can only if the value can.
    _value: PhantomData<T>,
}

impl<T> Published<T> {
    const fn new() -> Self {
        Self { pointer: AtomicPtr::new(ptr::null_mut()), _value: PhantomData }
    }

    #[inline]
    fn get(&self) -> Option<&T> {
        // SAFETY: only `replace` stores a pointer, and it is to a box that is never freed.
        unsafe { self.pointer.load(Ordering::Acquire).as_ref() }
    }

    /// Publishes `value`, unless another thread has already replaced `old`. Gives the winner.
    fn replace(&self, old: Option<&T>, value: T) -> &T {
        let old = old.map_or(ptr::null(), ptr::from_ref).cast_mut();
        let new = Box::into_raw(Box::new(value));
        if self.pointer.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: the box was made above, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
        self.get().expect("a value has just been published")
    }
}

/// A global that each process makes for itself, at first use.
///
/// A child abandons its parent's value, which may be locked or half changed. Threads that race may
/// each call `make`, so it should be cheap and have no effects.
pub struct PerProcess<T> {
    current: Published<Stamped<T>>,
    make: fn() -> T,
}

struct Stamped<T> {
    generation: u64,
    value: T,
}

impl<T> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { current: Published::new(), make }
    }

    #[cold]
    fn start_afresh(&self, inherited: Option<&Stamped<T>>) -> &T {
        fork::watch();
        let generation = fork::generation();
        &self.current.replace(inherited, Stamped { generation, value: (self.make)() }).value
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self.current.get() {
            Some(own) if own.generation == fork::generation() => &own.value,
            inherited => self.start_afresh(inherited),
        }
    }
}

/// A global that is computed once, at first use, and never changes. A child inherits it.
pub struct Lazy<T> {
    value: Published<T>,
    /// Held while computing. A child has its own, so it never waits for a thread of its parent.
    turn: PerProcess<Mutex<()>>,
    compute: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(compute: fn() -> T) -> Self {
        Self { value: Published::new(), turn: PerProcess::new(Mutex::default), compute }
    }

    #[cold]
    fn compute_once(&self) -> &T {
        let _turn = self.turn.lock();
        self.value.get().unwrap_or_else(|| self.value.replace(None, (self.compute)()))
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get().unwrap_or_else(|| self.compute_once())
    }
}
