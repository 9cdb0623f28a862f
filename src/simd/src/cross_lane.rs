//! Operations that see other lanes: votes, shuffles, reductions and scans.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value, types};
use cranepipe_ir::{Alu, LaneOp, Reduction, Type};
use smallvec::smallvec;

use crate::analysis::Shape;
use crate::emit::{Emitter, Registers};
use crate::value::{Lanes, Parts, scalar_type};
use crate::{Intrinsic, Width};

impl Emitter<'_> {
    pub fn lane_operation(
        &self,
        op: LaneOp,
        ty: Type,
        shape: Shape,
        args: &[Lanes],
        mask: &[Value],
    ) -> Lanes {
        let lanes = self.target.lanes;
        let width = self.target.width.lanes();
        let uniform = |bits| self.uniform(ty, shape, bits);
        let votes = || self.both(mask, &self.row(&args[0]));
        let each_part = |register: &dyn Fn(u32) -> Value| {
            Lanes::varying(
                ty,
                (0..lanes).step_by(width as usize).map(|first| [register(first); 2]).collect(),
            )
        };
        match op {
            LaneOp::Index => uniform(self.word(0)),
            LaneOp::Pattern(pattern) if shape.is_grouped() => {
                let firsts = (0..lanes).step_by(shape.group as usize);
                Lanes::from_scalars(
                    ty,
                    shape,
                    firsts.map(|lane| self.word(pattern.entry(lane))).collect(),
                )
            }
            LaneOp::Pattern(pattern) => {
                each_part(&|first| self.vector_from(|lane| pattern.entry(first + lane)))
            }
            LaneOp::Permute(_) | LaneOp::Any | LaneOp::All if self.is_uniform(args[0].shape) => {
                args[0].clone()
            }
            LaneOp::Permute(_) if shape.is_grouped() => {
                let firsts = self.row(&args[0]).into_iter().step_by((shape.group / width) as usize);
                Lanes::from_scalars(ty, shape, firsts.map(|part| self.first_lane(part)).collect())
            }
            LaneOp::Permute(pattern) => Lanes::varying(
                ty,
                self.rearrange(&args[0], |lane| ((lane & !15) | pattern.entry(lane)) % lanes),
            ),
            LaneOp::Shuffle => {
                let visible = self.where_on(mask, &args[0], &self.constant(ty, 0));
                self.lanes_from(ty, shape, self.shuffle(&visible, &self.vectors(&args[1])))
            }
            LaneOp::First => self.first_active(&args[0], mask),
            LaneOp::Ballot => uniform(self.resize(self.bits(&votes()), scalar_type(ty))),
            LaneOp::FromBallot
                if self.is_uniform(args[0].shape)
                    && self.target.width == Width::Bits512
                    && lanes <= u32::BITS =>
            {
                each_part(&|first| {
                    let bits = self.scalar_with(Opcode::Ushr, args[0].scalars[0], first.into());
                    self.intrinsic(Intrinsic::BitsToMask, &[bits])
                })
            }
            LaneOp::FromBallot => {
                let bits = self.row(&args[0]);
                each_part(&|first| {
                    self.is_set(self.and(
                        bits[(first / width) as usize],
                        self.vector_from(|lane| 1u32.unbounded_shl(first + lane)),
                    ))
                })
            }
            LaneOp::Any => uniform(self.truth_value(self.any(&votes()))),
            LaneOp::All => uniform(self.truth_value(self.all_of(mask, &self.row(&args[0])))),
            LaneOp::Reduce { op, kind, cluster } => {
                let reduced = self.reduce(op, kind, cluster.into(), &args[0], &args[1], mask);
                self.lanes_from(ty, shape, reduced.parts)
            }
        }
    }

    /// `then` in the lanes that are on, and `otherwise` in the rest.
    fn where_on(&self, mask: &[Value], then: &Lanes, otherwise: &Lanes) -> Lanes {
        let ty = then.ty;
        let then = self.vectors(then);
        let otherwise = self.vectors(otherwise);
        let pairs = mask.iter().zip(then.iter().cycle().zip(otherwise.iter().cycle()));
        let select = |(&mask, (&then, &otherwise))| self.select_part(ty, mask, then, otherwise);
        Lanes::varying(ty, pairs.map(select).collect())
    }

    /// Builds `count` parts, each word of which `register` makes from that word's row of `value`.
    fn move_words(
        &self,
        value: &Lanes,
        count: usize,
        register: impl Fn(&[Value], usize) -> Value,
    ) -> Parts {
        let rows = self.rows(value);
        let part = |part| {
            let words: Registers = rows.iter().map(|row| register(row, part)).collect();
            match value.ty {
                Type::Bool => [self.is_set(words[0]); 2],
                ty => self.part_from_words(ty, [words[0], words[words.len() - 1]]),
            }
        };
        (0..count).map(part).collect()
    }

    /// Each lane takes the value in the lane that `source` names.
    fn rearrange(&self, value: &Lanes, source: impl Fn(u32) -> u32) -> Parts {
        let width = self.target.width.lanes();
        self.move_words(value, self.target.parts(), |row, part| {
            self.arrange(row, |lane| source(part as u32 * width + lane))
        })
    }

    fn shuffle(&self, value: &Lanes, sources: &Parts) -> Parts {
        self.move_words(value, sources.len(), |row, part| self.look_up(row, sources[part][0]))
    }

    /// `table[index % length]`, for a table of a power of two of registers.
    pub fn look_up(&self, table: &[Value], indices: Value) -> Value {
        match *table {
            [only] => self.intrinsic(Intrinsic::Permute, &[only, indices]),
            [first, second] => self.intrinsic(Intrinsic::Permute2, &[first, second, indices]),
            _ => {
                let (lower, upper) = table.split_at(table.len() / 2);
                let bit = self.vector(lower.len() as u32 * self.target.width.lanes());
                let is_upper = self.test(IntCC::NotEqual, self.and(indices, bit), self.vector(0));
                self.select(is_upper, self.look_up(upper, indices), self.look_up(lower, indices))
            }
        }
    }

    /// The value in the lane that a scalar names, as a uniform value.
    fn in_lane(&self, value: &Lanes, lane: Value) -> Lanes {
        let lane = self.resize(lane, types::I32);
        let parts = self.shuffle(value, &smallvec![[self.splat(lane); 2]]);
        self.lanes_from(value.ty, Shape::groups_of(self.target.lanes), parts)
    }

    pub fn first_active(&self, value: &Lanes, mask: &[Value]) -> Lanes {
        if self.is_uniform(value.shape) {
            return value.clone();
        }
        if !self.is_all_on(mask) {
            return self.in_lane(value, self.unary(Opcode::Ctz, self.bits(mask)));
        }
        let bits = self.first_scalar(value);
        self.uniform(value.ty, Shape::groups_of(self.target.lanes), bits)
    }

    pub fn last_active(&self, value: &Lanes, mask: &[Value]) -> Lanes {
        if self.is_uniform(value.shape) {
            return value.clone();
        }
        let leading_zeros = self.unary(Opcode::Clz, self.bits(mask));
        // The top bit's index is all ones, so subtracting from it is an exclusive or.
        let top_bit = self.type_of(leading_zeros).bits() - 1;
        self.in_lane(value, self.scalar_with(Opcode::Bxor, leading_zeros, top_bit.into()))
    }

    /// See [`Reduction`] for the order of combining.
    pub fn reduce(
        &self,
        op: Alu,
        kind: Reduction,
        cluster: u32,
        value: &Lanes,
        identity: &Lanes,
        mask: &[Value],
    ) -> Lanes {
        let ty = value.ty;
        let width = self.target.width.lanes();
        let cluster = cluster.min(self.target.lanes);
        let combine = |a: Parts, b: Parts| {
            let apply = |(a, b)| self.vector_operation(op, ty, ty, &[a, b]);
            Lanes::varying(ty, a.into_iter().zip(b).map(apply).collect())
        };
        let has_earlier = |distance: u32| -> Registers {
            let part = |part: usize| {
                self.mask_from(|lane| (part as u32 * width + lane) % cluster >= distance)
            };
            (0..mask.len()).map(part).collect()
        };
        let earlier = |value: &Lanes, distance| {
            self.rearrange(value, |lane| lane.checked_sub(distance).unwrap_or(lane))
        };
        let mut value = self.where_on(mask, value, identity);
        for distance in (0..cluster.ilog2()).map(|step| 1 << step) {
            value = match kind {
                // The order of the operands matters only to floats' minimum and maximum.
                Reduction::Total if op.commutes() => {
                    combine(self.rearrange(&value, |lane| lane ^ distance), value.parts)
                }
                Reduction::Total => combine(
                    self.rearrange(&value, |lane| lane & !distance),
                    self.rearrange(&value, |lane| lane | distance),
                ),
                _ => self.where_on(
                    &has_earlier(distance),
                    &combine(earlier(&value, distance), value.parts.clone()),
                    &value,
                ),
            };
        }
        match kind {
            Reduction::Exclusive => {
                self.where_on(&has_earlier(1), &Lanes::varying(ty, earlier(&value, 1)), identity)
            }
            _ => value,
        }
    }
}
