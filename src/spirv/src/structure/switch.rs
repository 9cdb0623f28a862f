//! Lays a switch out as a flat run of ifs, reached by binary search when there are many.
//!
//! Cases that fall into one another form a chain. Every chain ends in a break, so the one that holds
//! the default goes last, where only the selectors that matched nothing else arrive.

use rustc_hash::FxHashMap;

use super::{Planner, Step, Target, Test};
use crate::error::{Error, Problem};

/// The most chains that are tested one after another.
const LINEAR_CHAINS: usize = 4;
/// The default's position among the cases.
const DEFAULT_CASE: usize = 0;

#[derive(Default)]
struct Case {
    block: usize,
    literals: Vec<u64>,
    /// False where the switch goes straight to the end of a construct.
    has_body: bool,
    body: Vec<Step>,
    falls_to: Option<usize>,
    is_fallen_into: bool,
}

struct Chain {
    lowest: u64,
    highest: u64,
    steps: Vec<Step>,
}

/// The switch's offset and selector, which all its tests share.
#[derive(Clone, Copy)]
struct Switch {
    offset: u32,
    selector: u32,
}

impl Planner<'_> {
    pub(super) fn place_switch(
        &mut self,
        header: usize,
        selector: u32,
        literals: &[u64],
        steps: &mut Vec<Step>,
    ) -> Result<(), Error> {
        let block = &self.graph.blocks[header];
        let switch = Switch { offset: block.terminator, selector };
        let mut cases = group_cases(&block.successors, literals);
        self.place_cases(header, &mut cases)?;

        let mut chains = Vec::new();
        let mut last = Vec::new();
        let mut chained = 0;
        for first in 0..cases.len() {
            if cases[first].is_fallen_into {
                continue;
            }
            let order: Vec<usize> =
                std::iter::successors(Some(first), |&case| cases[case].falls_to).collect();
            chained += order.len();
            let default = order.iter().position(|&case| case == DEFAULT_CASE);
            let chain = switch.chain(&mut cases, &order, default);
            match default {
                Some(_) => last = chain.steps,
                None => chains.push(chain),
            }
        }
        if chained != cases.len() {
            return Err(self.error(header, Problem::Unstructured));
        }
        chains.sort_by_key(|chain| chain.lowest);
        steps.extend(switch.search(&mut chains));
        steps.extend(last);
        Ok(())
    }

    fn place_cases(&mut self, header: usize, cases: &mut [Case]) -> Result<(), Error> {
        let depth = self.cases.len();
        for case in cases.iter_mut() {
            let target = Target::block(case.block);
            case.has_body =
                self.declared_target(case.block).is_none() && self.open(target, true).is_some();
            if case.has_body {
                self.targets[target.0].switch = Some(depth);
            }
        }
        for (index, case) in cases.iter_mut().enumerate() {
            self.cases.push(index);
            let first = if case.has_body {
                Some(case.block)
            } else {
                self.follow(case.block, &mut case.body)?
            };
            self.place_from(first, &mut case.body)?;
            self.cases.pop();
        }
        for index in 0..cases.len() {
            if !cases[index].has_body {
                continue;
            }
            let target = Target::block(cases[index].block);
            if let Some(from) = self.targets[target.0].fallen_from {
                cases[index].is_fallen_into = true;
                if cases[from].falls_to.replace(index).is_some() {
                    return Err(self.error(header, Problem::Unstructured));
                }
                self.enclose(target, &mut cases[from].body, 0);
            }
            self.targets[target.0] = Default::default();
        }
        Ok(())
    }
}

/// One case for each block, the default's first.
fn group_cases(successors: &[usize], literals: &[u64]) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut indices = FxHashMap::default();
    let literals = [None].into_iter().chain(literals.iter().copied().map(Some));
    for (&block, literal) in successors.iter().zip(literals) {
        let index = *indices.entry(block).or_insert_with(|| {
            cases.push(Case { block, ..Case::default() });
            cases.len() - 1
        });
        cases[index].literals.extend(literal);
    }
    cases
}

/// The literals as inclusive ranges of consecutive numbers.
fn ranges(mut literals: Vec<u64>) -> Vec<(u64, u64)> {
    literals.sort_unstable();
    let runs = literals.chunk_by(|low, high| high - low <= 1);
    runs.map(|run| (run[0], run[run.len() - 1])).collect()
}

impl Switch {
    fn branch(self, test: Test, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
        Step::If { offset: self.offset, test, then, otherwise }
    }

    /// `default` is the position of the default in `order`, if it is there.
    fn chain(self, cases: &mut [Case], order: &[usize], default: Option<usize>) -> Chain {
        let literals = |cases: &[Case], order: &[usize]| -> Vec<u64> {
            order.iter().flat_map(|&case| &cases[case].literals).copied().collect()
        };
        let all = literals(cases, order);
        let selector = self.selector;
        let mut steps = Vec::new();
        for (position, &case) in order.iter().enumerate() {
            let body = std::mem::take(&mut cases[case].body);
            if default.is_some() && position + 1 == order.len() {
                steps.extend(body);
                break;
            }
            let test = if default == Some(position) {
                Test::NotAmong { selector, ranges: ranges(literals(cases, &order[position + 1..])) }
            } else {
                Test::Among {
                    selector,
                    ranges: ranges(literals(cases, &[case])),
                    or_previous: position > 0,
                }
            };
            steps.push(self.branch(test, body, Vec::new()));
        }
        Chain {
            lowest: all.iter().copied().min().unwrap_or(0),
            highest: all.iter().copied().max().unwrap_or(0),
            steps,
        }
    }

    /// `chains` is sorted by lowest literal. It is split near its middle, where no literals interleave.
    fn search(self, chains: &mut [Chain]) -> Vec<Step> {
        let count = chains.len();
        let mut highest = 0;
        // Only splits in the middle half count, which keeps the search's depth logarithmic.
        let splits = (1..count).filter(|&split| {
            highest = chains[split - 1].highest.max(highest);
            highest < chains[split].lowest && (count / 4..=count - count / 4).contains(&split)
        });
        match splits.min_by_key(|split| split.abs_diff(count / 2)) {
            Some(split) if count > LINEAR_CHAINS => {
                let (below, above) = chains.split_at_mut(split);
                let test = Test::Below { selector: self.selector, pivot: above[0].lowest };
                vec![self.branch(test, self.search(below), self.search(above))]
            }
            _ => chains.iter_mut().flat_map(|chain| std::mem::take(&mut chain.steps)).collect(),
        }
    }
}
