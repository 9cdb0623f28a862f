//! Loads and stores of cooperative matrices.

use cranepipe_ir::{Bool, Int, Memory, Type, Values};
use rspirv::spirv::CooperativeMatrixLayout;

use super::Distribution;
use crate::conversion::reinterpret;
use crate::error::{Outcome, Problem};
use crate::instruction::split;
use crate::memory::{MOST_ELEMENTS_IN_AN_ACCESS, MemoryPlace, Region};
use crate::pointer::{Place, synchronises};
use crate::translator::{Operation, Translator};

/// Where an invocation's components lie in memory.
struct Placement<'b> {
    memory: Memory<'b>,
    /// The offset of each run of components that are neighbours.
    runs: Vec<Int<'b>>,
    /// Whether each run is padding, whose offset is the matrix's start. Empty if none can be.
    is_padding: Vec<Bool<'b>>,
    /// The type and the number of the elements that a run is accessed as.
    unit: Type,
    units: usize,
}

impl<'a> Translator<'a> {
    pub(super) fn cooperative_load(&mut self, operation: Operation<'_>) -> Outcome<Values> {
        let matrix = self.cooperative(operation.ty).ok_or(Problem::ResultType)?;
        let ([pointer], rest) = split(operation.args)?;
        let (mut place, stride_unit) = self.first_element(pointer)?;
        let is_synchronising = synchronises(rest.get(2..).unwrap_or_default());
        if is_synchronising {
            place = place.changing();
            self.bulks.note_memory_change();
            self.keep_order();
        }
        let Placement { memory, runs, unit, units, .. } =
            self.placement(place, stride_unit, matrix, rest)?;
        let (_, component) = matrix;
        let load = |offset| reinterpret(self.builder, &memory.load(offset, unit, units), component);
        let values = runs.into_iter().flat_map(load).collect();
        if is_synchronising {
            self.keep_order();
        }
        Ok(values)
    }

    pub fn cooperative_store(&mut self, operands: &[u32]) -> Outcome {
        let ([pointer, object], rest) = split(operands)?;
        let (distribution, values) = self.cooperative_operand(object)?;
        let matrix = (distribution, self.builder.type_of(values[0]));
        let (place, stride_unit) = self.first_element(pointer)?;
        let Placement { memory, runs, is_padding, unit, .. } =
            self.placement(place.for_writing()?, stride_unit, matrix, rest)?;
        self.bulks.note_memory_change();
        self.stores += runs.len();
        for (index, run) in values.chunks(values.len() / runs.len()).enumerate() {
            let store = || memory.store(runs[index], &reinterpret(self.builder, run, unit));
            match is_padding.get(index) {
                Some(&is_padding) => self.builder.if_then(!is_padding, store),
                None => store(),
            }
        }
        // An invocation may next read what another one wrote.
        self.keep_order();
        Ok(())
    }

    /// Where the pointer `id` points, and the size of its pointee, in which strides are counted.
    fn first_element(&mut self, id: u32) -> Outcome<(MemoryPlace, u32)> {
        let pointer = self.pointer(id)?;
        let pointee = self.types[self.types.innermost(pointer.pointee)];
        match (pointer.place, pointee.component) {
            (Place::Memory(place), Some(_)) if !matches!(place.region, Region::PushConstants) => {
                Ok((place, pointee.packed_bytes))
            }
            _ => Err(Problem::Expected(id, "a pointer to numbers in a buffer or workgroup memory")),
        }
    }

    /// `operands` start with the layout and the stride.
    fn placement(
        &mut self,
        place: MemoryPlace,
        stride_unit: u32,
        (distribution, component): (Distribution, Type),
        operands: &[u32],
    ) -> Outcome<Placement<'a>> {
        self.require_full_subgroups()?;
        let builder = self.builder;
        let subgroup = self.subgroup();
        let ([layout], rest) = split(operands)?;
        let layout = self.literal(layout)? as u32;
        let stride = rest.first().map_or(Ok(builder.u32(0)), |&id| self.word(id))?;
        let stride = subgroup.agreed(stride) * stride_unit;
        let (memory, start) = self.address(place, 0)?;
        let memory = Memory {
            base: subgroup.agreed(memory.base),
            size: subgroup.agreed(memory.size),
            ..memory
        };

        let bytes = component.bytes();
        let (row_step, column_step, neighbours) = match CooperativeMatrixLayout::from_u32(layout) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => (stride, builder.u32(bytes), 1),
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => {
                let height = if distribution.is_padded() { 1 } else { distribution.band_height() };
                (builder.u32(bytes), stride, height)
            }
            _ => return Err(Problem::Unsupported("matrix layout", layout)),
        };
        // Narrow neighbours move faster as words. But a buffer may end within a word.
        let is_packed =
            bytes < 4 && neighbours * bytes >= 4 && !matches!(place.region, Region::Checked { .. });
        let unit = if is_packed { Type::I32 } else { component };
        let units = (neighbours * bytes / unit.bytes()).min(MOST_ELEMENTS_IN_AN_ACCESS as u32);
        let run_length = units * unit.bytes() / bytes;

        let own = distribution.of_lane(subgroup.lane());
        let own_start = subgroup.agreed(start) + own.row * row_step + own.column * column_step;
        let offset = |first_component| {
            let position = distribution.of_component(first_component);
            own_start + row_step * position.row + column_step * position.column
        };
        let mut runs: Vec<_> =
            (0..distribution.length()).step_by(run_length as usize).map(offset).collect();
        let mut is_padding = Vec::new();
        if distribution.is_padded() {
            let [rows, columns] = distribution.declared;
            for (run, at) in runs.iter_mut().zip(distribution.elements_of(subgroup.lane())) {
                let is_outside = at.row.ge(rows) | at.column.ge(columns);
                *run = is_outside.select(start, *run);
                is_padding.push(is_outside);
            }
        }
        Ok(Placement { memory, runs, is_padding, unit, units: units as usize })
    }
}
