//! Locks and globals that still work in the child of a `fork`.
//!
//! Only the forking thread lives on in the child. Whatever lock another thread held, and whatever
//! lazy value it was making, stays that way for ever. So that a child can make a device of its own:
//!
//! - A lock keeps all its state in itself, and shares no table of waiting threads with other locks.
//! - A `static` that changes is a [`PerProcess`], which the child starts afresh.
//! - A `static` that is computed once is a [`Lazy`], which the child computes if the parent had not.
//! - What fits none of these is done inside [`without_fork`].
//!
//! A `OnceLock` is fine as a field of an object, but not as a `static`.

mod fork;
mod globals;
mod locks;

pub use fork::without_fork;
pub use std::sync::RwLockReadGuard;

pub use globals::{Lazy, PerProcess};
pub use locks::{Condvar, Mutex, MutexGuard, RwLock};
