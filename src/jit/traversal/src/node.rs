//! Tests a node's children, and notes which of them are yet to be visited.

use cranepipe_ir::ray::{Vector, slot};
use cranepipe_ir::{Bool, Float, Int, LanePattern, Memory, Op, Sharing, Typed};

use crate::ray::Ray;
use crate::rows::WORD_BYTES;
use crate::tree::{Quad, Tree};

const HALF_BITS: u32 = 16;
const CHILDREN_MASK: u32 = (1 << slot::CHILDREN) - 1;
/// Above the children, a bit for each gap between them that the ray crosses backwards.
const ORDER_SHIFT: u32 = slot::CHILDREN as u32;
const ORDERS: u32 = 1 << (slot::CHILDREN - 1);

/// Children to visit: the slot of a node's first, their order, and a bit for each.
#[derive(Clone, Copy)]
pub struct Entry<'b>(pub Int<'b>);

impl<'b> Entry<'b> {
    pub const ROOT: u32 = slot::ROOT << slot::FIRST_CHILD_SHIFT | 1;

    /// `word` is the node's first.
    pub fn new(word: Int<'b>, octant: Int<'b>, children: Int<'b>) -> Self {
        let mut entry = word >> slot::FIRST_CHILD_SHIFT << slot::FIRST_CHILD_SHIFT;
        for gap in 0..slot::CHILDREN as u32 - 1 {
            let axis = word >> (slot::AXES_SHIFT + 2 * gap) & 3;
            entry = entry | (octant >> axis & 1) << (ORDER_SHIFT + gap);
        }
        // The children come last, since they are known last.
        Self(entry | children)
    }

    pub fn children(self) -> Int<'b> {
        self.0 & CHILDREN_MASK
    }

    pub fn is_empty(self) -> Bool<'b> {
        self.children().eq(0)
    }

    /// With no children but these.
    pub fn only(self, children: Int<'b>) -> Self {
        Self(self.0 & (children | !CHILDREN_MASK))
    }

    /// The bit and the slot of the next child.
    pub fn next(self) -> (Int<'b>, Int<'b>) {
        let builder = self.0.0;
        let table =
            Memory::table(builder, builder.padded_table((0..ORDERS).map(first_children)), ORDERS);
        let firsts = table.load_u32((self.0 >> ORDER_SHIFT & (ORDERS - 1)) * size_of::<u32>());
        let child = firsts >> (self.children() << 1) & 3;
        (builder.u32(1) << child, (self.0 >> slot::FIRST_CHILD_SHIFT) + child)
    }
}

/// For each set of children, two bits that say which comes first in this order. The children are two pairs:
/// the middle gap says which pair comes first, and each outer gap which of a pair.
fn first_children(order: u32) -> u32 {
    let earlier_pair = order & 2;
    let sequence = [earlier_pair, earlier_pair ^ 2].map(|pair| {
        let earlier = pair + (order >> pair & 1);
        [earlier, earlier ^ 1]
    });
    let first =
        |set: u32| sequence.into_iter().flatten().find(|child| set >> child & 1 != 0).unwrap_or(0);
    (0..=CHILDREN_MASK).map(|set| first(set) << (2 * set)).sum()
}

/// Whether the slot at this index is a node. One that leads back towards the root is not.
pub fn is_node<'b>(word: Int<'b>, index: Int<'b>) -> Bool<'b> {
    !is_leaf(word) & (word >> slot::FIRST_CHILD_SHIFT).gt(index)
}

pub fn is_leaf(word: Int<'_>) -> Bool<'_> {
    (word & slot::IS_NODE).eq(0)
}

/// Waiting for memory then overlaps the node's tests, and the children's waits overlap each other.
pub fn prefetch_children<'b>(tree: &Tree<'b>, word: Int<'b>) {
    let first = tree.address_of(word >> slot::FIRST_CHILD_SHIFT);
    word.0.emit(Op::Prefetch(slot::CHILDREN as u8), &[first.1], &[]);
}

/// For each axis, how far a child's planes are from its node's origin: where the ray enters, and where it leaves.
type Planes<'b> = [[Float<'b>; 2]; 3];

fn unpack<'b>(words: [Int<'b>; 3], octant: Int<'b>) -> Planes<'b> {
    [0, 1, 2].map(|axis| {
        // Shifting left leaves the low plane, and not shifting the high one.
        let for_exit = (octant >> axis & 1) * HALF_BITS;
        [for_exit ^ HALF_BITS, for_exit].map(|shift| (words[axis] << shift).as_float())
    })
}

/// Whether the ray passes between a child's planes, given where it crosses those of the node's origin.
fn passes<'b>(
    planes: Planes<'b>,
    at_origin: [[Float<'b>; 2]; 3],
    ray: &Ray<'b>,
    t_max: Float<'b>,
) -> Bool<'b> {
    let span = |axis: usize| {
        [0, 1].map(|side| planes[axis][side].mul_add(ray.inverse[axis], at_origin[axis][side]))
    };
    ray.passes([0, 1, 2].map(span), t_max)
}

/// For each child of each lane's node, whether the ray passes through its box.
pub fn test<'b>(
    node: &[Quad<'b>; 4],
    ray: &Ray<'b>,
    t_max: Float<'b>,
) -> [Bool<'b>; slot::CHILDREN] {
    let [_, x, y, z] = node[0];
    let at_origin = ray.crossings([x, y, z].map(Int::as_float));
    std::array::from_fn(|child| {
        passes(unpack([1, 2, 3].map(|quad| node[quad][child]), ray.octant), at_origin, ray, t_max)
    })
}

/// The origin of a node that all lanes share, and the planes of one child in each lane of a quad.
fn read_shared<'b>(address: Int<'b>, octant: Int<'b>) -> (Vector<'b>, Planes<'b>) {
    let node = Memory::trusted(address, Sharing::Constant);
    let child = address.0.lane_index() & (slot::CHILDREN as u32 - 1);
    let words = [1, 2, 3].map(|quad| node.load_u32(child * WORD_BYTES + quad * slot::QUAD_BYTES));
    ([1, 2, 3].map(|word| node.load_f32(word * WORD_BYTES)), unpack(words, octant))
}

/// As [`test`], for a uniform address and octant.
pub fn test_shared<'b>(
    address: Int<'b>,
    ray: &Ray<'b>,
    t_max: Float<'b>,
) -> [Bool<'b>; slot::CHILDREN] {
    let (origin, planes) = read_shared(address, ray.octant);
    let at_origin = ray.crossings(origin);
    std::array::from_fn(|child| {
        let from_child = LanePattern::quad([child as u32; 4]);
        passes(
            planes.map(|sides| sides.map(|plane| plane.permute(from_child))),
            at_origin,
            ray,
            t_max,
        )
    })
}

/// As [`test`], for a uniform address and ray. Gives a bit for each child.
pub fn test_single<'b>(address: Int<'b>, ray: &Ray<'b>, t_max: Float<'b>) -> Int<'b> {
    let (origin, planes) = read_shared(address, ray.octant);
    passes(planes, ray.crossings(origin), ray, t_max).ballot() & CHILDREN_MASK
}

pub fn bits<'b>(truths: [Bool<'b>; slot::CHILDREN]) -> Int<'b> {
    let bit = |child: usize| truths[child].select(truths[child].0.u32(1 << child), 0);
    (bit(0) | bit(1)) | (bit(2) | bit(3))
}
