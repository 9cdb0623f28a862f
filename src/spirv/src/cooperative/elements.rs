//! Calls a shader's own function on the elements of a cooperative matrix: on each, or to reduce them.

use cranepipe_ir::{Alu, Typed, Value, Values};
use rspirv::spirv::CooperativeMatrixReduce as Mode;
use rustc_hash::FxHashMap;

use super::{Distribution, Position};
use crate::control::Argument;
use crate::error::{Error, Outcome, Problem, require};
use crate::instruction::{Instruction, split, take};
use crate::translator::{Object, Operation, Translator};

/// Where each element's partner is in one step of a reduction: the index that differs in this bit.
#[derive(Clone, Copy)]
enum Partner {
    Component(u32),
    Lane(u32),
}

impl Distribution {
    /// `distance` is a power of two, as in [`Self::partner_across`].
    fn partner_down(self, distance: u32) -> Partner {
        match distance / self.band_height() {
            0 => Partner::Component(distance),
            bands => Partner::Lane(bands * self.columns),
        }
    }

    fn partner_across(self, distance: u32) -> Partner {
        match distance / self.subgroup_size {
            0 => Partner::Lane(distance),
            strips => Partner::Component(strips * self.band_height()),
        }
    }
}

/// The calls of a function for each element, before they are made.
struct Mapping {
    function: u32,
    /// For each component.
    arguments: Vec<Vec<Argument>>,
}

struct Reduction {
    function: u32,
    components: Values,
    from: Distribution,
    to: Distribution,
    /// The rows and the columns of each group of elements that become one.
    group: Position<u32>,
}

