//! The pixels that one pass of a fragment function's loop works on: where they are, which of their
//! samples are covered, and which primitive they belong to.

use std::mem::offset_of;

use cranepipe_abi::{
    BLOCK_PIXELS, Block, BlockPlace, FragmentCall, MAX_SAMPLES, OutputConstants, PLANE_WORDS,
    Setup, has_wide_coverage, pixel_in_block,
};
use cranepipe_codegen::{Width, host_width};
use cranepipe_ir::{Alu, Bool, Builder, Float, Int, LanePattern, Memory, Sharing, Type, Typed};

const WORD: u32 = size_of::<u32>() as u32;
/// The bytes of one sample's coverage in a block.
const SAMPLE_BYTES: u32 = BLOCK_PIXELS / 8;

/// What each [`Block`] that a function is given stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// A 2x2 quad. The quads of a batch may be of different primitives, which keeps lanes full.
    Quads,
    /// A 4x4 block. The blocks of a batch are of one primitive, whose data is read once.
    Blocks,
}

impl Packing {
    /// How many blocks or quads make a batch of this many lanes.
    pub fn entries_in(self, lanes: u32) -> u32 {
        lanes / self.pixels()
    }

    fn pixels(self) -> u32 {
        match self {
            Self::Quads => 4,
            Self::Blocks => BLOCK_PIXELS,
        }
    }
}

/// The parameters of a function, and the shape of its batches.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'b> {
    pub builder: &'b Builder,
    pub packing: Packing,
    pub lanes: u32,
    pub samples: u32,
}

/// The primitive of each lane.
#[derive(Clone, Copy)]
pub(crate) struct Primitive<'b> {
    frame: Frame<'b>,
    setup: Memory<'b>,
}

/// Four floats that are the same throughout a quad.
#[derive(Clone, Copy)]
pub(crate) enum Four<'b> {
    Apart([Float<'b>; 4]),
    /// One in each lane of the quad, so that arithmetic on all four is one instruction.
    Interleaved(Float<'b>),
}

impl<'b> Four<'b> {
    pub fn get(self, index: usize) -> Float<'b> {
        match self {
            Self::Apart(values) => values[index],
            Self::Interleaved(values) => values.permute(LanePattern::quad([index as u32; 4])),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Interleaved(left), Self::Interleaved(right)) => Self::Interleaved(left - right),
            _ => Self::Apart([0, 1, 2, 3].map(|index| self.get(index) - other.get(index))),
        }
    }
}

impl<'b> Frame<'b> {
    /// The size of a [`Block`], and where its coverage starts.
    fn entry_layout(self) -> (u32, u32) {
        fn layout<Coverage>() -> (u32, u32) {
            (size_of::<Block<Coverage>>() as u32, offset_of!(Block<Coverage>, coverage) as u32)
        }
        if has_wide_coverage(self.samples) { layout::<u128>() } else { layout::<u64>() }
    }

    fn entry_bytes(self) -> u32 {
        self.entry_layout().0
    }

    fn coverage_start(self) -> u32 {
        self.entry_layout().1
    }

    /// The distance of a sample from its pixel's centre.
    pub fn sample_offset(self, index: Int<'b>) -> [Float<'b>; 2] {
        if self.samples == 1 {
            return [self.builder.f32(0.0); 2];
        }
        let offsets = offset_of!(OutputConstants, sample_offsets);
        let own = (index & (self.samples - 1)) * WORD;
        [0, 1].map(|axis| {
            self.constants().load_f32(own + (offsets + axis * size_of::<[f32; MAX_SAMPLES]>()))
        })
    }

    /// `centre` moved to a sample.
    pub fn at_sample(self, centre: [Float<'b>; 2], index: Int<'b>) -> [Float<'b>; 2] {
        if self.samples == 1 {
            return centre;
        }
        let offset = self.sample_offset(index);
        [centre[0] + offset[0], centre[1] + offset[1]]
    }

    pub fn call(self) -> Memory<'b> {
        Memory::trusted(self.builder.parameter(0), Sharing::Constant)
    }

