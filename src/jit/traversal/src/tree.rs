//! Reads the slots of each lane's structure.

use cranepipe_ir::ray::{Vector, slot};
use cranepipe_ir::{Bool, Builder, Float, Int, Memory, Sharing, Type, Value, Values};

use crate::agreed;
use crate::rows::Rows;

/// The header and the root.
const FEWEST_SLOTS: u32 = 2;

pub type Quad<'b> = [Int<'b>; 4];

/// Each lane's structure. One that has none reads zeros.
#[derive(Clone, Copy)]
pub struct Tree<'b> {
    pub base: Int<'b>,
    pub last_slot: Int<'b>,
    /// The first quad of the header.
    pub header: Quad<'b>,
    pub exists: Bool<'b>,
}

/// The address of slots that hold nothing.
pub fn nowhere(builder: &Builder) -> Int<'_> {
    static ZEROS: [[u32; slot::BYTES as usize / 4]; FEWEST_SLOTS as usize] = [[0; _]; _];
    Int(builder, builder.host_address(ZEROS.as_ptr().expose_provenance() as u64))
}

impl<'b> Tree<'b> {
    /// `base` and `size` may be anything outside `lanes`.
    pub fn open(
        rows: Rows<'b>,
        lanes: Bool<'b>,
        (base, size): (Int<'b>, Int<'b>),
        is_top: bool,
    ) -> Self {
        let slots = size / slot::BYTES;
        let has_room = lanes & slots.ge(FEWEST_SLOTS);
        let base = has_room.select(base, nowhere(lanes.0));
        let [header] = read_often_alike(rows, has_room, base, 0);
        let exists = has_room & header[0].eq(slot::MAGIC[usize::from(is_top)]);
        Self { base, last_slot: has_room.select(slots, FEWEST_SLOTS) - 1, header, exists }
    }

    pub fn address_of(&self, slot: Int<'b>) -> Int<'b> {
        self.base + (slot.min(self.last_slot) * slot::BYTES).resize(Type::I64)
    }
}

/// `N` quads from `first` on. `address` must be that of a slot in every lane.
pub fn read<const N: usize>(address: Int<'_>, first: u32) -> [Quad<'_>; N] {
    let memory = Memory::active_lanes(address, Sharing::Constant);
    into_quads(address.0, &memory.load(first * slot::QUAD_BYTES, Type::I32, 4 * N))
}

fn into_quads<'b, const N: usize>(builder: &'b Builder, words: &[Value]) -> [Quad<'b>; N] {
    std::array::from_fn(|quad| [0, 1, 2, 3].map(|word| Int(builder, words[4 * quad + word])))
}

/// As [`read`], but only `lanes` need the result, and they may well have the same address.
pub fn read_often_alike<'b, const N: usize>(
    rows: Rows<'b>,
    lanes: Bool<'b>,
    address: Int<'b>,
    first: u32,
) -> [Quad<'b>; N] {
    if rows.is_single() {
        return read(address, first);
    }
    let builder = lanes.0;
    let words = |address| -> Values {
        read::<N>(address, first).as_flattened().iter().map(|word| word.1).collect()
    };
    let (is_alike, shared) = agreed(lanes, address);
    builder.begin_if(is_alike.1);
    builder.begin_else(&words(shared));
    into_quads(builder, &builder.end(&words(address)))
}

pub fn floats(quad: Quad<'_>) -> [Float<'_>; 4] {
    quad.map(Int::as_float)
}

pub fn point([x, y, z, _]: Quad<'_>) -> Vector<'_> {
    [x, y, z].map(Int::as_float)
}
