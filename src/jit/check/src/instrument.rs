//! Builds the checks into a shader.

use std::sync::Arc;

use cranepipe_ir::{
    Access, Alu, Binding, Block, Bool, Bounds, Builder, Dimension, ImageInstruction, ImageOp,
    ImageOperands, Instruction, Int, LevelSelection, Node, Op, Shader, ShaderOp, Sharing, Type,
    Typed, Value, Values,
};
use cranepipe_spirv::Module;
use rspirv::spirv::Op as SpirvOp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::{Checker, pack};
use crate::primitives::PrimitiveChecks;
use crate::shadow::Shadow;
use crate::site::{Fault, Origin, Verb};
use crate::taint_flow::loads_that_may_be_tainted;
use crate::workgroup::WorkgroupChecks;

/// A memory access starts with a base, an offset and a size.
pub(crate) const ADDRESS_OPERANDS: usize = 3;
const CUBE_FACES: u32 = 6;

/// `shader` is as the front end gave it. `descriptor_count` gives the length of a binding's array.
pub fn instrument(
    shader: &mut Shader,
    module: &Arc<Module>,
    descriptor_count: &dyn Fn(Binding) -> Option<u32>,
) {
    mark_branches(&mut shader.function.body);
    let builder = Builder::new(&shader.function.name);
    let mut instrumenter = Instrumenter {
        shader,
        descriptor_count,
        checker: Checker::new(&builder, module.clone(), shader),
        origins: Shadow::new(&builder, Type::I32),
        binding_origins: FxHashMap::default(),
        taints: Shadow::new(&builder, Type::I64),
        tainted_loads: loads_that_may_be_tainted(&shader.function),
        workgroup: shader.stage.has_workgroups().then(|| WorkgroupChecks::new(&builder, shader)),
        primitives: PrimitiveChecks::new(&builder, shader),
    };
    builder.inline(&shader.function, &mut |op, args, types| {
        Some(instrumenter.instruction(op, args, types))
    });
    let workgroup_bytes = instrumenter.workgroup.map_or(0, |workgroup| workgroup.total_bytes());
    shader.workgroup_memory_bytes = workgroup_bytes;
    shader.function = builder.finish();
}

/// A branch on an undefined value is a fault, but the rewriter shows us only instructions. So each
/// `If` gets a marker in front: a `KeepOrder`, which otherwise has no operand, with the condition.
fn mark_branches(block: &mut Block) {
    for mut node in std::mem::take(&mut block.nodes) {
        match &mut node {
            Node::If { condition, then, otherwise, .. } => {
                let args = Values::from_slice(&[*condition]);
                block.nodes.push(Node::Instruction(Instruction {
                    op: Op::KeepOrder,
                    args,
                    results: Values::new(),
                    source: 0,
                }));
                mark_branches(then);
                mark_branches(otherwise);
            }
            Node::Scope { body, .. } | Node::Loop { body, .. } | Node::Batches { body, .. } => {
                mark_branches(body)
            }
            Node::Instruction(_) => {}
        }
        block.nodes.push(node);
    }
}

struct Instrumenter<'a, 'b> {
    shader: &'a Shader,
    descriptor_count: &'a dyn Fn(Binding) -> Option<u32>,
    checker: Checker<'b>,
    /// The [`Origin`] of each base address and handle.
    origins: Shadow<'b>,
    /// Spares searching the module at every use of a binding.
    binding_origins: FxHashMap<Binding, u32>,
    /// For a value that depends on an undefined result, the site of that result plus one in the high
    /// word, and the word to report in the low one. Zero for any other value.
    taints: Shadow<'b>,
    tainted_loads: FxHashSet<u32>,
    workgroup: Option<WorkgroupChecks<'b>>,
    primitives: PrimitiveChecks<'b>,
}

