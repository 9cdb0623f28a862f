//! Puts the reachable blocks in order, and gives each critical edge a block of its own.
//!
//! An edge is critical if it leaves a block with several ways out and enters one with several ways
//! in. The register allocator could put that edge's moves at neither end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, BlockCall};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) type BlockList = SmallVec<[regalloc2::Block; 2]>;

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Block(ir::Block),
    Edge(BlockCall),
}

/// A block's place in the control-flow graph. Every block comes after those that dominate it.
pub(crate) struct Place {
    pub origin: Origin,
    pub predecessors: BlockList,
    /// Each appears once.
    pub successors: BlockList,
    /// For each destination of the block's branch, in Cranelift's order.
    pub destinations: BlockList,
    pub is_cold: bool,
    pub is_loop_head: bool,
    /// The head of the innermost loop around this block, or the entry.
    pub loop_head: usize,
    /// The last block of that loop, or of the function.
    pub loop_end: usize,
}

#[derive(Clone, Default)]
struct Visit {
    layout_position: u32,
    is_reached: bool,
    /// On the path that the search is following, so an edge to it goes back round a loop.
    is_open: bool,
    is_placed: bool,
    edges_in: u32,
    forward_edges_left: u32,
    has_hot_predecessor: bool,
    place: usize,
}

/// Where an edge leads.
enum Target {
    Place(usize),
    /// Its place may not be known yet.
    Block(ir::Block),
}

pub(crate) fn destinations(function: &ir::Function, block: ir::Block) -> &[BlockCall] {
    let branch = function.layout.last_inst(block).expect("a block ends in a terminator");
    let dfg = &function.dfg;
    dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
}

fn count_edges(function: &ir::Function, entry: ir::Block) -> SecondaryMap<ir::Block, Visit> {
    let mut visits = SecondaryMap::<_, Visit>::with_capacity(function.dfg.num_blocks());
    for (position, block) in function.layout.blocks().enumerate() {
        visits[block].layout_position = position as u32;
    }
    visits[entry].is_reached = true;
    visits[entry].is_open = true;
    let mut path = vec![(entry, destinations(function, entry).iter())];
    while let Some((block, edges)) = path.last_mut() {
        let Some(edge) = edges.next() else {
            visits[*block].is_open = false;
            path.pop();
            continue;
        };
        let target = edge.block(&function.dfg.value_lists);
        let visit = &mut visits[target];
        visit.edges_in += 1;
        visit.forward_edges_left += u32::from(!visit.is_open);
        if !visit.is_reached {
            visit.is_reached = true;
            visit.is_open = true;
            path.push((target, destinations(function, target).iter()));
        }
    }
    visits
}

/// Keeps to the function's own layout as far as dominance allows, since that has loops in one piece.
pub(crate) fn order_blocks(function: &ir::Function) -> Vec<Place> {
    let entry = function.layout.entry_block().expect("a function has a block");
    let lists = &function.dfg.value_lists;
    let mut visits = count_edges(function, entry);
    visits[entry].has_hot_predecessor = true;
    let mut places: Vec<Place> = Vec::with_capacity(function.dfg.num_blocks() * 2);
    let mut ready = BinaryHeap::from([Reverse((0, entry))]);
    let mut targets: Vec<(usize, Target)> = Vec::new();
    let mut shared_edges = FxHashMap::default();
    while let Some(Reverse((_, block))) = ready.pop() {
        let index = places.len();
        let is_cold = function.layout.is_cold(block) || !visits[block].has_hot_predecessor;
        visits[block].is_placed = true;
        visits[block].place = index;
        places.push(Place::new(Origin::Block(block), is_cold));
        let edges = destinations(function, block);
        shared_edges.clear();
        for &edge in edges {
            let target = edge.block(lists);
            let visit = &mut visits[target];
            if !visit.is_placed {
                visit.has_hot_predecessor |= !is_cold;
                visit.forward_edges_left -= 1;
                if visit.forward_edges_left == 0 {
                    ready.push(Reverse((visit.layout_position, target)));
                }
            }
            if edges.len() == 1 || visit.edges_in == 1 {
                targets.push((index, Target::Block(target)));
                continue;
            }
            let mut split = places.len();
            // The cases of a jump table that go to one block, and pass it nothing, share an edge.
            if edges.len() > 2 && edge.len(lists) == 0 {
                split = *shared_edges.entry(target).or_insert(split);
            }
            if split == places.len() {
                let is_cold = is_cold || function.layout.is_cold(target);
                places.push(Place::new(Origin::Edge(edge), is_cold));
                targets.push((split, Target::Block(target)));
            }
            targets.push((index, Target::Place(split)));
        }
    }
    for (from, to) in targets {
        let to = match to {
            Target::Place(place) => place,
            Target::Block(block) => visits[block].place,
        };
        let source = regalloc2::Block::new(from);
        let target = regalloc2::Block::new(to);
        places[from].destinations.push(target);
        if places[to].predecessors.last() != Some(&source) {
            places[from].successors.push(target);
            places[to].predecessors.push(source);
        }
    }
    find_loops(&mut places);
    places
}

fn find_loops(places: &mut [Place]) {
    // The head and the end of each loop around the current block, innermost last.
    let mut open: Vec<(usize, usize)> = Vec::new();
    for (index, place) in places.iter_mut().enumerate() {
        while open.pop_if(|(_, end)| *end < index).is_some() {}
        let last = place.predecessors.iter().map(|block| block.index()).max();
        if let Some(end) = last.filter(|&last| last >= index) {
            place.is_loop_head = true;
            open.push((index, end));
        }
        (place.loop_head, place.loop_end) = open.last().copied().unwrap_or((0, usize::MAX));
    }
}

impl Place {
    fn new(origin: Origin, is_cold: bool) -> Self {
        Self {
            origin,
            predecessors: BlockList::new(),
            successors: BlockList::new(),
            destinations: BlockList::new(),
            is_cold,
            is_loop_head: false,
            loop_head: 0,
            loop_end: 0,
        }
    }
}
