//! One piece of a draw on one worker, and the calling of its stages' functions.

use cranepipe_abi::StageCall;
use cranepipe_codegen::Code;
use cranepipe_host::Worker;
use cranepipe_ir::Stage;

use crate::DrawError;
use crate::feedback::Feedback;
use crate::plan::Plan;
use crate::work::QueuedDraw;

pub(crate) struct Job<'a, 'w> {
    pub worker: &'a mut Worker<'w>,
    pub queued: &'a QueuedDraw<'a>,
    pub plan: &'a Plan,
    pub view: u32,
    /// The number of the piece, which orders its primitives among the others'.
    pub piece: u32,
    /// The layer that a view draws to, whatever the shader says.
    pub view_layer: Option<u32>,
    /// With the piece's ticket.
    pub feedback: Option<(&'a Feedback, u32)>,
}

impl<'a, 'w> Job<'a, 'w> {
    /// For work that bins nothing.
    pub fn new(worker: &'a mut Worker<'w>, queued: &'a QueuedDraw<'a>, view: u32) -> Self {
        Self { worker, queued, plan: queued.plan, view, piece: 0, view_layer: None, feedback: None }
    }

    pub fn call(&self, count: usize, outputs: u64) -> StageCall {
        let draw = &self.queued.draw;
        StageCall {
            bindings: &raw const draw.bindings as u64,
            outputs,
            outcodes: 0,
            groups: 0,
            count: count as u32,
            draw_index: draw.range.draw_index,
            view: draw.state.view_index(Stage::Vertex, self.view),
            projection: self.plan.raster.viewports[0].projection,
        }
    }

    /// Runs one of the plan's functions. Unless that fails, the function has run to its end.
    ///
    /// # Safety
    /// `Inputs` is the type that the function takes. Each address in `call` and in `inputs` has the
    /// room and the contents that its field asks for, given the call's count and the plan's layouts.
    pub unsafe fn run<Inputs>(
        &mut self,
        code: &Code,
        call: &StageCall,
        inputs: &Inputs,
    ) -> Result<(), DrawError> {
        let context = cranepipe_codegen::context(self.worker, code.scratch_bytes())
            .ok_or(DrawError::OutOfMemory)?;
        let parameters = [std::ptr::from_ref(call) as u64, std::ptr::from_ref(inputs) as u64, 0, 0];
        // SAFETY: the caller vouches for those addresses, and a queued draw's bindings are live.
        unsafe { code.call(&context, parameters) };
        if self.worker.is_cancelled() { Err(DrawError::Cancelled) } else { Ok(()) }
    }
}