impl<'b> Instrumenter<'_, 'b> {
    fn instruction(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let builder = self.checker.builder;
        if !matches!(
            op,
            Op::Alu(_)
                | Op::Math(_)
                | Op::Lane(_)
                | Op::StoreVariable(_)
                | Op::Shader(ShaderOp::Print(_))
        ) {
            self.report_taints(args);
        }
        match op {
            Op::KeepOrder if !args.is_empty() => return Values::new(),
            // Such an access is the translator's own, to staging memory.
            Op::Load(access) | Op::Store(access) if access.bounds == Bounds::Trusted => {}
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                return self.memory_access(op, access, args, types);
            }
            Op::Barrier if let Some(workgroup) = &mut self.workgroup => {
                workgroup.barrier(&mut self.checker);
                return Values::new();
            }
            Op::Shader(ShaderOp::Print(template)) => {
                self.checker.print(&self.shader.print_formats[template as usize], args);
                return Values::new();
            }
            Op::LoadPrivate(array) | Op::StorePrivate(array) => {
                let verb = if types.is_empty() { Verb::Write } else { Verb::Read };
                let word = Int(builder, args[0]);
                let length = builder.u32(self.shader.function.private_arrays[array.index()]);
                self.checker.report(
                    word.ge(length),
                    Fault::PrivateOutOfBounds(verb),
                    &[word, length],
                );
            }
            // The access that this goes with has the same faults.
            Op::Shader(ShaderOp::ImageAccess(image)) if image.asks_residency => {}
            Op::Shader(ShaderOp::ImageAccess(image)) => {
                self.image_access(image, &image.operands(args))
            }
            Op::Shader(op) => self.primitives.check(&mut self.checker, op, args),
            _ => {}
        }
        let results = builder.emit(op, args, types);
        if !matches!(op, Op::LoadVariable(_)) || self.tainted_loads.contains(&builder.source()) {
            self.taints.follow(op, args, &results);
        }
        // Only a 64-bit value can be a base address or a handle.
        let subject = results.first().or(args.first());
        if subject.is_some_and(|&value| builder.type_of(value) == Type::I64) {
            self.origins.follow(op, args, &results);
        }
        match op {
            Op::Alu(op) => self.taint_undefined(op, args, results[0]),
            _ => self.note_origin(op, args, &results),
        }
        results
    }

    fn note_origin(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let builder = self.checker.builder;
        let origin = match op {
            Op::Shader(
                ShaderOp::Buffer(binding) | ShaderOp::Image(binding) | ShaderOp::Sampler(binding),
            ) => {
                let module = &self.checker.module;
                let origin = self.binding_origins.entry(binding).or_insert_with(|| {
                    let kind = if module.is_uniform_buffer(binding) { Origin::UNIFORM } else { 0 };
                    Origin::of(binding) | kind
                });
                let origin = builder.u32(*origin);
                let Some(count) = (self.descriptor_count)(binding) else {
                    return self.origins.set(results[0], origin);
                };
                let index = Int(builder, args[0]);
                self.checker.report(
                    index.ge(count),
                    Fault::DescriptorIndex(binding),
                    &[index, builder.u32(count)],
                );
                // A bad index gives a null descriptor. Without an origin, that is not reported too.
                index.lt(count).select(origin, 0)
            }
            Op::Shader(ShaderOp::PushConstants) => builder.u32(Origin::PUSH_CONSTANTS),
            Op::Shader(ShaderOp::WorkgroupMemory) => builder.u32(Origin::WORKGROUP),
            Op::Shader(ShaderOp::Payload) => builder.u32(Origin::PAYLOAD),
            Op::Table(_) => builder.u32(Origin::TABLE),
            _ => return,
        };
        self.origins.set(results[0], origin);
    }

    /// Only the shader's own divisions and shifts count, not those that stand for other instructions.
    fn taint_undefined(&mut self, op: Alu, args: &[Value], result: Value) {
        let builder = self.checker.builder;
        let first_word = self.checker.module.words().get(builder.source() as usize);
        let left = Int(builder, args[0]);
        let right = Int(builder, args[args.len() - 1]);
        let opcode = first_word.and_then(|&word| SpirvOp::from_u32((word as u16).into()));
        let (is_undefined, fault, word) = match (op, opcode) {
            (
                Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem,
                Some(SpirvOp::UDiv | SpirvOp::SDiv | SpirvOp::UMod | SpirvOp::SRem | SpirvOp::SMod),
            ) => (right.eq(0), Fault::DivisionByZero, left.signed_resize(Type::I32)),
            (
                Alu::Shl | Alu::UShr | Alu::SShr,
                Some(
                    SpirvOp::ShiftLeftLogical
                    | SpirvOp::ShiftRightLogical
                    | SpirvOp::ShiftRightArithmetic,
                ),
            ) => (right.ge(left.ty().bits()), Fault::LongShift { width: left.ty().bits() }, right),
            _ => return,
        };
        if builder.constant_of(is_undefined.1) != Some(0) && !args.contains(&result) {
            let taint = pack([word, builder.u32(self.checker.site(fault) + 1)]);
            self.taints.set(result, is_undefined.select(taint, self.taints.of(result)));
        }
    }

    /// These values reach memory, an address or a branch.
    fn report_taints(&self, values: &[Value]) {
        let Some(taint) = self.taints.of_any(values) else { return };
        let site = (taint >> 32).resize(Type::I32);
        let record = || self.checker.record(site - 1, &[taint.resize(Type::I32)]);
        self.checker.unless_helper(taint.ne(0), || self.checker.for_each_value(site, record));
    }

    /// Reports a null base or handle, and gives whether it is not null.
    fn require_descriptor(&mut self, handle: Value) -> Bool<'b> {
        let builder = self.checker.builder;
        let origin = self.origins.of(handle);
        let is_null = Int(builder, handle).eq(0);
        let zero = builder.u32(0);
        // A descriptor's origin has its top bit set.
        let is_descriptor = origin.signed_lt(0);
        self.checker.report(is_null & is_descriptor, Fault::NullDescriptor, &[zero, zero, origin]);
        !is_null
    }

    fn memory_access(&mut self, op: Op, access: Access, args: &[Value], types: &[Type]) -> Values {
        let builder = self.checker.builder;
        let [base, offset, size] = [0, 1, 2].map(|index| Int(builder, args[index]));
        let (verb, count) = match op {
            Op::Load(_) => (Verb::Read, types.len()),
            Op::Store(_) => (Verb::Write, args.len() - ADDRESS_OPERANDS),
            _ => (Verb::Update, 1),
        };
        let bytes = count as u32 * u32::from(access.bytes);
        if access.bounds != Bounds::Checked {
            let address = base + offset.signed_resize(Type::I64);
            let is_valid = self.checker.is_in_a_buffer(address, bytes);
            self.checker.report(
                !is_valid,
                Fault::WildAddress(verb),
                &[address, address >> 32].map(|it| it.resize(Type::I32)),
            );
            builder.begin_if(is_valid.1);
            builder.begin_else(&builder.emit(op, args, types));
            return builder
                .end(&types.iter().map(|&ty| builder.constant(ty, 0)).collect::<Values>());
        }
        // `offset + bytes <= size`, in a form that cannot overflow.
        let is_inside = offset.lt(size.max(bytes - 1) - (bytes - 1));
        builder.if_then(!is_inside, || {
            let exists = self.require_descriptor(base.1);
            self.checker.report(
                exists,
                Fault::OutOfBounds(verb),
                &[offset, size, self.origins.of(base.1)],
            );
        });
        let workgroup = self.workgroup.as_ref().filter(|_| access.sharing == Sharing::Worker);
        if let Some(workgroup) = workgroup {
            workgroup.access(&mut self.checker, verb, args, bytes, is_inside);
        }
        let results = builder.emit(op, args, types);
        if let Some(workgroup) = workgroup
            && verb == Verb::Write
            && !self.shader.synchronises_by_atomics
        {
            workgroup.after_store(&mut self.checker, args, bytes, is_inside);
        }
        results
    }

    fn image_access(&mut self, image: ImageInstruction, operands: &ImageOperands) {
        let builder = self.checker.builder;
        let exists = self.require_descriptor(operands.image);
        if let Some(sampler) = operands.sampler {
            self.require_descriptor(sampler);
        }
        let verb = match image.kind {
            _ if image.dimension == Dimension::Subpass => return,
            ImageOp::Fetch | ImageOp::Read => Verb::Read,
            ImageOp::Write => Verb::Write,
            ImageOp::Atomic(_) => Verb::Update,
            _ => return,
        };
        let query = |kind, level: &[Value], count: usize| -> Vec<Int<'b>> {
            let selection =
                if level.is_empty() { LevelSelection::Base } else { LevelSelection::Explicit };
            let query = ImageInstruction { kind, level: selection, has_offset: false, ..image };
            let args = ImageOperands { level: level.into(), ..ImageOperands::new(operands.image) }
                .to_args();
            let results = builder.emit(
                Op::Shader(ShaderOp::ImageAccess(query)),
                &args,
                &[Type::I32; 4][..count],
            );
            results.into_iter().map(|result| Int(builder, result)).collect()
        };
        let is_cube = image.dimension == Dimension::Cube;
        let mut limits = query(
            ImageOp::QuerySize,
            &operands.level,
            operands.coordinates.len() - usize::from(is_cube && !image.arrayed),
        );
        if is_cube {
            let cubes = limits.split_off(2).pop().unwrap_or(builder.u32(1));
            limits.push(cubes * CUBE_FACES);
        }
        let mut texel = [builder.u32(0); 3];
        for (axis, &coordinate) in operands.coordinates.iter().enumerate().take(3) {
            texel[axis] = Int(builder, coordinate)
                + operands.offset.get(axis).map_or(builder.u32(0), |&it| Int(builder, it));
        }
        let mut is_outside = builder.bool(false);
        for (coordinate, limit) in texel.iter().zip(limits) {
            is_outside = is_outside | coordinate.ge(limit);
        }
        for (kind, index) in [
            (ImageOp::QueryLevels, operands.level.first().copied()),
            (ImageOp::QuerySamples, operands.sample),
        ] {
            if let Some(index) = index {
                is_outside = is_outside | Int(builder, index).ge(query(kind, &[], 1)[0]);
            }
        }
        let origin = self.origins.of(operands.image);
        if image.dimension == Dimension::Buffer {
            // Only a uniform texel buffer is fetched from.
            let origin =
                if image.kind == ImageOp::Fetch { origin | Origin::UNIFORM } else { origin };
            return self.checker.report(
                is_outside & exists,
                Fault::TexelBufferOutOfBounds(verb),
                &[texel[0], texel[1], origin],
            );
        }
        // The report has room for 16 bits of each.
        let [x, y] = [texel[0], texel[1]]
            .map(|at| at.signed_max(i32::from(i16::MIN)).signed_min(i32::from(i16::MAX)) & 0xffff);
        self.checker.report(
            is_outside & exists,
            Fault::TexelOutOfBounds(verb),
            &[x | (y << 16), texel[2], origin],
        );
    }
}
