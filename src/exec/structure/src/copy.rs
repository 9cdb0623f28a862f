//! Copies and serialises structures, and tells their sizes.
//!
//! A serialised structure is Vulkan's header, the address of each instance's structure, and then its own bytes.

use ash::vk;
use bytemuck::{Pod, Zeroable};
use cranepipe_memory::MemoryRange;

use crate::header::{ADDRESS_BYTES, Header};
use crate::instance::link;
use crate::{Context, Error};

/// The driver's UUID and that of the format. No other build's structures are read.
pub type Version = [[u8; vk::UUID_SIZE]; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Preamble {
    version: Version,
    serialised_size: u64,
    size: u64,
    addresses: u64,
}

/// Where the address of this instance's structure is. The structure itself follows the last.
fn address_offset(instance: u64) -> u64 {
    instance.saturating_mul(ADDRESS_BYTES).saturating_add(size_of::<Preamble>() as u64)
}

fn serialised_size(header: Header) -> u64 {
    address_offset(header.instances.into()) + header.size()
}

/// The answer to a query about a structure, or zero if none is built there.
pub fn property(structure: &MemoryRange, kind: vk::QueryType) -> u64 {
    let Ok(header) = structure.read::<Header>(0).check(structure) else { return 0 };
    match kind {
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR => serialised_size(header),
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR => {
            header.instances.into()
        }
        _ => header.size(),
    }
}

fn copy_bytes(context: Context<'_>, from: &MemoryRange, to: &MemoryRange, size: u64) {
    let region = vk::BufferCopy { size, ..Default::default() };
    cranepipe_transfer::copy_buffer(context.pool, from, to, &region);
}

/// Gives the structure's header.
fn copy_structure(
    context: Context<'_>,
    from: &MemoryRange,
    to: &MemoryRange,
) -> Result<Header, Error> {
    let header = context.read::<Header>(from, 0).check(from)?;
    context.claim(to, header.size())?;
    copy_bytes(context, from, to, header.size());
    Ok(header)
}

pub(crate) fn copy(
    context: Context<'_>,
    from: &MemoryRange,
    to: &MemoryRange,
) -> Result<(), Error> {
    copy_structure(context, from, to).map(drop)
}

pub(crate) fn serialise(
    context: Context<'_>,
    from: &MemoryRange,
    to: u64,
    version: &Version,
) -> Result<(), Error> {
    let header = context.read::<Header>(from, 0).check(from)?;
    let to = context.memory_at("its destination", to)?;
    let (serialised_size, addresses) = (serialised_size(header), header.instances.into());
    context.claim(&to, serialised_size)?;
    to.write(0, Preamble { version: *version, serialised_size, size: header.size(), addresses });
    let rest = |memory: &MemoryRange, offset| memory.slice(offset, vk::WHOLE_SIZE);
    let list = rest(from, header.address_offset(0));
    copy_bytes(context, &list, &rest(&to, address_offset(0)), addresses * ADDRESS_BYTES);
    copy_bytes(context, from, &rest(&to, address_offset(addresses)), header.size());
    Ok(())
}

pub(crate) fn deserialise(
    context: Context<'_>,
    from: u64,
    to: &MemoryRange,
    version: &Version,
) -> Result<(), Error> {
    let from = context.memory_at("its source", from)?;
    let preamble: Preamble = context.read(&from, 0);
    if preamble.version != *version {
        return Err(Error::WrongSource("another driver, or another build of this one, serialised"));
    }
    let structure = from.slice(address_offset(preamble.addresses), preamble.size);
    let header = copy_structure(context, &structure, to)?;
    for instance in 0..header.instances {
        let address = context.read(&from, address_offset(instance.into()));
        link(to, header, instance, address, context.directory.describe_structure(address)?);
    }
    Ok(())
}
