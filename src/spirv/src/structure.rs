//! Turns a function's control-flow graph into a tree of ifs, scopes and loops.
//!
//! Every edge to a merge block, continue target or other join starts as a break. Once a construct is
//! complete, the breaks at its very end are dropped, and it gets a scope only if some remain.

mod graph;
mod switch;

use std::ops::Range;

pub use graph::Choice;
pub use graph::Graph;

use crate::error::{Error, Problem};
use crate::instruction::error_at;
use crate::limits;
use crate::module::Module;

/// What a break leaves for: the function's end, a block, or a loop's next iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(pub usize);

impl Target {
    /// After it, each block has two targets: the block itself, and its loop's next iteration.
    pub const RETURN: Self = Self(0);

    fn block(block: usize) -> Self {
        Self(2 * block + 1)
    }

    fn repeat(header: usize) -> Self {
        Self(2 * header + 2)
    }
}

pub enum Step {
    /// A block's instructions, and then its contributions to phis.
    Block(usize),
    /// `offset` is that of the branch.
    If {
        offset: u32,
        test: Test,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Scope(Target, Vec<Step>),
    Loop(Option<Target>, Vec<Step>),
    Break(Target),
}

pub enum Test {
    Condition(u32),
    /// Whether the selector is in one of these inclusive ranges, or the test before it held.
    Among {
        selector: u32,
        ranges: Vec<(u64, u64)>,
        or_previous: bool,
    },
    NotAmong {
        selector: u32,
        ranges: Vec<(u64, u64)>,
    },
    Below {
        selector: u32,
        pivot: u64,
    },
}

/// A function, ready to be inlined any number of times.
pub struct Plan {
    pub offset: u32,
    pub graph: Graph,
    pub steps: Vec<Step>,
    pub target_count: usize,
}

#[derive(Clone, Copy, Default)]
struct TargetState {
    /// When it became something to break to; zero while it is not.
    opened: u32,
    /// Whether a merge instruction or a switch names it.
    declared: bool,
    arrivals: u32,
    /// The breaks to it that remain.
    breaks: u32,
    /// For a case: the depth of its switch among those that are open.
    switch: Option<usize>,
    /// For a case: the case that falls through to it.
    fallen_from: Option<usize>,
}

struct Planner<'a> {
    words: &'a [u32],
    graph: &'a Graph,
    predecessors: Vec<u32>,
    placed: Vec<bool>,
    targets: Vec<TargetState>,
    /// Advances whenever a target is opened, so that an inner target has a later time.
    clock: u32,
    depth: usize,
    /// Joins that no merge instruction names, all of whose predecessors have been placed.
    ready: Vec<usize>,
    undeclared_joins: usize,
    /// The case that is being placed in each open switch.
    cases: Vec<usize>,
}

/// Where a construct starts, in its list of steps and in time.
#[derive(Clone, Copy)]
struct Start {
    step: usize,
    clock: u32,
}

impl Plan {
    pub fn new(module: &Module, function: Range<u32>) -> Result<Self, Error> {
        let offset = function.start;
        let graph = Graph::read(module, function)?;
        let target_count = 2 * graph.blocks.len() + 1;
        let mut planner = Planner {
            words: &module.words,
            graph: &graph,
            predecessors: graph.count_predecessors(),
            placed: vec![false; graph.blocks.len()],
            targets: vec![TargetState::default(); target_count],
            clock: 0,
            depth: 0,
            ready: Vec::new(),
            undeclared_joins: 0,
            cases: Vec::new(),
        };
        let mut steps = Vec::new();
        planner.place_from(Some(0), &mut steps)?;
        planner.enclose(Target::RETURN, &mut steps, 0);
        Ok(Self { offset, graph, steps, target_count })
    }
}

