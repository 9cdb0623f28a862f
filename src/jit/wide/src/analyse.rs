//! Counts the uses of each node, which leaves the dead ones at zero, and finds the masks.

use crate::graph::{Access, Graph, Id, Op};

pub(crate) fn count_uses(graph: &mut Graph) {
    let mut uses = vec![0u32; graph.nodes.len()];
    let mut pending = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        if !node.op.has_effect() {
            continue;
        }
        pending.push(Id(index as u32));
        while let Some(id) = pending.pop() {
            let count = |used: Id| {
                uses[used.0 as usize] += 1;
                if uses[used.0 as usize] == 1 && !graph[used].op.has_effect() {
                    pending.push(used);
                }
            };
            match graph[id].op {
                Op::Parameter { .. } => graph.incoming(id).for_each(count),
                _ => graph[id].args().iter().copied().for_each(count),
            }
        }
    }
    for (node, uses) in graph.nodes.iter_mut().zip(uses) {
        node.uses = uses;
    }
}

/// A value is a mask if it is made only from masks, or if something takes it as one.
pub(crate) fn find_masks(graph: &mut Graph) {
    let mut is_certain = vec![false; graph.nodes.len()];
    for node in graph.nodes.iter().filter(|node| node.uses > 0 || node.op.has_effect()) {
        let mask = match node.op {
            Op::Select | Op::AnyLane | Op::AllLanes | Op::MaskToBits => node.args().first(),
            Op::Load(Access::Masked, _) | Op::Store(Access::Masked, _) => node.args().last(),
            Op::Gather { .. } | Op::Scatter => node.args().last(),
            _ => None,
        };
        if let Some(mask) = mask {
            is_certain[mask.0 as usize] = true;
        }
    }
    let mut candidates = Vec::new();
    for (index, is_certain) in is_certain.into_iter().enumerate() {
        let id = Id(index as u32);
        let node = &graph.nodes[index];
        let is_mask = match node.op {
            _ if node.uses == 0 => continue,
            Op::Constant(index) => {
                graph.constants[index as usize].iter().all(|&lane| matches!(lane, 0 | u32::MAX))
            }
            _ if is_certain => true,
            Op::CompareWords(_) | Op::CompareFloats { .. } | Op::BitsToMask => true,
            Op::JoinMasks | Op::UpperMask => true,
            op if op.is_logic() || matches!(op, Op::Select | Op::Parameter { is_vector: true }) => {
                let may_be = is_made_of_masks(graph, id, id);
                if may_be {
                    candidates.push(id);
                }
                may_be
            }
            _ => false,
        };
        graph.nodes[index].is_mask = is_mask;
    }
    // A loop's later values were assumed to be masks when its earlier ones were judged. Judge those
    // again without that assumption, until no more turn out not to be.
    loop {
        let before = candidates.len();
        candidates.retain(|&id| {
            graph.nodes[id.0 as usize].is_mask = is_made_of_masks(graph, id, Id(u32::MAX));
            graph[id].is_mask
        });
        if candidates.len() == before {
            break;
        }
    }
}

/// Sources from `trusted_from` on have not been judged yet, and are assumed to be masks.
fn is_made_of_masks(graph: &Graph, id: Id, trusted_from: Id) -> bool {
    let is_mask = |source: Id| source >= trusted_from || graph[source].is_mask;
    match graph[id].op {
        Op::Parameter { .. } => graph.incoming(id).all(is_mask),
        _ => graph[id].args().iter().copied().all(is_mask),
    }
}
