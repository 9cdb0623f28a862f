//! Builds the checks into a shader.

use std::sync::Arc;

use cranepipe_ir::{
    Access, Binding, Block, Bool, Bounds, Builder, Dimension, ImageInstruction, ImageOp,
    ImageOperands, Instruction, Int, LaneOp, LevelSelection, Node, Op, Shader, ShaderOp, Sharing,
    Type, Typed, Value, Values,
};
use cranepipe_spirv::ShaderIdentity;
use rustc_hash::FxHashMap;

use crate::checker::Checker;
use crate::device_memory::{DeviceMemoryChecks, Outcome};
use crate::primitives::PrimitiveChecks;
use crate::rays;
use crate::shadow::Shadow;
use crate::site::{Fault, Origin, Verb, Whereabouts};
use crate::taint::Taints;
use crate::tracking::Where;
use crate::workgroup::WorkgroupChecks;

/// A memory access starts with a base, an offset and a size.
pub(crate) const ADDRESS_OPERANDS: usize = 3;
const CUBE_FACES: u32 = 6;

/// `shader` is as the front end gave it. `descriptor_count` gives the length of a binding's array.
pub fn instrument(
    shader: &mut Shader,
    identity: &Arc<ShaderIdentity>,
    descriptor_count: &dyn Fn(Binding) -> Option<u32>,
) {
    mark_branches(&mut shader.function.body);
    let builder = Builder::new(&shader.function.name);
    let checker = Checker::new(&builder, identity.clone(), shader);
    let mut instrumenter = Instrumenter {
        shader,
        descriptor_count,
        origins: Shadow::new(&builder, Type::I32),
        binding_origins: FxHashMap::default(),
        handles: FxHashMap::default(),
        taints: Taints::new(&checker, &shader.function),
        device_memory: DeviceMemoryChecks::new(&checker, shader),
        workgroup: shader.stage.has_workgroups().then(|| WorkgroupChecks::new(&builder, shader)),
        primitives: PrimitiveChecks::new(&builder, shader),
        checker,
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

#[derive(Clone, Copy, Default)]
struct Handle {
    origin: u32,
    is_uniform: bool,
}

struct Instrumenter<'a, 'b> {
    shader: &'a Shader,
    descriptor_count: &'a dyn Fn(Binding) -> Option<u32>,
    checker: Checker<'b>,
    /// The [`Origin`] of each base address and handle.
    origins: Shadow<'b>,
    /// Spares searching the module at every use of a binding.
    binding_origins: FxHashMap<Binding, u32>,
    /// The base addresses and handles that come straight from a binding.
    handles: FxHashMap<Value, Handle>,
    taints: Taints<'b>,
    device_memory: Option<DeviceMemoryChecks<'b>>,
    workgroup: Option<WorkgroupChecks<'b>>,
    primitives: PrimitiveChecks<'b>,
}

impl<'b> Instrumenter<'_, 'b> {
    fn instruction(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let builder = self.checker.builder;
        self.taints.check_use(&self.checker, op, args);
        match op {
            Op::KeepOrder if !args.is_empty() => return Values::new(),
            // A cooperative access takes its first lane's base, which must stay known as the binding's.
            Op::Lane(LaneOp::First) if self.is_uniform_handle(args[0]) => return args.into(),
            // Such an access is the translator's own, to staging memory.
            Op::Load(access) | Op::Store(access) if access.bounds == Bounds::Trusted => {}
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                return self.memory_access(op, access, args, types);
            }
            Op::Barrier if let Some(workgroup) = &mut self.workgroup => {
                workgroup.barrier(&mut self.checker);
                if let Some(device_memory) = &self.device_memory {
                    device_memory.pass_barrier();
                }
                return Values::new();
            }
            Op::Shader(ShaderOp::Print(template)) => {
                self.checker.print(&self.shader.print_formats[template as usize], args);
                return Values::new();
            }
            Op::LoadPrivate(array, _) | Op::StorePrivate(array, _) => {
                let length = builder.u32(self.shader.function.private_arrays[array.index()]);
                self.check_private_index(Int(builder, args[0]), length, types.is_empty());
            }
            Op::Shader(ShaderOp::IndexVariables { is_write }) => {
                self.check_private_index(Int(builder, args[0]), Int(builder, args[1]), is_write);
                return Values::new();
            }
            Op::Shader(ShaderOp::CheckRay) => {
                rays::check_ray(&mut self.checker, args);
                return Values::new();
            }
            Op::Shader(ShaderOp::CheckCall) => {
                rays::check_call(&mut self.checker, args);
                return Values::new();
            }
            // The access that this goes with has the same faults.
            Op::Shader(ShaderOp::ImageAccess(image)) if image.asks_residency => {}
            Op::Shader(ShaderOp::ImageAccess(image)) => {
                return self.image_access(image, image.operands(args), types);
            }
            Op::Shader(op) => self.primitives.check(&mut self.checker, op, args),
            _ => {}
        }
        let results = builder.emit(op, args, types);
        self.taints.follow(&mut self.checker, op, args, &results);
        // Only a 64-bit value can be a base address or a handle.
        let subject = results.first().or(args.first());
        if subject.is_some_and(|&value| builder.type_of(value) == Type::I64) {
            self.origins.follow(op, args, &results);
        }
        self.note_origin(op, args, &results);
        results
    }

    fn check_private_index(&mut self, word: Int<'b>, length: Int<'b>, is_write: bool) {
        let verb = if is_write { Verb::Write } else { Verb::Read };
        self.checker.report(word.ge(length), Fault::PrivateOutOfBounds(verb), &[word, length]);
    }

    fn is_uniform_handle(&self, value: Value) -> bool {
        self.handles.get(&value).is_some_and(|handle| handle.is_uniform)
    }

    fn note_origin(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let builder = self.checker.builder;
        let origin = match op {
            Op::Shader(
                ShaderOp::Buffer(binding) | ShaderOp::Image(binding) | ShaderOp::Sampler(binding),
            ) => {
                let module = &self.checker.identity.module;
                let origin = self.binding_origins.entry(binding).or_insert_with(|| {
                    let kind = if module.is_uniform_buffer(binding) { Origin::UNIFORM } else { 0 };
                    Origin::of(binding) | kind
                });
                let is_uniform = builder.constant_of(args[0]).is_some();
                self.handles.insert(results[0], Handle { origin: *origin, is_uniform });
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

    /// Taints the results that came from memory that nothing has written.
    fn note_unwritten(&mut self, handle: Value, outcome: Outcome<'b>) -> Values {
        let origin = self.handles.get(&handle).map_or(0, |handle| handle.origin);
        for &(result, is_unwritten) in &outcome {
            self.taints.note_unwritten(&mut self.checker, result, is_unwritten, origin);
        }
        outcome.into_iter().map(|(result, _)| result).collect()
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
            let outcome = self.buffer_access(op, access, args, types, Whereabouts::DeviceAddress);
            builder.begin_else(&flatten(outcome));
            let zeros = types.iter().map(|&ty| (builder.constant(ty, 0), builder.bool(false)));
            let results = builder.end(&flatten(zeros.collect()));
            return self.note_unwritten(base.1, unflatten(builder, &results));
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
        let origin = builder.constant_of(self.origins.of(base.1).1).unwrap_or(0) as u32;
        let is_drivers_own =
            [Origin::PUSH_CONSTANTS, Origin::TABLE, Origin::PAYLOAD].contains(&origin);
        if access.sharing != Sharing::Worker && !is_drivers_own {
            let outcome = self.buffer_access(op, access, args, types, Whereabouts::Byte);
            return self.note_unwritten(base.1, outcome);
        }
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

    fn buffer_access(
        &mut self,
        op: Op,
        access: Access,
        args: &[Value],
        types: &[Type],
        kind: Whereabouts,
    ) -> Outcome<'b> {
        let builder = self.checker.builder;
        let Some(checks) = &self.device_memory else {
            return builder
                .emit(op, args, types)
                .into_iter()
                .map(|it| (it, builder.bool(false)))
                .collect();
        };
        let offset = if kind == Whereabouts::Byte { Int(builder, args[1]) } else { builder.u32(0) };
        let at = Where { kind, offset, origin: self.origins.of(args[0]) };
        let is_uniform = self.is_uniform_handle(args[0]);
        checks.buffer_access(&mut self.checker, (op, access), (args, types), is_uniform, at)
    }

    fn image_access(
        &mut self,
        image: ImageInstruction,
        mut operands: ImageOperands,
        types: &[Type],
    ) -> Values {
        let builder = self.checker.builder;
        let texel = self.check_texel(image, &operands);
        let reaches_texels =
            texel.is_some() || matches!(image.kind, ImageOp::Sample | ImageOp::Gather { .. });
        let Some(checks) = self.device_memory.as_ref().filter(|_| reaches_texels) else {
            let op = Op::Shader(ShaderOp::ImageAccess(image));
            return builder.emit(op, &operands.to_args(), types);
        };
        let view = Int(builder, operands.image);
        let (kind, offset) = match texel {
            None => (Whereabouts::View, builder.u32(0)),
            Some(([x, ..], _)) if image.dimension == Dimension::Buffer => (Whereabouts::Element, x),
            Some(([x, y, _], _)) => (Whereabouts::Texel, x | (y << 16)),
        };
        let at = Where { kind, offset, origin: self.origins.of(view.1) };
        if self.is_uniform_handle(view.1) {
            let outcome =
                checks.image_access(&mut self.checker, (image, &operands), types, texel, at);
            return self.note_unwritten(view.1, outcome);
        }
        // Serve the lanes one view at a time.
        let (label, _) = builder.begin_loop(&[], true);
        let first = view.first();
        operands.image = first.1;
        builder.if_then(view.eq(first), || {
            let outcome =
                checks.image_access(&mut self.checker, (image, &operands), types, texel, at);
            builder.break_to(label, &flatten(outcome));
        });
        self.note_unwritten(view.1, unflatten(builder, &builder.end(&[])))
    }

    /// Gives the texel that the instruction names, if it names one, and whether that is inside its image.
    fn check_texel(
        &mut self,
        image: ImageInstruction,
        operands: &ImageOperands,
    ) -> Option<([Int<'b>; 3], Bool<'b>)> {
        let builder = self.checker.builder;
        let exists = self.require_descriptor(operands.image);
        if let Some(sampler) = operands.sampler {
            self.require_descriptor(sampler);
        }
        let verb = match image.kind {
            _ if image.dimension == Dimension::Subpass => return None,
            ImageOp::Fetch | ImageOp::Read => Verb::Read,
            ImageOp::Write => Verb::Write,
            ImageOp::Atomic(_) => Verb::Update,
            _ => return None,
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
            self.checker.report(
                is_outside & exists,
                Fault::TexelBufferOutOfBounds(verb),
                &[texel[0], texel[1], origin],
            );
            return Some((texel, !is_outside));
        }
        // The report has room for 16 bits of each.
        let [x, y] = [texel[0], texel[1]]
            .map(|at| at.signed_max(i32::from(i16::MIN)).signed_min(i32::from(i16::MAX)) & 0xffff);
        self.checker.report(
            is_outside & exists,
            Fault::TexelOutOfBounds(verb),
            &[x | (y << 16), texel[2], origin],
        );
        Some((texel, !is_outside))
    }
}

/// An outcome as the results of a construct.
fn flatten(outcome: Outcome<'_>) -> Values {
    outcome.into_iter().flat_map(|(result, is_unwritten)| [result, is_unwritten.1]).collect()
}

fn unflatten<'b>(builder: &'b Builder, results: &[Value]) -> Outcome<'b> {
    let pairs = results.as_chunks().0.iter();
    pairs.map(|&[result, is_unwritten]| (result, Bool(builder, is_unwritten))).collect()
}
