//! Transform feedback: appends the last stage's primitives to buffers, in the order of the draws.
//!
//! Pieces are shaded in parallel, and only then is it known how much each has made. So they take turns
//! to reserve their room, and then copy in parallel again.

use cranepipe_graphics::Capture;
use cranepipe_host::sync::{Condvar, Mutex};
use cranepipe_ir::{MAX_FEEDBACK_BUFFERS, MAX_STREAMS};
use cranepipe_memory::MemoryRange;

use crate::geometry::{Instances, Made};
use crate::{Counters, DrawError};

/// For each buffer, how many bytes of it are filled.
pub type FeedbackOffsets = [u64; MAX_FEEDBACK_BUFFERS];

pub(crate) struct Feedback {
    /// Those that are not bound are empty, and have no address.
    buffers: [MemoryRange; MAX_FEEDBACK_BUFFERS],
    cursor: Mutex<Cursor>,
    turn_ended: Condvar,
}

struct Cursor {
    offsets: FeedbackOffsets,
    /// The ticket of the piece whose turn it is. `None` once a piece has failed.
    turn: Option<u32>,
}

impl Feedback {
    pub fn new(buffers: [MemoryRange; MAX_FEEDBACK_BUFFERS], offsets: FeedbackOffsets) -> Self {
        Self {
            buffers,
            cursor: Mutex::new(Cursor { offsets, turn: Some(0) }),
            turn_ended: Condvar::default(),
        }
    }

    pub fn offsets(&self) -> FeedbackOffsets {
        self.cursor.lock().offsets
    }

    /// Releases the pieces that wait for a turn which will now never come.
    pub fn abandon(&self) {
        self.cursor.lock().turn = None;
        self.turn_ended.notify_all();
    }

    /// Every piece with a ticket must come here once, even if it made nothing.
    pub fn capture(
        &self,
        ticket: u32,
        captures: &[Capture],
        made: &Made,
        instances: Instances,
        counters: &mut Counters,
    ) -> Result<(), DrawError> {
        let captures =
            captures.iter().filter(|capture| self.buffers[capture.buffer].address() != 0);
        let vertex_count = |capture: &Capture| made.streams[capture.stream].corner_count as u64;
        let primitive_bytes = |capture: &Capture| u64::from(capture.stride) * vertex_count(capture);
        let offered: [u64; MAX_STREAMS] = made
            .streams
            .each_ref()
            .map(|list| list.corners.len() as u64 * u64::from(instances.count));

        let mut cursor = self.cursor.lock();
        while cursor.turn.ok_or(DrawError::Cancelled)? != ticket {
            self.turn_ended.wait(&mut cursor);
        }
        let starts = cursor.offsets;
        // A primitive goes to all the buffers of its stream, or to none.
        let mut captured = offered;
        for capture in captures.clone() {
            let room = self.buffers[capture.buffer].size().saturating_sub(starts[capture.buffer]);
            let fitting = room.checked_div(primitive_bytes(capture)).unwrap_or(0);
            captured[capture.stream] = captured[capture.stream].min(fitting);
        }
        for capture in captures.clone() {
            cursor.offsets[capture.buffer] += captured[capture.stream] * primitive_bytes(capture);
        }
        cursor.turn = Some(ticket.wrapping_add(1));
        drop(cursor);
        self.turn_ended.notify_all();

        for capture in captures {
            let room = self.buffers[capture.buffer]
                .slice(starts[capture.buffer], captured[capture.stream] * primitive_bytes(capture));
            copy_vertices(capture, made, instances, &room);
        }
        for stream in 0..MAX_STREAMS {
            counters.offered[stream] += offered[stream];
            counters.captured[stream] += captured[stream];
        }
        Ok(())
    }
}

/// Copies the vertices of one primitive after another, until `room` is full.
fn copy_vertices(capture: &Capture, made: &Made, instances: Instances, room: &MemoryRange) {
    let list = &made.streams[capture.stream];
    let records = made.records.bytes();
    let mut place = 0;
    for instance in 0..instances.count {
        let offsets = &made.vertex_offsets[(instance * instances.vertices_each) as usize..];
        for corners in list.in_order() {
            if place >= room.size() {
                return;
            }
            for &corner in &corners[..list.corner_count] {
                let record = &records[offsets[corner as usize] as usize..];
                for run in &capture.runs {
                    let bytes = &record[run.in_record as usize..][..run.bytes as usize];
                    room.write_bytes(place + u64::from(run.in_buffer), bytes);
                }
                place += u64::from(capture.stride);
            }
        }
    }
}