    pub fn constants(self) -> Memory<'b> {
        Memory::trusted(
            self.call().load_u64(offset_of!(FragmentCall, constants)),
            Sharing::Constant,
        )
    }

    /// The blocks, and their size in bytes. One more than that is readable.
    pub fn entries(self, sharing: Sharing) -> (Memory<'b>, Int<'b>) {
        (
            Memory::trusted(self.builder.parameter(1), sharing),
            self.builder.parameter(2).resize(Type::I32),
        )
    }

    /// The size of one batch's blocks.
    pub fn step(self) -> u32 {
        self.packing.entries_in(self.lanes) * self.entry_bytes()
    }

    /// The offset of each lane's block, in the batch that starts at `cursor`.
    fn own_entry(self, cursor: Int<'b>) -> Int<'b> {
        match self.packing.entries_in(self.lanes) {
            1 => cursor,
            _ => {
                cursor
                    + (self.builder.lane_index() >> self.packing.pixels().ilog2())
                        * self.entry_bytes()
            }
        }
    }

    /// A word of each lane's entry, where entries are quads. Each quad loads four words of its entry
    /// at once, one in each lane, and the other words among them reuse that load.
    fn quad_word(self, entries: Memory<'b>, cursor: Int<'b>, offset: u32) -> Int<'b> {
        const FOUR_WORDS: u32 = 4 * WORD;
        let lane = self.builder.lane_index();
        let own = match self.entry_bytes() {
            FOUR_WORDS => cursor + lane * WORD,
            _ => self.own_entry(cursor) + (lane & 3) * WORD,
        };
        let words = entries.load_u32(own + offset / FOUR_WORDS * FOUR_WORDS);
        words.permute(LanePattern::quad([offset % FOUR_WORDS / WORD; 4]))
    }

    pub fn primitive(self, entries: Memory<'b>, cursor: Int<'b>) -> Primitive<'b> {
        let entry = if self.packing == Packing::Quads { self.own_entry(cursor) } else { cursor };
        let offset = entries.load_u32(entry + offset_of!(BlockPlace, setup)).resize(Type::I64);
        let setups = self.call().load_u64(offset_of!(FragmentCall, setups));
        Primitive { frame: self, setup: Memory::trusted(setups + offset, Sharing::Constant) }
    }

    fn four(self, memory: Memory<'b>, offset: usize) -> Four<'b> {
        match self.packing {
            Packing::Quads => {
                Four::Interleaved(memory.load_f32((self.builder.lane_index() & 3) * WORD + offset))
            }
            Packing::Blocks => {
                Four::Apart([0, 4, 8, 12].map(|word| memory.load_f32(offset + word)))
            }
        }
    }
}

impl<'b> Primitive<'b> {
    /// The four floats of the [`Setup`] that start at this field.
    pub fn four(self, field: usize) -> Four<'b> {
        self.frame.four(self.setup, field)
    }

    pub fn word(self, field: usize) -> Int<'b> {
        self.setup.load_u32(field)
    }

    pub fn is_back_facing(self) -> Bool<'b> {
        self.word(offset_of!(Setup, is_back_facing)).ne(0)
    }

    /// The four floats at `offset` from one of the vertices.
    pub fn at_vertex(self, vertex: usize, offset: usize) -> Four<'b> {
        let address = self.setup.load_u64(offset_of!(Setup, vertices) + vertex * size_of::<u64>());
        self.frame.four(Memory::trusted(address, Sharing::Constant), offset)
    }
}

/// One sample of each pixel.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'b> {
    /// The same in every lane.
    pub index: Int<'b>,
    pub is_covered: Bool<'b>,
}

#[derive(Clone, Copy)]
pub(crate) struct Batch<'b> {
    pub frame: Frame<'b>,
    pub primitive: Primitive<'b>,
    entries: Memory<'b>,
    cursor: Int<'b>,

    /// Within the tile.
    pub position: [Int<'b>; 2],
    planes: Memory<'b>,
    offset: Int<'b>,
}

impl<'b> Batch<'b> {
    pub fn new(primitive: Primitive<'b>, entries: Memory<'b>, cursor: Int<'b>) -> Self {
        let frame = primitive.frame;
        let builder = primitive.frame.builder;
        let entry = frame.own_entry(cursor);
        let lane = builder.lane_index();
        let corner = match frame.packing {
            Packing::Quads => frame.quad_word(entries, cursor, offset_of!(BlockPlace, x) as u32),
            Packing::Blocks => entries.load_u32(entry + offset_of!(BlockPlace, x)),
        };
        let last_lane = frame.packing.pixels() - 1;
        let [x, y] = [0, 1].map(|axis| {
            builder
                .lane_pattern(LanePattern::from_fn(|lane| pixel_in_block(lane & last_lane)[axis]))
        });
        let pixel = corner + (x | y << 8);
        let planes = frame.call().load_u64(offset_of!(FragmentCall, planes));
        Self {
            frame,
            primitive,
            entries,
            cursor,
            position: [pixel & 0xff, byte_of(pixel, 1)],
            planes: Memory::trusted(planes, Sharing::Worker),
            offset: entries.load_narrow(entry + offset_of!(BlockPlace, offset), 2)
                + (lane & last_lane) * WORD,
        }
    }

