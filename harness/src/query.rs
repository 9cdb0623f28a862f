//! Queries that count what some commands do.

use anyhow::{Context, Result};
use ash::vk;

use crate::{Commands, Gpu, Owned};

/// What a query counts.
#[derive(Clone, Copy, Debug)]
pub enum QueryKind {
    /// One value for each flag, from the lowest bit up.
    Statistics(vk::QueryPipelineStatisticFlags),
    /// The primitives of a stream that transform feedback wrote, and those that it needed room for.
    Feedback {
        stream: u32,
    },
    PrimitivesGenerated {
        stream: u32,
    },
    MeshPrimitivesGenerated,
}

/// One query, in a pool of its own. Clones share it.
#[derive(Clone)]
pub struct Query {
    pool: Owned<vk::QueryPool>,
    stream: u32,
    value_count: usize,
}

impl Gpu {
    /// A query that is ready for [`Commands::count`].
    pub fn query(&self, kind: QueryKind) -> Result<Query> {
        use vk::QueryType as Type;
        let mut info = vk::QueryPoolCreateInfo::default().query_count(1);
        let (query_type, stream, value_count) = match kind {
            QueryKind::Statistics(flags) => {
                info = info.pipeline_statistics(flags);
                (Type::PIPELINE_STATISTICS, 0, flags.as_raw().count_ones() as usize)
            }
            QueryKind::Feedback { stream } => (Type::TRANSFORM_FEEDBACK_STREAM_EXT, stream, 2),
            QueryKind::PrimitivesGenerated { stream } => {
                (Type::PRIMITIVES_GENERATED_EXT, stream, 1)
            }
            QueryKind::MeshPrimitivesGenerated => (Type::MESH_PRIMITIVES_GENERATED_EXT, 0, 1),
        };
        // SAFETY: the pool is new, and nothing else destroys it.
        let pool = unsafe {
            self.adopt(
                "vkCreateQueryPool",
                self.raw().create_query_pool(&info.query_type(query_type), None),
                ash::Device::destroy_query_pool,
            )
        }?;
        let query = Query { pool, stream, value_count };
        self.run(|commands| commands.reset_query(&query))?;
        Ok(query)
    }
}

impl Query {
    pub fn raw(&self) -> vk::QueryPool {
        self.pool.raw()
    }

    /// The counts, once the commands that made them have been submitted.
    pub fn read(&self) -> Result<Vec<u64>> {
        let mut values = vec![0_u64; self.value_count];
        let size = size_of_val(values.as_slice());
        let device = self.pool.gpu().raw();
        // ash's wrapper takes a query's size from a type, and here it is known only at run time.
        let get_results = device.fp_v1_0().get_query_pool_results;
        let flags = vk::QueryResultFlags::TYPE_64;
        // SAFETY: `values` has room for every value of the pool's one query.
        let result = unsafe {
            get_results(
                device.handle(),
                self.raw(),
                0,
                1,
                size,
                values.as_mut_ptr().cast(),
                size as u64,
                flags,
            )
        };
        result.result_with_success(values).context("vkGetQueryPoolResults")
    }
}

impl Commands {
    /// Lets a query count again. Call it outside a pass.
    pub fn reset_query(&mut self, query: &Query) {
        self.keep(query);
        // SAFETY: the command buffer is recording, and keeps the pool.
        unsafe { self.gpu.raw().cmd_reset_query_pool(self.handle, query.raw(), 0, 1) };
    }

    /// Counts what `record` does. Around a multiview pass, call it outside the pass, since inside
    /// one Vulkan takes a query for each view.
    pub fn count(&mut self, query: &Query, record: impl FnOnce(&mut Self)) {
        self.keep(query);
        let gpu = self.gpu.clone();
        let indexed = gpu.extension_commands().transform_feedback.fp();
        let flags = vk::QueryControlFlags::empty();
        // SAFETY: the command buffer is recording, and keeps the pool.
        unsafe {
            match query.stream {
                0 => gpu.raw().cmd_begin_query(self.handle, query.raw(), 0, flags),
                stream => (indexed.cmd_begin_query_indexed_ext)(
                    self.handle,
                    query.raw(),
                    0,
                    flags,
                    stream,
                ),
            }
        }
        record(self);
        // SAFETY: the query was begun above.
        unsafe {
            match query.stream {
                0 => gpu.raw().cmd_end_query(self.handle, query.raw(), 0),
                stream => (indexed.cmd_end_query_indexed_ext)(self.handle, query.raw(), 0, stream),
            }
        }
    }
}
