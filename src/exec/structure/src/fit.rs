//! Writes the slots of a tree whose shape is known, from the leaves up.

use std::ops::Range;

use cranepipe_host::Pool;
use cranepipe_ir::ray::slot::{CHILDREN, ROOT};
use cranepipe_memory::MemoryRange;
use rustc_hash::FxHashMap;

use crate::bounds::Bounds;
use crate::node::Link;
use crate::topology::Role;
use crate::{SLOT_BYTES, Slot};

/// Few nodes have children outside a run of this many slots, so runs are written side by side.
const RUN_SLOTS: usize = 4096;

/// What a run leaves for the end.
#[derive(Default)]
struct LooseEnds {
    /// The slots whose parents are not written yet.
    boxes: Vec<(usize, Bounds)>,
    /// Those with a child that the run could not write, from the last to the first.
    nodes: Vec<(usize, Link)>,
}

pub struct Fitting<'a, Roles, Leaves> {
    pub to: &'a MemoryRange,
    /// Gives a slot's role. It need not describe a tree, since an update reads it from the program's memory.
    pub role: Roles,
    /// Gives a primitive's slot and box.
    pub leaf: Leaves,
}

impl<Roles, Leaves> Fitting<'_, Roles, Leaves>
where
    Roles: Fn(usize) -> Role + Sync,
    Leaves: Fn(u32) -> (Slot, Bounds) + Sync,
{
    /// Gives the root's box.
    pub fn run(&self, pool: &Pool, tree_end: usize) -> Bounds {
        let root = ROOT as usize;
        let runs = pool.map(tree_end.div_ceil(RUN_SLOTS), |run| {
            self.write_run((run * RUN_SLOTS).max(root)..((run + 1) * RUN_SLOTS).min(tree_end))
        });
        let mut boxes: FxHashMap<_, _> = runs.iter().flat_map(|run| &run.boxes).copied().collect();
        for &(slot, link) in runs.iter().rev().flat_map(|run| &run.nodes) {
            let mut children = [Bounds::EMPTY; CHILDREN];
            for (bounds, child) in children.iter_mut().zip(link.children()) {
                *bounds = boxes.remove(&child).unwrap_or(Bounds::EMPTY);
            }
            boxes.insert(slot, self.write(slot, link.encode(&children)));
        }
        boxes.remove(&root).unwrap_or(Bounds::EMPTY)
    }

    #[inline]
    fn write(&self, slot: usize, (contents, bounds): (Slot, Bounds)) -> Bounds {
        self.to.write(slot as u64 * SLOT_BYTES, contents);
        bounds
    }

    fn write_run(&self, slots: Range<usize>) -> LooseEnds {
        let mut loose = LooseEnds::default();
        let mut boxes = vec![Bounds::EMPTY; slots.len()];
        let mut awaits_parent = vec![false; slots.len()];
        for (index, slot) in slots.clone().enumerate().rev() {
            let encoded = match (self.role)(slot).link() {
                Err(primitive) => (self.leaf)(primitive),
                Ok(link) => {
                    let Range { start, end } = link.children();
                    let children = start.wrapping_sub(slots.start)..end.wrapping_sub(slots.start);
                    let states = awaits_parent.get_mut(children.clone());
                    let Some(states) = states.filter(|states| !states.contains(&false)) else {
                        loose.nodes.push((slot, link));
                        continue;
                    };
                    states.fill(false);
                    link.encode(&boxes[children])
                }
            };
            boxes[index] = self.write(slot, encoded);
            awaits_parent[index] = true;
        }
        let written = slots.zip(boxes).zip(awaits_parent);
        loose.boxes.extend(written.filter_map(|(entry, awaits)| awaits.then_some(entry)));
        loose
    }
}