impl Translator<'_> {
    #[inline(never)]
    pub fn map_elements(&mut self, instruction: Instruction<'_>) -> Result<(), Error> {
        let here = |problem| instruction.error(problem);
        let operation = self.operation(instruction).map_err(here)?;
        let Mapping { function, arguments } = self.mapping(operation).map_err(here)?;
        let mut results = Values::new();
        for arguments in &arguments {
            let Some(result) = self.call_for_number(instruction, function, arguments)? else {
                return Ok(());
            };
            results.push(result);
        }
        self.define_numbers(operation, &results).map_err(here)
    }

    fn mapping(&mut self, operation: Operation<'_>) -> Outcome<Mapping> {
        self.require_full_subgroups()?;
        let ([matrix, function], others) = split(operation.args)?;
        let (distribution, _) = self.cooperative(operation.ty).ok_or(Problem::ResultType)?;
        let distribution = distribution.without_padding()?;
        let components = self.values_like(matrix, operation.ty)?;
        self.spend(components.len() * others.len())?;
        let elements = distribution.elements_of(self.subgroup().lane()).zip(components);
        let mut arguments: Vec<_> = elements
            .map(|(at, value)| {
                [at.row.value(), at.column.value(), value].map(Argument::Number).to_vec()
            })
            .collect();
        for &id in others {
            match self.object(id)? {
                Object::Data(data) if let Some((its, _)) = self.cooperative(data.ty) => {
                    require(
                        its == distribution,
                        Problem::Expected(id, "of the first matrix's size"),
                    )?;
                    for (list, value) in arguments.iter_mut().zip(self.values(data)?) {
                        list.push(Argument::Number(value));
                    }
                }
                _ => arguments.iter_mut().for_each(|list| list.push(Argument::Id(id))),
            }
        }
        Ok(Mapping { function, arguments })
    }

    /// Combines neighbours, then neighbouring pairs and so on, first across and then down. That order
    /// does not depend on the subgroup size, and leaves a group's result in each of its elements.
    #[inline(never)]
    pub fn reduce_elements(&mut self, instruction: Instruction<'_>) -> Result<(), Error> {
        let here = |problem| instruction.error(problem);
        let operation = self.operation(instruction).map_err(here)?;
        let Reduction { function, mut components, from, to, group } =
            self.reduction(operation).map_err(here)?;
        let distances = |side: u32| (0..side.ilog2()).map(|bit| 1 << bit);
        let across = distances(group.column).map(|distance| from.partner_across(distance));
        let down = distances(group.row).map(|distance| from.partner_down(distance));
        for partner in across.chain(down) {
            let pairs = self.pairs(&components, partner);
            let Some(combined) = self.combine_pairs(instruction, function, &pairs)? else {
                return Ok(());
            };
            components = combined;
        }
        if to != from {
            components = self.rearrange(&components, from, to, |at| Position {
                row: at.row * group.row % from.rows,
                column: at.column * group.column % from.columns,
            });
        }
        self.define_numbers(operation, &components).map_err(here)
    }

    fn reduction(&mut self, operation: Operation<'_>) -> Outcome<Reduction> {
        self.require_full_subgroups()?;
        let [matrix, mode, function] = take(operation.args)?;
        let (from, components) = self.cooperative_operand(matrix)?;
        let (to, _) = self.cooperative(operation.ty).ok_or(Problem::ResultType)?;
        let from = from.without_padding()?;
        let [rows, columns] = to.declared;
        let (row, column, fits) = match Mode::from_bits_retain(mode) {
            Mode::ROW => (1, from.columns, rows == from.rows),
            Mode::COLUMN => (from.rows, 1, columns == from.columns),
            Mode::_2X2 => (2, 2, 2 * rows == from.rows && 2 * columns == from.columns),
            both if both == Mode::ROW | Mode::COLUMN => (from.rows, from.columns, true),
            _ => return Err(Problem::Unsupported("reduction", mode)),
        };
        require(fits, Problem::ResultType)?;
        Ok(Reduction { function, components, from, to, group: Position { row, column } })
    }

    /// Each component and its partner, with the earlier element of the two first.
    fn pairs(&self, components: &[Value], partner: Partner) -> Vec<[Value; 2]> {
        let subgroup = self.subgroup();
        let lane = subgroup.lane();
        // Earlier steps may have left one value in several components.
        let mut exchanged = FxHashMap::default();
        let pair = |(index, &own): (u32, &Value)| match partner {
            Partner::Component(bit) => {
                [index & !bit, index | bit].map(|at| components[at as usize])
            }
            Partner::Lane(bit) => *exchanged.entry(own).or_insert_with(|| {
                let other = subgroup.shuffle(own, lane ^ bit);
                let is_first = (lane & bit).eq(0).value();
                [[own, other], [other, own]]
                    .map(|[a, b]| self.builder.alu(Alu::Select, &[is_first, a, b]))
            }),
        };
        (0..).zip(components).map(pair).collect()
    }

    /// Calls the function once for each distinct pair. `None` if it never returns.
    fn combine_pairs(
        &mut self,
        instruction: Instruction<'_>,
        function: u32,
        pairs: &[[Value; 2]],
    ) -> Result<Option<Values>, Error> {
        let mut results = FxHashMap::default();
        for &pair in pairs {
            if results.contains_key(&pair) {
                continue;
            }
            let arguments = pair.map(Argument::Number);
            let Some(result) = self.call_for_number(instruction, function, &arguments)? else {
                return Ok(None);
            };
            let is_alike = self.builder.type_of(result) == self.builder.type_of(pair[0]);
            require(is_alike, Problem::ResultType).map_err(|problem| instruction.error(problem))?;
            results.insert(pair, result);
        }
        Ok(Some(pairs.iter().map(|pair| results[pair]).collect()))
    }

    /// `None` if the function never returns.
    fn call_for_number(
        &mut self,
        instruction: Instruction<'_>,
        function: u32,
        arguments: &[Argument],
    ) -> Result<Option<Value>, Error> {
        let result = self.inline(instruction.offset, function, arguments)?;
        if !self.builder.is_reachable() {
            return Ok(None);
        }
        self.builder.set_source(instruction.offset);
        match result {
            Object::Data(data) if let &[number] = self.scalars_of(data) => Ok(Some(number)),
            _ => {
                Err(instruction
                    .error(Problem::Expected(function, "a function that gives a number")))
            }
        }
    }
}