    pub fn sample(&self, index: Int<'b>) -> Sample<'b> {
        let frame = self.frame;
        let builder = frame.builder;
        let is_covered = match frame.packing {
            Packing::Quads => {
                // Each word holds two samples.
                let word = |number: u32| {
                    frame.quad_word(
                        self.entries,
                        self.cursor,
                        frame.coverage_start() + number * WORD,
                    )
                };
                let pair = (1..frame.samples / 2).fold(word(0), |earlier, number| {
                    index.lt(2 * number).select(earlier, word(number))
                });
                let own_bit = builder.lane_pattern(LanePattern::from_fn(|lane| 1 << (lane & 3)));
                (pair & (own_bit << ((index & 1) * BLOCK_PIXELS))).ne(0)
            }
            Packing::Blocks => {
                let bits = |entry: u32| {
                    let offset = self.cursor
                        + index * SAMPLE_BYTES
                        + (entry * frame.entry_bytes() + frame.coverage_start());
                    self.entries.load_narrow(offset, SAMPLE_BYTES) << (entry * BLOCK_PIXELS)
                };
                (1..self.frame.lanes / BLOCK_PIXELS)
                    .fold(bits(0), |all, entry| all | bits(entry))
                    .lane_bit()
            }
        };
        Sample { index, is_covered }
    }

    /// Replaces a sample's coverage, in a batch of one block.
    pub fn store_coverage(&self, sample: Sample<'b>) {
        let offset = self.cursor + sample.index * SAMPLE_BYTES + self.frame.coverage_start();
        self.entries.store_narrow(offset, SAMPLE_BYTES, &[sample.is_covered.ballot().1]);
    }

    /// The distance from the primitive's first vertex to each pixel's centre.
    pub fn centre(&self) -> [Float<'b>; 2] {
        let origin = self.primitive.four(offset_of!(Setup, origin));
        [0, 1].map(|axis| self.position[axis].signed_to_f32() + origin.get(axis))
    }

    /// The depth at a distance from the first vertex, before it is clamped.
    pub fn depth_at(&self, [x, y]: [Float<'b>; 2]) -> Float<'b> {
        let plane = self.primitive.four(offset_of!(Setup, depth));
        x.mul_add(plane.get(1), y.mul_add(plane.get(2), plane.get(0)))
    }

    fn in_plane(&self, plane: Int<'b>) -> Int<'b> {
        self.offset + plane * (PLANE_WORDS as u32 * WORD)
    }

    pub fn load(&self, plane: Int<'b>) -> Int<'b> {
        self.planes.load_u32(self.in_plane(plane))
    }

    /// `old` is what was loaded from there, if anything was.
    pub fn store(&self, plane: Int<'b>, is_written: Bool<'b>, new: Int<'b>, old: Option<Int<'b>>) {
        let offset = self.in_plane(plane);
        // Only the widest instruction set has quick masked stores.
        let old = match old {
            None if host_width() < Width::Bits512 => Some(self.load(plane)),
            known => known,
        };
        match old {
            // Quads may share a position, so they must leave one another's pixels alone.
            Some(old) if self.frame.packing == Packing::Blocks => {
                self.planes.store(offset, &[is_written.select(new, old).1]);
            }
            _ => self.frame.builder.if_then(is_written, || self.planes.store(offset, &[new.1])),
        }
    }
}

/// One byte of a word, which a byte shuffle finds in one instruction.
pub(crate) fn byte_of(word: Int<'_>, index: u32) -> Int<'_> {
    // A selector with its top bit set gives a zero byte.
    const HIGH_BYTES_ZERO: u32 = 0x8080_8000;
    word.binary(Alu::ShuffleBytes, HIGH_BYTES_ZERO | index)
}
