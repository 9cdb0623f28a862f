//! Builds the function of one shader of a ray-tracing pipeline.

use std::mem::offset_of;
use std::sync::Arc;

use cranepipe_abi::SCRATCH_ALIGNMENT;
use cranepipe_codegen::{Cache, Code, CodeCache, Error, Request, Target, host_width};
use cranepipe_ir::ray::call::{PAYLOAD, ShaderCall};
use cranepipe_ir::{
    Builder, BuiltIn, Function, Int, Memory, Op, ShaderOp, Sharing, Type, Value, Values,
};
use cranepipe_shader::{Shader, Stage, StageInterface};

use crate::LANES;
use crate::frame::{self, Frame};
use crate::launch::Batch;
use crate::words::ROW_BYTES;

// The function's parameters.
const BINDINGS: u8 = 0;
const FRAME: u8 = 1;
/// A bit for each lane that is to run.
const WANTED: u8 = 2;

const CACHED_STAGES: usize = 1024;
static CODE: CodeCache<u128> = Cache::new(CACHED_STAGES);

pub struct RayStage {
    pub(crate) kind: Stage,
    pub(crate) shader: Arc<Shader>,
    pub(crate) code: Arc<Code>,
}

impl RayStage {
    pub fn new(shader: Arc<Shader>, request: &Request<'_>) -> Result<Self, Error> {
        let target = Target { width: host_width(), lanes: LANES as u32 };
        let code = CODE.code(shader.key, request, target, || build(&shader))?;
        Ok(Self { kind: shader.ir.stage, shader, code })
    }

    pub fn kind(&self) -> Stage {
        self.kind
    }

    /// Each 16 bytes of a frame are there for an instruction, of at least 4, that spills a register.
    pub(crate) fn most_frame_bytes(&self) -> usize {
        4 * self.code.size()
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        self.code.scratch_bytes().next_multiple_of(SCRATCH_ALIGNMENT)
    }
}

fn build(shader: &Shader) -> Function {
    let owner = Builder::new(&shader.identity.symbol());
    let builder = &owner;
    let mut interface =
        Interface { frame: Memory::trusted(builder.parameter(FRAME), Sharing::Constant) };
    builder.if_then(builder.parameter(WANTED).resize(Type::I32).lane_bit(), || {
        shader.inline(builder.parameter(BINDINGS), None, &mut interface);
    });
    owner.finish()
}

struct Interface<'b> {
    frame: Memory<'b>,
}

impl<'b> Interface<'b> {
    fn in_row(&self, row_start: u32) -> Int<'b> {
        self.frame.base.0.lane_index() * size_of::<u32>() + row_start
    }

    /// The caller may have a shorter payload than this shader declares.
    fn callers_word(&self, word: u32) -> (Memory<'b>, Int<'b>) {
        let base = self.frame.load_u64(offset_of!(Frame, words.rows));
        let memory = if word < PAYLOAD {
            Memory::trusted(base, Sharing::Worker)
        } else {
            Memory::checked(
                base,
                self.frame.load_u32(offset_of!(Frame, words.bytes)),
                Sharing::Worker,
            )
        };
        (memory, self.in_row(word * ROW_BYTES))
    }

    fn batch(&self) -> Memory<'b> {
        Memory::trusted(self.frame.load_u64(offset_of!(Frame, batch)), Sharing::Constant)
    }

    fn call(&self, kind: ShaderCall, [words, count]: [Int<'b>; 2]) {
        let builder = words.0;
        let function = match kind {
            ShaderCall::Trace => frame::trace as *const (),
            ShaderCall::Callable => frame::execute as *const (),
            ShaderCall::Report => frame::report as *const (),
        };
        let function = builder.host_address(function.expose_provenance() as u64);
        let lanes = builder.bool(true).ballot();
        let [count, lanes] = [count, lanes].map(|word| word.resize(Type::I64).1);
        builder.emit(
            Op::Call { pure: false },
            &[function, self.frame.base.1, words.1, count, lanes],
            &[],
        );
    }
}

impl StageInterface for Interface<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        let builder = self.frame.base.0;
        let one = |value: Int<'_>| Values::from_slice(&[value.1]);
        match op {
            ShaderOp::BuiltIn(BuiltIn::GlobalInvocationId, axis @ 0..3) => {
                let row = offset_of!(Batch, ids) as u32 + u32::from(axis) * ROW_BYTES;
                one(self.batch().load_u32(self.in_row(row)))
            }
            ShaderOp::BuiltIn(BuiltIn::LaunchSize, axis @ 0..3) => one(self
                .batch()
                .load_u32(offset_of!(Batch, size) + usize::from(axis) * size_of::<u32>())),
            ShaderOp::LoadCallers(word) => {
                let (memory, offset) = self.callers_word(word);
                one(memory.load_u32(offset))
            }
            ShaderOp::StoreCallers(word) => {
                let (memory, offset) = self.callers_word(word);
                memory.store(offset, args);
                Values::new()
            }
            ShaderOp::ShaderRecord => {
                let base = self.frame.load_u64(offset_of!(Frame, table.address));
                Values::from_slice(&[
                    base.1,
                    self.frame.load_u32(offset_of!(Frame, table.readable)).1,
                ])
            }
            ShaderOp::CallShader(kind) => {
                self.call(kind, [0, 1].map(|index| Int(builder, args[index])));
                Values::new()
            }
            _ => types.iter().map(|&ty| builder.constant(ty, 0)).collect(),
        }
    }
}
