//! Cube maps: the face that a direction points at, and the texels beyond a face's edges.

use cranepipe_ir::{Bool, Float, Int};

use crate::float_bits::FLOAT_SIGN;

pub(crate) const FACES: u32 = FRAMES.len() as u32;

/// For each face, the directions of its normal, of s and of t. 1 is +x, -2 is -y, and so on.
const FRAMES: [[i32; 3]; 6] =
    [[1, -3, -2], [-1, 3, -2], [2, 1, 3], [-2, 1, -3], [3, 1, -2], [-3, -1, -2]];

/// A crossing is a byte that says where a step over an edge leads: to which face, at which of its
/// edges, and whether the coordinate along the edge then runs the other way.
const NEXT_FACE: u32 = 7;
const ENTERS_AT_HIGH_END: u32 = 8;
const ENTERS_ALONG_T: u32 = 16;
const REVERSES: u32 = 32;

/// A byte for each edge of `face`, in the order low s, high s, low t, high t.
fn crossings(face: usize) -> u32 {
    let [normal, s, t] = FRAMES[face];
    let crossing = |(outwards, along): (i32, i32)| {
        let next = FRAMES.iter().position(|frame| frame[0] == outwards).unwrap_or(face);
        let [_, next_s, next_t] = FRAMES[next];
        let enters_along_t = next_t.abs() == normal.abs();
        let (across, next_along) = if enters_along_t { (next_t, next_s) } else { (next_s, next_t) };
        let flag_if = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
        let flags = flag_if(across == normal, ENTERS_AT_HIGH_END)
            | flag_if(enters_along_t, ENTERS_ALONG_T)
            | flag_if(next_along != along, REVERSES);
        (next as u32 | flags) as u8
    };
    u32::from_le_bytes([(-s, t), (s, t), (-t, s), (t, s)].map(crossing))
}

/// The face that each lane's direction points at.
#[derive(Clone, Copy)]
pub(crate) struct Face<'b> {
    is_y: Bool<'b>,
    is_z: Bool<'b>,
    /// The sign bit of the major component.
    sign: Int<'b>,
    /// The direction's s and t, over its major component: in [-1, 1].
    projected: [Float<'b>; 2],
    reciprocal: Float<'b>,
}

impl<'b> Face<'b> {
    pub fn new(direction: [Float<'b>; 3]) -> Self {
        let [x, y, z] = direction;
        let is_z = z.abs().ge(x.abs().max(y.abs()));
        let is_y = y.abs().ge(x.abs()) & !is_z;
        let sign = is_z.select(z, is_y.select(y, x)).as_int() & FLOAT_SIGN;
        let mut face = Self { is_y, is_z, sign, projected: [x, y], reciprocal: z };
        let [s, t, major] = face.rotate(direction);
        face.reciprocal = 1.0 / major;
        face.projected = [s * face.reciprocal, t * face.reciprocal];
        face
    }

    /// A vector's components along the face's s, t and normal.
    fn rotate(&self, [x, y, z]: [Float<'b>; 3]) -> [Float<'b>; 3] {
        let signed = |value: Float<'b>| (value.as_int() ^ self.sign).as_float();
        [
            self.is_y.select(x, signed(self.is_z.select(x, -z))),
            self.is_y.select(signed(z), -y),
            signed(self.is_z.select(z, self.is_y.select(y, x))),
        ]
    }

    /// The faces lie in the order +x, -x, +y, -y, +z, -z.
    pub fn index(&self) -> Int<'b> {
        let builder = self.sign.0;
        self.is_z.select(builder.u32(4), self.is_y.select(builder.u32(2), 0)) + (self.sign >> 31)
    }

    /// In [0, 1].
    pub fn coordinates(&self) -> [Float<'b>; 2] {
        self.projected.map(|value| value.mul_add(0.5, 0.5).clamp(0.0, 1.0))
    }

    /// The change in the coordinates that a small change in the direction makes.
    pub fn derivative(&self, change: [Float<'b>; 3]) -> [Float<'b>; 2] {
        let [s, t, major] = self.rotate(change);
        let scale = self.reciprocal * 0.5;
        [(s, self.projected[0]), (t, self.projected[1])]
            .map(|(change, projected)| projected.mul_add(-major, change) * scale)
    }
}

/// A face's crossings, for [`cross_edge`].
pub(crate) fn crossings_of(face: Int<'_>) -> Int<'_> {
    let mut chosen = face.0.u32(crossings(0));
    for index in 1..FRAMES.len() {
        chosen = face.ne(index).select(chosen, crossings(index));
    }
    chosen
}

/// The column, row and face of a texel that may lie one step beyond `face`. Beyond a corner, where
/// there is no texel, it is one of the three that meet there.
pub(crate) fn cross_edge<'b>(
    [x, y, face]: [Int<'b>; 3],
    crossings: Int<'b>,
    last: Int<'b>,
) -> [Int<'b>; 3] {
    let builder = x.0;
    let leaves_s = x.gt(last);
    let leaves_t = y.gt(last);
    let is_low = leaves_s.select(x, y).signed_lt(0);
    // The edge's byte starts at this bit.
    let shift = leaves_s.select(builder.u32(0), 16) + is_low.select(builder.u32(0), 8);
    let crossing = crossings >> shift;
    let has = |flag: u32| (crossing & flag).ne(0);
    let along = leaves_s.select(y, x).signed_max(0).min(last);
    let along = has(REVERSES).select(last - along, along);
    let across = has(ENTERS_AT_HIGH_END).select(last, 0);
    let leaves = leaves_s | leaves_t;
    let along_t = has(ENTERS_ALONG_T);
    [
        leaves.select(along_t.select(along, across), x),
        leaves.select(along_t.select(across, along), y),
        leaves.select(crossing & NEXT_FACE, face),
    ]
}
