//! A forked child can use every global, whatever another thread of its parent was doing with it.

#![cfg(unix)]

use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cranepipe_host::sync::{Lazy, Mutex, PerProcess, without_fork};

/// What `check` gives in a child. One that hangs is ended by an alarm, and gives false.
fn holds_in_child(check: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child runs `check`, and leaves without returning to the test runner.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit((!check()).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status == 0
}

#[test]
fn each_generation_starts_a_locked_global_afresh() {
    static COUNT: PerProcess<Mutex<u32>> = PerProcess::new(Mutex::default);
    let mut held = COUNT.lock();
    *held = 1;
    assert!(holds_in_child(|| {
        let mut held = COUNT.lock();
        let inherited = std::mem::replace(&mut *held, 2);
        inherited == 0 && holds_in_child(|| *COUNT.lock() == 0)
    }));
    drop(held);
    assert_eq!(*COUNT.lock(), 1);
}

#[test]
fn a_child_computes_a_half_made_lazy_value_and_inherits_a_finished_one() {
    static MEETING: Barrier = Barrier::new(2);
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    static MAKER: Lazy<&str> = Lazy::new(|| {
        if HAS_STARTED.swap(true, SeqCst) {
            return "child";
        }
        MEETING.wait();
        MEETING.wait();
        "parent"
    });
    let thread = std::thread::spawn(|| *MAKER);
    MEETING.wait();
    let was_computed = holds_in_child(|| *MAKER == "child");
    MEETING.wait();
    assert!(was_computed);
    assert_eq!(thread.join().unwrap(), "parent");
    assert!(holds_in_child(|| *MAKER == "parent"));
}

#[test]
fn no_child_sees_the_middle_of_a_sheltered_task() {
    let is_inside = AtomicBool::new(false);
    let is_over = AtomicBool::new(false);
    let all_held = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                without_fork(|| {
                    is_inside.store(true, SeqCst);
                    std::thread::yield_now();
                    is_inside.store(false, SeqCst);
                });
            }
        });
        let all_held = (0..50).all(|_| holds_in_child(|| without_fork(|| !is_inside.load(SeqCst))));
        is_over.store(true, SeqCst);
        all_held
    });
    assert!(all_held);
}

fn find_bare_statics(folder: &Path, found: &mut Vec<String>) {
    const BLOCKING: [&str; 4] = ["Mutex", "RwLock", "OnceLock", "Condvar"];
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("tests") {
            find_bare_statics(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for item in std::fs::read_to_string(&path).unwrap().split("static ").skip(1) {
                let declaration = item.split('=').next().unwrap();
                let Some((name, ty)) = declaration.split_once(':') else { continue };
                let is_name =
                    name.chars().all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'));
                let blocks = BLOCKING.iter().any(|kind| ty.contains(kind));
                if is_name && blocks && !ty.trim_start().starts_with("PerProcess<") {
                    found.push(format!("{name} in {}", path.display()));
                }
            }
        }
    }
}

/// Clippy can forbid a type everywhere, but not in a `static` alone.
#[test]
fn every_static_of_the_driver_that_can_block_is_per_process() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut found = Vec::new();
    for folder in ["src", "icd"] {
        find_bare_statics(&root.join(folder), &mut found);
    }
    assert!(found.is_empty(), "see cranepipe_host::sync: {found:?}");
}
