//! Spreads a launch of rays over the workers.

use std::sync::OnceLock;
use std::time::Instant;

use ash::vk;
use cranepipe_abi::{Bindings, MAX_RANGE_BYTES};
use cranepipe_host::stats::{self, Activity};
use cranepipe_host::{Alone, Pool};
use cranepipe_memory::{Directory, MemoryRange};
use cranepipe_rays::{Launch, MAX_INVOCATIONS, RayProgram, Region};
use cranepipe_shader::check::tracking::leaves_stamps;
use cranepipe_shader::{Error, check};

use crate::Named;

/// The parts of a shader binding table: for ray generation, miss, hit and callable shaders.
pub type Tables = [vk::StridedDeviceAddressRegionKHR; 4];

/// What `vkCmdTraceRaysKHR` and its indirect forms are given. A number is a device address.
pub enum Rays {
    Direct(Tables, [u32; 3]),
    IndirectSize(Tables, u64),
    Indirect(u64),
}

/// The tables of `VkTraceRaysIndirectCommand2KHR`, whose first has no stride.
type IndirectTables = [u64; 11];

impl Rays {
    /// `before_reading` is shown the memory of indirect parameters.
    pub(crate) fn resolve(
        &self,
        directory: &Directory,
        before_reading: impl Fn(&MemoryRange),
    ) -> Result<(Tables, [u32; 3]), String> {
        let parameters = |address: u64, size: usize| {
            let stray = || {
                format!(
                    "a launch of rays has its parameters at {address:#x}, which is in no buffer"
                )
            };
            let memory = directory.memory_at(address).ok_or_else(stray)?.slice(0, size as u64);
            before_reading(&memory);
            Ok::<_, String>(memory)
        };
        Ok(match *self {
            Self::Direct(tables, size) => (tables, size),
            Self::IndirectSize(tables, address) => {
                (tables, parameters(address, size_of::<[u32; 3]>())?.read(0))
            }
            Self::Indirect(address) => {
                let memory =
                    parameters(address, size_of::<IndirectTables>() + size_of::<[u32; 3]>())?;
                let words: IndirectTables = memory.read(0);
                let tables = [0, 2, 5, 8].map(|first| vk::StridedDeviceAddressRegionKHR {
                    device_address: words[first],
                    size: words[first + 1],
                    stride: words[if first == 0 { 1 } else { first + 2 }],
                });
                (tables, memory.read(size_of::<IndirectTables>() as u64))
            }
        })
    }
}

pub(crate) fn trace_rays(
    (pool, directory): (&Pool, &Directory),
    pipeline: &Named<RayProgram>,
    bindings: &Bindings<'_>,
    (tables, size): (Tables, [u32; 3]),
) -> Result<(), String> {
    let started = stats::enabled().then(Instant::now);
    let program = &pipeline.program;
    if size.into_iter().map(u128::from).product::<u128>() > MAX_INVOCATIONS.into() {
        let [x, y, z] = size;
        return Err(format!("a launch of {x} x {y} x {z} rays is past the device's limit"));
    }
    let memories =
        tables.map(|table| directory.memory_at(table.device_address).unwrap_or_default());
    let regions = std::array::from_fn(|index| Region {
        address: tables[index].device_address,
        readable: memories[index].size().min(MAX_RANGE_BYTES.into()) as u32,
        size: tables[index].size,
        stride: tables[index].stride,
    });
    // SAFETY: the bindings are vouched for as those of a dispatch are, and `memories` outlives the launch.
    let launch = unsafe { Launch::new(program, bindings, regions, size) };
    let launch = launch.map_err(|error| error.to_string())?;
    let chunks = launch.chunks();
    if chunks > 0 && !launch.has_generator() {
        return Err(
            "the shader binding table names no ray generation shader of the pipeline".into()
        );
    }
    let order = check::variation().map(|variation| variation.permutation(chunks as u64));
    let alone = ((program.writes_memory && leaves_stamps()) || order.is_some()).then(Alone::begin);
    let failure = OnceLock::new();
    pool.for_each(chunks, |worker, chunk| {
        let chunk = order.map_or(chunk, |order| order.at(chunk as u64) as usize);
        match cranepipe_codegen::context(worker, program.scratch_bytes) {
            // SAFETY: the context is this worker's own, and has the program's scratch.
            Some(context) => unsafe { launch.run(chunk, context) },
            None => drop(failure.get_or_init(|| Error::OutOfScratch(program.scratch_bytes))),
        }
    });
    drop(alone);
    if let Some((started, shader)) = started.zip(program.first_generator()) {
        stats::add(Activity::Compute, started.elapsed());
        stats::add_to_pipeline(&pipeline.name.lock(), &shader.identity, started.elapsed());
    }
    failure.into_inner().map_or(Ok(()), |error| Err(error.to_string()))
}
