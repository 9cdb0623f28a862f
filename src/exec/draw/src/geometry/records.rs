//! The memory in which stages hand their results on.

use cranepipe_abi::VERTEX_GROUP;
use cranepipe_ir::MAX_STREAMS;
use cranepipe_raster::PrimitiveList;

use crate::DrawError;

/// A vector load may overhang the last record by this many words.
const SLACK_WORDS: usize = 32;

/// Words for generated code to write. It only grows.
#[derive(Default)]
pub(crate) struct RecordBuffer(Vec<u32>);

impl RecordBuffer {
    /// Makes room for `bytes`, which hold whatever was there before, and gives their address.
    pub fn make_room(&mut self, bytes: usize) -> Result<u64, DrawError> {
        let words = bytes.div_ceil(size_of::<u32>()) + SLACK_WORDS;
        if let Some(missing) = words.checked_sub(self.0.len()) {
            self.0.try_reserve(missing).map_err(|_| DrawError::OutOfMemory)?;
            self.0.resize(words, 0);
        }
        Ok(self.0.as_mut_ptr() as u64)
    }

    /// For records that a shader may leave partly unwritten, which must not show what came before.
    pub fn make_zeros(&mut self, bytes: usize) -> Result<u64, DrawError> {
        self.0.clear();
        self.make_room(bytes)
    }

    /// For reading.
    pub fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    pub fn words(&self) -> &[u32] {
        &self.0
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    /// The four words of the location at a byte offset.
    pub fn location(&self, offset: u32) -> [u32; 4] {
        let words = &self.0[offset as usize / size_of::<u32>()..][..4];
        [words[0], words[1], words[2], words[3]]
    }
}

/// Vertices in records, and the primitives between them.
#[derive(Default)]
pub(crate) struct Made {
    pub records: RecordBuffer,
    /// For each vertex, the byte offset of its record.
    pub vertex_offsets: Vec<u32>,
    /// For each vertex, that of the primitive which it provokes. Empty if primitives have no outputs.
    pub primitive_offsets: Vec<u32>,
    pub streams: [PrimitiveList; MAX_STREAMS],
}

impl Made {
    pub fn reset(&mut self, corner_count: usize, provoking_last: bool) {
        self.vertex_offsets.clear();
        self.primitive_offsets.clear();
        for list in &mut self.streams {
            list.reset(corner_count, provoking_last);
        }
    }

    /// Lists `count` vertices whose records follow one another.
    pub fn list_vertices(&mut self, count: usize, record_bytes: u32) {
        self.vertex_offsets.extend((0..count as u32).map(|vertex| vertex * record_bytes));
    }
}

pub(super) fn whole_groups(count: usize) -> usize {
    count.next_multiple_of(VERTEX_GROUP)
}

/// Repeats the last element, so that the lanes past the end have valid inputs.
pub(super) fn pad_to_whole_groups(elements: &mut Vec<u32>) {
    let last = elements.last().copied().unwrap_or(0);
    elements.resize(whole_groups(elements.len()), last);
}
