//! Reads and writes the records through which stages hand vertices, patches and primitives on.

use cranepipe_ir::{Int, Locations, Memory, RecordWord, Records, Sharing, Type, Value, Values};

/// An offset that lies outside any checked memory, even after a small one is added.
const NOWHERE: u32 = 1 << 31;

/// What one patch or one workgroup writes: its own record, then its vertices', then its primitives'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GroupLayout {
    pub own: Locations,
    pub vertex: Locations,
    pub vertices: u32,
    pub primitive: Locations,
    pub primitives: u32,
}

impl GroupLayout {
    pub fn vertex_start(&self) -> u32 {
        self.own.bytes()
    }

    pub fn primitive_start(&self) -> u32 {
        self.vertex_start() + self.vertices * self.vertex.bytes()
    }

    pub fn bytes(&self) -> u32 {
        self.primitive_start() + self.primitives * self.primitive.bytes()
    }

    /// Where some of the group's records start, what each holds, and how many there are.
    fn array(&self, records: Records) -> (u32, Locations, u32) {
        match records {
            Records::InputPatch | Records::OutputGroup => (0, self.own, 1),
            Records::InputVertices | Records::OutputVertices => {
                (self.vertex_start(), self.vertex, self.vertices)
            }
            Records::OutputPrimitives => (self.primitive_start(), self.primitive, self.primitives),
        }
    }
}

/// The records of the group that each lane belongs to. An index past their end reads as zero, and is
/// not written.
#[derive(Clone, Copy)]
pub(crate) struct GroupRecords<'b> {
    layout: GroupLayout,
    place: GroupPlace<'b>,
    sharing: Sharing,
}

#[derive(Clone, Copy)]
enum GroupPlace<'b> {
    /// All the lanes have one group, at this address.
    Common(Int<'b>),
    /// Each lane's is `offset` bytes into the `size` bytes at `base`.
    EachLane { base: Int<'b>, size: Int<'b>, offset: Int<'b> },
}

impl<'b> GroupRecords<'b> {
    pub fn common(layout: GroupLayout, address: Int<'b>, sharing: Sharing) -> Self {
        Self { layout, place: GroupPlace::Common(address), sharing }
    }

    /// Each lane has the group with its `number`, among the `count` that lie at `base`.
    pub fn each_lane(layout: GroupLayout, base: Int<'b>, count: Int<'b>, number: Int<'b>) -> Self {
        let size = count * layout.bytes();
        let place = GroupPlace::EachLane { base, size, offset: number * layout.bytes() };
        Self { layout, place, sharing: Sharing::Worker }
    }

    /// `None` if no later stage reads the word, so that the records have no room for it.
    fn locate(
        &self,
        word: RecordWord,
        index: Int<'b>,
        further: Int<'b>,
    ) -> Option<(Memory<'b>, Int<'b>)> {
        let (start, locations, count) = self.layout.array(word.records);
        let within = locations.offset_of(word.slot)?;
        let record = index * locations.bytes();
        let (memory, record) = match self.place {
            GroupPlace::Common(address) => {
                let size = index.0.u32(count * locations.bytes());
                (Memory::checked(address + start, size, self.sharing), record)
            }
            GroupPlace::EachLane { base, size, offset } => {
                let record = index.lt(count).select(record + start, NOWHERE);
                (Memory::checked(base, size, self.sharing), offset + record)
            }
        };
        Some((memory, record + further * 4 + within))
    }

    /// `args` are those of a `LoadRecord`.
    pub fn load(&self, word: RecordWord, args: &[Value], ty: Type) -> Values {
        let builder = self.base().0;
        match self.locate(word, Int(builder, args[0]), Int(builder, args[1])) {
            Some((memory, offset)) => memory.load(offset, ty, 1),
            None => Values::from_slice(&[builder.constant(ty, 0)]),
        }
    }

    /// `args` are those of a `StoreRecord`.
    pub fn store(&self, word: RecordWord, args: &[Value]) -> Values {
        let builder = self.base().0;
        if let Some((memory, offset)) =
            self.locate(word, Int(builder, args[0]), Int(builder, args[1]))
        {
            memory.store(offset, &args[2..]);
        }
        Values::new()
    }

    fn base(&self) -> Int<'b> {
        match self.place {
            GroupPlace::Common(base) | GroupPlace::EachLane { base, .. } => base,
        }
    }
}
