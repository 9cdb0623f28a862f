//! Builds or updates one structure.

use cranepipe_ir::ray::slot::{GEOMETRY_SHIFT, INDEX, IS_NODE};
use cranepipe_memory::MemoryRange;

use crate::bounds::Bounds;
use crate::fit::Fitting;
use crate::geometry::{BuildRange, Geometry, Shape, Source};
use crate::header::Header;
use crate::instance::Instances;
use crate::node::Link;
use crate::split::Reference;
use crate::topology::{Role, arrange};
use crate::{Context, Error, SLOT_BYTES, Slot, map_owned};

const PRIMITIVES_IN_A_CHUNK: usize = 8192;

pub struct Build {
    pub to: MemoryRange,
    /// For an update, the structure whose tree keeps its shape.
    pub from: Option<MemoryRange>,
    pub is_top: bool,
    pub geometries: Vec<Geometry>,
    pub ranges: Ranges,
}

/// One for each geometry.
pub enum Ranges {
    Direct(Vec<BuildRange>),
    Indirect { address: u64, stride: u32 },
}

impl Build {
    pub(crate) fn run(&self, context: Context<'_>) -> Result<(), Error> {
        if context.pool.is_cancelled() {
            return Ok(());
        }
        let ranges = self.read_ranges(context)?;
        // Primitives are numbered through all the geometries.
        let mut starts = Vec::with_capacity(ranges.len());
        let mut count = 0u64;
        for range in &ranges {
            starts.push(count as u32);
            count += u64::from(range.primitive_count);
        }
        // This bounds the work and the memory before either is spent.
        if count * SLOT_BYTES > self.to.size() {
            let needed = crate::largest_size(count, self.is_top);
            return Err(Error::TooSmall { needed, given: self.to.size() });
        }
        if self.is_top {
            self.run_top(context, &ranges)
        } else {
            self.run_bottom(context, &ranges, &starts, count as u32)
        }
    }

    fn read_ranges(&self, context: Context<'_>) -> Result<Vec<BuildRange>, Error> {
        let (address, stride) = match self.ranges {
            Ranges::Direct(ref ranges) => return Ok(ranges.clone()),
            Ranges::Indirect { address, stride } => (address, u64::from(stride)),
        };
        let read = |index| {
            let [primitive_count, primitive_offset, first_vertex, transform_offset] =
                context.read(&context.memory_at("its ranges", address)?, index * stride);
            Ok(BuildRange { primitive_count, primitive_offset, first_vertex, transform_offset })
        };
        (0..self.geometries.len() as u64).map(read).collect()
    }

    fn run_top(&self, context: Context<'_>, ranges: &[BuildRange]) -> Result<(), Error> {
        let (address, are_pointers, count) = match (&self.geometries[..], ranges) {
            ([], _) => (0, false, 0),
            (&[Geometry { shape: Shape::Instances { address, are_pointers }, .. }], [range]) => (
                address.wrapping_add(range.primitive_offset.into()),
                are_pointers,
                range.primitive_count,
            ),
            _ => return Err(Error::WrongSource("is not one array of instances, at the top level")),
        };
        let instances = Instances::read(context, address, are_pointers, count)?;
        let header =
            self.write_tree(context, count, |index| instances.leaf(index), |head| head[INDEX])?;
        instances.write_details(&self.to, header);
        Ok(())
    }

    fn run_bottom(
        &self,
        context: Context<'_>,
        ranges: &[BuildRange],
        starts: &[u32],
        count: u32,
    ) -> Result<(), Error> {
        let open = |(number, (geometry, &range))| Source::open(context, number, geometry, range);
        let sources: Vec<_> =
            (0..).zip(self.geometries.iter().zip(ranges)).map(open).collect::<Result<_, _>>()?;
        let leaf = |number: u32| {
            if number >= count {
                return (Slot::default(), Bounds::EMPTY);
            }
            let geometry = starts.partition_point(|&start| start <= number) - 1;
            sources[geometry].leaf(context, number - starts[geometry])
        };
        let number_of = |head: [u32; 4]| {
            let start = starts.get((head[0] >> GEOMETRY_SHIFT) as usize);
            start.map_or(count, |start| start.saturating_add(head[INDEX]))
        };
        self.write_tree(context, count, leaf, number_of).map(drop)
    }

    /// `number_of` tells a primitive by the first quad of its slot.
    fn write_tree(
        &self,
        context: Context<'_>,
        count: u32,
        leaf: impl Fn(u32) -> (Slot, Bounds) + Sync,
        number_of: impl Fn([u32; 4]) -> u32 + Sync,
    ) -> Result<Header, Error> {
        let Some(from) = &self.from else {
            let roles = arrange(context.pool, &mut references(context, count, &leaf)?);
            let header = Header::new(self.is_top, roles.len(), count);
            return self.fit(context, header, |slot| roles[slot], leaf);
        };
        let earlier = context.read::<Header>(from, 0).check(from)?;
        if (earlier.is_top(), earlier.primitives) != (self.is_top, count) {
            return Err(Error::WrongSource("was built from other primitives than its update has"));
        }
        let role = |slot: usize| {
            let head: [u32; 4] = from.read(slot as u64 * SLOT_BYTES);
            if head[0] & IS_NODE == 0 {
                Role::leaf(number_of(head))
            } else {
                Role::node(Link(head[0]))
            }
        };
        self.fit(context, Header::new(self.is_top, earlier.tree_end as usize, count), role, leaf)
    }

    fn fit(
        &self,
        context: Context<'_>,
        mut header: Header,
        role: impl Fn(usize) -> Role + Sync,
        leaf: impl Fn(u32) -> (Slot, Bounds) + Sync,
    ) -> Result<Header, Error> {
        context.claim(&self.to, header.size())?;
        header.bounds =
            Fitting { to: &self.to, role, leaf }.run(context.pool, header.tree_end as usize);
        self.to.write(0, header);
        Ok(header)
    }
}

fn references(
    context: Context<'_>,
    count: u32,
    leaf: &(impl Fn(u32) -> (Slot, Bounds) + Sync),
) -> Result<Vec<Reference>, Error> {
    let mut references = crate::filled(Reference::NONE, count as usize)?;
    let chunks =
        (0..).step_by(PRIMITIVES_IN_A_CHUNK).zip(references.chunks_mut(PRIMITIVES_IN_A_CHUNK));
    map_owned(context.pool, chunks, |(first, chunk)| {
        for (number, reference) in (first..).zip(chunk) {
            *reference = Reference::new(leaf(number).1, number);
        }
    });
    Ok(references)
}