/// Removes the breaks to `target` that nothing follows, and counts them.
fn drop_final_breaks(steps: &mut Vec<Step>, target: Target) -> u32 {
    match steps.last_mut() {
        Some(Step::Break(last)) if *last == target => {
            steps.pop();
            1
        }
        Some(Step::If { then, otherwise, .. }) => {
            drop_final_breaks(then, target) + drop_final_breaks(otherwise, target)
        }
        _ => 0,
    }
}

impl Planner<'_> {
    fn error(&self, block: usize, problem: impl Into<Problem>) -> Error {
        error_at(self.words, self.graph.blocks[block].terminator, problem)
    }

    fn start(&self, steps: &[Step]) -> Start {
        Start { step: steps.len(), clock: self.clock }
    }

    /// Makes `target` something to break to, unless an enclosing construct already has.
    fn open(&mut self, target: Target, declared: bool) -> Option<Target> {
        let state = &mut self.targets[target.0];
        if state.opened != 0 {
            return None;
        }
        self.clock += 1;
        state.opened = self.clock;
        state.declared = declared;
        Some(target)
    }

    /// Makes `target` the end of the steps from `first` on. Gives whether anything reaches it.
    fn enclose(&mut self, target: Target, steps: &mut Vec<Step>, first: usize) -> bool {
        let state = std::mem::take(&mut self.targets[target.0]);
        if state.breaks > drop_final_breaks(steps, target) {
            let body = steps.split_off(first);
            steps.push(Step::Scope(target, body));
        }
        state.arrivals > 0
    }

    fn break_to(&mut self, target: Target, steps: &mut Vec<Step>) {
        self.targets[target.0].arrivals += 1;
        self.targets[target.0].breaks += 1;
        steps.push(Step::Break(target));
    }

    /// What an edge to `block` breaks to, if a construct that ends there is open.
    fn declared_target(&self, block: usize) -> Option<Target> {
        [Target::repeat(block), Target::block(block)]
            .into_iter()
            .find(|target| self.targets[target.0].declared)
    }

    /// Takes an edge: gives the block if it can be placed right here, and otherwise breaks to it.
    fn follow(&mut self, block: usize, steps: &mut Vec<Step>) -> Result<Option<usize>, Error> {
        if let Some(target) = self.declared_target(block) {
            let state = &mut self.targets[target.0];
            if let Some(&case) = state.switch.and_then(|depth| self.cases.get(depth))
                && *state.fallen_from.get_or_insert(case) != case
            {
                return Err(self.error(block, Problem::Unstructured));
            }
            self.break_to(target, steps);
            return Ok(None);
        }
        if self.predecessors[block] == 1 {
            return Ok(Some(block));
        }
        let target = Target::block(block);
        self.open(target, false);
        self.break_to(target, steps);
        if self.targets[target.0].arrivals == self.predecessors[block] {
            self.undeclared_joins += 1;
            limits::UNDECLARED_JOINS
                .check(self.undeclared_joins)
                .map_err(|limit| self.error(block, limit))?;
            self.ready.push(block);
        }
        Ok(None)
    }

    fn place_from(&mut self, block: Option<usize>, steps: &mut Vec<Step>) -> Result<(), Error> {
        self.place_rest(block, steps, self.start(steps))
    }

    /// Places blocks until every path has left the construct that began at `start`.
    fn place_rest(
        &mut self,
        mut next: Option<usize>,
        steps: &mut Vec<Step>,
        start: Start,
    ) -> Result<(), Error> {
        self.depth += 1;
        while let Some(block) = next.or_else(|| self.take_join(steps, start)) {
            limits::NESTING.check(self.depth).map_err(|limit| self.error(block, limit))?;
            if std::mem::replace(&mut self.placed[block], true) {
                return Err(self.error(block, Problem::Unstructured));
            }
            let header = &self.graph.blocks[block];
            next = match (header.merge, header.continue_target) {
                (Some(merge), Some(target)) => self.place_loop(block, merge, target, steps)?,
                (merge, _) => self.place_selection(block, merge, steps)?,
            };
        }
        self.depth -= 1;
        Ok(())
    }

    /// An undeclared join whose predecessors all lie within the construct that began at `start`.
    fn take_join(&mut self, steps: &mut Vec<Step>, start: Start) -> Option<usize> {
        let is_inside = |&block: &usize| self.targets[Target::block(block).0].opened > start.clock;
        let block = self.ready.remove(self.ready.iter().rposition(is_inside)?);
        self.enclose(Target::block(block), steps, start.step);
        Some(block)
    }

    fn place_loop(
        &mut self,
        header: usize,
        merge: usize,
        continue_target: usize,
        steps: &mut Vec<Step>,
    ) -> Result<Option<usize>, Error> {
        let exit = self.open(Target::block(merge), true);
        self.open(Target::repeat(header), true);
        let continuing =
            (continue_target != header).then(|| self.open(Target::block(continue_target), true));
        let start = self.start(steps);
        let next = self.place_selection(header, None, steps)?;
        self.place_rest(next, steps, start)?;
        if let Some(target) = continuing.flatten()
            && self.enclose(target, steps, start.step)
        {
            self.place_rest(Some(continue_target), steps, start)?;
        }
        let repeats = self.enclose(Target::repeat(header), steps, start.step);
        let ends = if repeats {
            let body = steps.split_off(start.step);
            steps.push(Step::Loop(exit, body));
            exit.is_some_and(|exit| std::mem::take(&mut self.targets[exit.0]).arrivals > 0)
        } else {
            exit.is_some_and(|exit| self.enclose(exit, steps, start.step))
        };
        Ok(ends.then_some(merge))
    }

    /// Places a block, and the whole selection if it heads one. Gives the block that comes next.
    fn place_selection(
        &mut self,
        header: usize,
        merge: Option<usize>,
        steps: &mut Vec<Step>,
    ) -> Result<Option<usize>, Error> {
        steps.push(Step::Block(header));
        let exit = merge.and_then(|merge| self.open(Target::block(merge), true));
        let start = self.start(steps);
        let block = &self.graph.blocks[header];
        let next = match (&block.choice, &block.successors[..]) {
            (Choice::Switch { selector, literals }, _) => {
                self.place_switch(header, *selector, literals, steps)?;
                None
            }
            (&Choice::Condition(condition), &[then, otherwise]) => {
                self.place_if(header, condition, [then, otherwise], exit.is_some(), steps)?
            }
            (_, &[next]) => self.follow(next, steps)?,
            _ => {
                self.break_to(Target::RETURN, steps);
                None
            }
        };
        let Some(exit) = exit else {
            return Ok(next);
        };
        self.place_rest(next, steps, start)?;
        Ok(merge.filter(|_| self.enclose(exit, steps, start.step)))
    }

    fn place_if(
        &mut self,
        header: usize,
        condition: u32,
        successors: [usize; 2],
        merges: bool,
        steps: &mut Vec<Step>,
    ) -> Result<Option<usize>, Error> {
        let mut then = Vec::new();
        let mut otherwise = Vec::new();
        let then_block = self.follow(successors[0], &mut then)?;
        let otherwise_block = self.follow(successors[1], &mut otherwise)?;
        let opened = |arm: &[Step]| match arm {
            [Step::Break(target)] => self.targets[target.0].opened,
            _ => 0,
        };
        // Where an arm only breaks, the other arm's steps go after the if and not inside it, which
        // keeps the nesting shallow. Where both break, the one to the inner target goes after.
        let (next, last) = match (then_block, otherwise_block) {
            (None, None) if opened(&then) > opened(&otherwise) => (None, then.pop()),
            (None, None) => (None, otherwise.pop()),
            (next, None) | (None, next) if !merges => (next, None),
            _ => {
                self.place_from(then_block, &mut then)?;
                self.place_from(otherwise_block, &mut otherwise)?;
                (None, None)
            }
        };
        let offset = self.graph.blocks[header].terminator;
        steps.push(Step::If { offset, test: Test::Condition(condition), then, otherwise });
        steps.extend(last);
        Ok(next)
    }
}
