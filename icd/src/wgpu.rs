//! wgpu hides a driver whose conformance version is 0, without a word. This notices, and says so.
//!
//! wgpu reads the version and the memory properties, and then asks for the queue families only if
//! it accepts the driver. Nothing marks a refusal, so it is reported when the instance or the process
//! ends with no such question.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use cranepipe_device::physical;
use cranepipe_host::sync::{Mutex, PerProcess};
use cranepipe_host::{at_exit, print_message};

use crate::use_log;

/// The engine name of every instance that wgpu creates.
pub const ENGINE_NAME: &CStr = c"wgpu-hal";

static INSTANCES: PerProcess<Mutex<Vec<Weak<Wgpu>>>> = PerProcess::new(Mutex::default);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Started,
    ToldUncertified,
    Accepted,
}

/// How far one of wgpu's instances has come with this driver.
pub struct Wgpu {
    progress: Mutex<Progress>,
}

impl Wgpu {
    pub fn watch() -> Arc<Self> {
        static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);
        if !WATCHES_EXIT.swap(true, Ordering::Relaxed) {
            at_exit(report_live_instances);
        }
        let wgpu = Arc::new(Self { progress: Mutex::new(Progress::Started) });
        let mut instances = INSTANCES.lock();
        instances.retain(|instance| instance.strong_count() > 0);
        instances.push(Arc::downgrade(&wgpu));
        wgpu
    }

    pub fn on_memory_query(&self) {
        if physical::properties_1_2().conformance_version.major == 0 {
            self.advance(Progress::Started, Progress::ToldUncertified);
        }
    }

    /// A query before the version was read comes from a layer, and means nothing.
    pub fn on_queue_query(&self) {
        self.advance(Progress::ToldUncertified, Progress::Accepted);
    }

    fn advance(&self, from: Progress, to: Progress) {
        let mut progress = self.progress.lock();
        if *progress == from {
            *progress = to;
        }
    }

    fn report_if_passed_over(&self) {
        static REPORTED: PerProcess<AtomicBool> = PerProcess::new(AtomicBool::default);
        let is_passed_over = *self.progress.lock() == Progress::ToldUncertified;
        if is_passed_over && !REPORTED.swap(true, Ordering::Relaxed) {
            print_message(
                "wgpu passed this driver over, because it is not certified: use `cranepipe run --wgpu`",
            );
            use_log::add(use_log::PASSED_OVER);
        }
    }
}

impl Drop for Wgpu {
    fn drop(&mut self) {
        self.report_if_passed_over();
    }
}

/// wgpu-py, for one, never destroys its instance.
extern "C" fn report_live_instances() {
    for wgpu in INSTANCES.lock().iter().filter_map(Weak::upgrade) {
        wgpu.report_if_passed_over();
    }
}
