//! Which timeline a fence or a semaphore stands for at the moment, and its import and export.

use std::io;
use std::sync::Arc;

use cranepipe_host::sync::Mutex;
use cranepipe_host::{FileHandle, Purpose};

use crate::Timeline;
use crate::shared_timeline::SharedTimeline;

#[derive(Debug)]
pub struct Payload {
    purpose: Purpose,
    timelines: Mutex<Timelines>,
}

#[derive(Debug)]
struct Timelines {
    permanent: Arc<Timeline>,
    /// Hides the permanent one until a fence is reset, or a semaphore is waited for.
    temporary: Option<Arc<Timeline>>,
}

impl Timelines {
    fn current(&self) -> &Arc<Timeline> {
        self.temporary.as_ref().unwrap_or(&self.permanent)
    }
}

impl Payload {
    pub(crate) fn new(purpose: Purpose, value: u64) -> Self {
        let timelines = Timelines { permanent: Arc::new(Timeline::new(value)), temporary: None };
        Self { purpose, timelines: timelines.into() }
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(crate) fn current(&self) -> Arc<Timeline> {
        self.timelines.lock().current().clone()
    }

    /// Goes back to the permanent timeline, and gives the one that was current.
    pub(crate) fn restore(&self) -> Arc<Timeline> {
        let mut timelines = self.timelines.lock();
        timelines.temporary.take().unwrap_or_else(|| timelines.permanent.clone())
    }

    /// Call it before anything has used the object.
    pub fn make_exportable(&self) -> io::Result<()> {
        let shared = SharedTimeline::create(self.purpose, self.current().value())?;
        self.timelines.lock().permanent = Arc::new(Timeline::sharing(shared));
        Ok(())
    }

    /// `None` unless the payload was imported, or made exportable.
    pub fn export(&self) -> Option<io::Result<FileHandle>> {
        self.current().shared().map(SharedTimeline::export)
    }

    /// Imports, for the time being, a payload that is already signalled.
    pub fn import_signalled(&self) {
        // A binary semaphore with no signals submitted has nothing to wait for.
        let value = (self.purpose == Purpose::Fence).into();
        self.timelines.lock().temporary = Some(Arc::new(Timeline::new(value)));
    }

    /// The caller keeps `handle`.
    pub fn import(&self, handle: FileHandle, is_temporary: bool) -> io::Result<()> {
        let imported = Arc::new(Timeline::sharing(SharedTimeline::open(handle, self.purpose)?));
        let mut timelines = self.timelines.lock();
        if is_temporary {
            timelines.temporary = Some(imported);
        } else {
            *timelines = Timelines { permanent: imported, temporary: None };
        }
        Ok(())
    }
}
