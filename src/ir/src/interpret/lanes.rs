//! The operations that see other lanes.

use std::array::from_fn;

use super::{Lanes, Mask, each};
use crate::{Alu, LaneOp, Reduction, Type, evaluate};

pub(super) fn ballot(truths: &Lanes, active: Mask) -> Mask {
    each(active).map(|lane| truths[lane] << lane).sum()
}

pub(super) fn apply(
    op: LaneOp,
    ty: Type,
    [a, b]: [&Lanes; 2],
    active: Mask,
    count: usize,
) -> Lanes {
    let if_active =
        |lane: usize, otherwise| if active >> lane & 1 != 0 { a[lane] } else { otherwise };
    match op {
        LaneOp::Index => from_fn(|lane| lane as u64),
        LaneOp::Pattern(pattern) => from_fn(|lane| pattern.entry(lane as u32).into()),
        LaneOp::Permute(pattern) => {
            from_fn(|lane| a[(lane & !15) + pattern.entry(lane as u32) as usize])
        }
        LaneOp::Shuffle => from_fn(|lane| if_active(b[lane] as usize % count, 0)),
        LaneOp::First => from_fn(|_| a[active.trailing_zeros() as usize]),
        LaneOp::Ballot => [ballot(a, active) & ty.mask(); _],
        LaneOp::FromBallot => from_fn(|lane| a[lane] >> lane & 1),
        LaneOp::Any => [(ballot(a, active) != 0).into(); _],
        LaneOp::All => [(ballot(a, active) == active).into(); _],
        LaneOp::Reduce { op, kind, cluster } => {
            let exact = if ty == Type::F16 { Type::F32 } else { ty };
            let convert = |from, to, bits| {
                if from == to { bits } else { evaluate(Alu::FConvert, from, to, [bits, 0, 0]) }
            };
            let identity = convert(ty, exact, b[0]);
            let start = from_fn(|lane| convert(ty, exact, if_active(lane, b[0])));
            let combine = |a, b| evaluate(op, exact, exact, [a, b, 0]);
            reduce(start, kind, count.min(cluster.into()), identity, combine)
                .map(|bits| convert(exact, ty, bits))
        }
    }
}

fn reduce(
    mut x: Lanes,
    kind: Reduction,
    cluster: usize,
    identity: u64,
    combine: impl Fn(u64, u64) -> u64,
) -> Lanes {
    for distance in (0..cluster.ilog2()).map(|step| 1 << step) {
        x = from_fn(|lane| match kind {
            Reduction::Total => combine(x[lane & !distance], x[lane | distance]),
            _ if lane % cluster >= distance => combine(x[lane - distance], x[lane]),
            _ => x[lane],
        });
    }
    match kind {
        Reduction::Exclusive => {
            from_fn(|lane| if lane % cluster == 0 { identity } else { x[lane - 1] })
        }
        _ => x,
    }
}
