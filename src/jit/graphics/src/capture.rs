//! What transform feedback copies from a vertex's record to each buffer.

use cranepipe_ir::{FeedbackBuffer, Locations};

#[derive(Clone, Debug)]
pub struct Capture {
    pub buffer: usize,
    pub stream: usize,
    pub stride: u32,
    pub runs: Vec<CapturedRun>,
}

/// Bytes that are consecutive both in the record and in the buffer.
#[derive(Clone, Copy, Debug)]
pub struct CapturedRun {
    pub in_record: u32,
    pub in_buffer: u32,
    pub bytes: u32,
}

impl Capture {
    /// `None` if nothing goes to the buffer. Words that lie past the stride are left out, so a vertex
    /// never writes outside its own room.
    pub(crate) fn new(buffer: usize, declared: &FeedbackBuffer, layout: Locations) -> Option<Self> {
        let mut words = declared.words.clone();
        words.retain(|&(offset, _)| offset.saturating_add(4) <= declared.stride);
        words.sort_unstable();
        let mut runs: Vec<CapturedRun> = Vec::new();
        for (in_buffer, slot) in words {
            let in_record = layout.offset_of(slot)?;
            match runs.last_mut() {
                Some(run)
                    if [run.in_record, run.in_buffer].map(|start| start + run.bytes)
                        == [in_record, in_buffer] =>
                {
                    run.bytes += 4;
                }
                _ => runs.push(CapturedRun { in_record, in_buffer, bytes: 4 }),
            }
        }
        let stream = usize::from(declared.stream);
        (!runs.is_empty()).then_some(Self { buffer, stream, stride: declared.stride, runs })
    }
}
