//! Image types and instructions.

mod formats;
mod sparse;

use cranepipe_ir::{
    self as ir, AtomicOp, Dimension, Float, ImageInstruction, ImageOp, ImageOperands,
    LevelSelection, ShaderOp, Stage, Type, Typed, Value, Values,
};
use rspirv::spirv::{Dim, ImageOperands as Flags, Op};

use crate::conversion::resize;
use crate::error::{Outcome, Problem, require};
use crate::instruction::{split, take};
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

#[derive(Clone, Copy)]
pub struct ImageType {
    /// `F32`, `I32` or `I64`.
    texel: Type,
    dimension: Dimension,
    arrayed: bool,
    multisampled: bool,
    format: u16,
}

#[derive(Clone, Copy)]
pub struct Handles {
    ty: ImageType,
    pub image: Value,
    sampler: Option<Value>,
}

/// What `OpImageTexelPointer` points to.
#[derive(Clone, Copy)]
pub struct Texel {
    handles: Handles,
    coordinates: [Value; 3],
    sample: Value,
}

/// An IR image instruction that is being put together.
#[derive(Clone)]
struct Request {
    instruction: ImageInstruction,
    operands: ImageOperands,
    /// The offset of each texel of a gather, where they differ.
    texel_offsets: Option<Values>,
}

impl Handles {
    fn request(self, kind: ImageOp) -> Request {
        let ImageType { dimension, arrayed, multisampled, format, texel, .. } = self.ty;
        let instruction = ImageInstruction {
            kind,
            dimension,
            arrayed,
            multisampled,
            format,
            has_long_components: texel == Type::I64,
            level: LevelSelection::Base,
            has_reference: false,
            has_offset: false,
            has_min_lod: false,
            asks_residency: false,
        };
        let operands = ImageOperands {
            sampler: self.sampler.filter(|_| instruction.uses_sampler()),
            ..ImageOperands::new(self.image)
        };
        Request { instruction, operands, texel_offsets: None }
    }

    fn allows(self, kind: ImageOp) -> bool {
        use Dimension::{Buffer, Cube, Subpass, Two};
        let ImageType { dimension, multisampled, texel, .. } = self.ty;
        let has_levels = !multisampled && !matches!(dimension, Buffer | Subpass);
        let can_sample = has_levels && self.sampler.is_some() && texel != Type::I64;
        match kind {
            ImageOp::Sample | ImageOp::QueryLod => can_sample,
            ImageOp::Gather { .. } => can_sample && matches!(dimension, Two | Cube),
            ImageOp::Fetch => !matches!(dimension, Cube | Subpass),
            ImageOp::Read => true,
            ImageOp::QueryLevels => has_levels,
            ImageOp::QuerySamples => dimension == Two,
            ImageOp::Write | ImageOp::Atomic(_) | ImageOp::QuerySize => dimension != Subpass,
        }
    }
}

impl Request {
    fn emit(mut self, builder: &ir::Builder, results: &[Type]) -> Values {
        let instruction = &mut self.instruction;
        let operands = &mut self.operands;
        instruction.has_reference = operands.reference.is_some();
        instruction.has_offset = !operands.offset.is_empty();
        instruction.has_min_lod = operands.min_lod.is_some();
        let codes = if matches!(instruction.kind, ImageOp::Gather { .. }) { 4 } else { 1 };
        let results = if instruction.asks_residency { &[Type::I32; 4][..codes] } else { results };
        let has_sample = instruction.multisampled && instruction.coordinate_count() > 0;
        operands.sample = has_sample.then(|| operands.sample.unwrap_or(builder.u32(0).value()));
        builder.emit(
            ir::Op::Shader(ShaderOp::ImageAccess(*instruction)),
            &operands.to_args(),
            results,
        )
    }
}

impl Texel {
    fn request(self, kind: ImageOp) -> Request {
        let mut request = self.handles.request(kind);
        request.operands.coordinates =
            self.coordinates[..request.instruction.coordinate_count()].into();
        request.operands.sample = Some(self.sample);
        request
    }
}

impl Translator<'_> {
    pub fn image_type(&self, operands: &[u32]) -> Outcome<ImageType> {
        let [sampled_type, dim, _depth, arrayed, multisampled, _sampled, format] = take(operands)?;
        let texel = match self.types[self.ty(sampled_type)?].component {
            Some(Type::F16 | Type::F32) => Type::F32,
            Some(Type::I8 | Type::I16 | Type::I32) => Type::I32,
            Some(Type::I64) => Type::I64,
            _ => {
                return Err(Problem::Expected(
                    sampled_type,
                    "an integer type or a float type of at most 32 bits",
                ));
            }
        };
        let arrayed = arrayed != 0;
        let multisampled = multisampled != 0;
        let dimension = match (Dim::from_u32(dim), arrayed, multisampled) {
            (Some(Dim::Dim1D), _, false) => Dimension::One,
            (Some(Dim::Dim2D), _, _) => Dimension::Two,
            (Some(Dim::Dim3D), false, false) => Dimension::Three,
            (Some(Dim::DimCube), _, false) => Dimension::Cube,
            (Some(Dim::DimBuffer), false, false) => Dimension::Buffer,
            (Some(Dim::DimSubpassData), false, _) => Dimension::Subpass,
            _ => return Err(Problem::Unsupported("an image of dimensionality", dim)),
        };
        let format =
            formats::vulkan_format(format).ok_or(Problem::Unsupported("image format", format))?;
        Ok(ImageType { texel, dimension, arrayed, multisampled, format })
    }

    fn handles_in(&self, ty: TypeId, values: &[Value]) -> Option<Handles> {
        match self.types[ty].kind {
            Kind::Image(ty) | Kind::SampledImage(ty) => {
                Some(Handles { ty, image: values[0], sampler: values.get(1).copied() })
            }
            _ => None,
        }
    }

    pub fn image_handles(&mut self, id: u32) -> Outcome<Handles> {
        let data = self.data(id)?;
        self.handles_in(data.ty, self.scalars_of(data)).ok_or(Problem::Expected(id, "an image"))
    }

    /// The first `count` components of an operand, as `F32` or `I32`.
    fn leading(&self, id: u32, ty: Type, count: usize) -> Outcome<Values> {
        let components =
            self.components(id, if ty.is_float() { Class::Float } else { Class::Integer })?;
        let leading = components.get(..count).ok_or(Problem::Expected(id, "a longer vector"))?;
        Ok(leading.iter().map(|&component| resize(self.builder, component, ty, true)).collect())
    }

    /// Starts a request from the image operand, and the coordinates if it takes any.
    fn begin_request(&mut self, kind: ImageOp, args: &[u32]) -> Outcome<(Request, Type)> {
        let [image] = take(args)?;
        let handles = self.image_handles(image)?;
        require(
            handles.allows(kind),
            Problem::Expected(image, "an image of a kind that allows it"),
        )?;
        if handles.ty.dimension == Dimension::Subpass {
            self.require_stage(Stage::Fragment)?;
        }
        if kind == ImageOp::QueryLod {
            self.require_derivatives()?;
        }
        let mut request = handles.request(kind);
        let count = request.instruction.coordinate_count();
        if count > 0 {
            let ty = if request.instruction.uses_sampler() { Type::F32 } else { Type::I32 };
            request.operands.coordinates = self.leading(take::<2>(args)?[1], ty, count)?;
        }
        Ok((request, handles.ty.texel))
    }

    /// Applies the mask of image operands, and those that follow it.
    fn apply_operands(&mut self, request: &mut Request, operands: &[u32]) -> Outcome {
        let Some((&mask, rest)) = operands.split_first() else {
            return Ok(());
        };
        let Request { instruction, operands, texel_offsets } = request;
        let axes = instruction.dimension.axes();
        let samples = instruction.kind == ImageOp::Sample;
        let gathers = matches!(instruction.kind, ImageOp::Gather { .. });
        let has_offsets = instruction.dimension != Dimension::Cube
            && (samples || gathers || instruction.kind == ImageOp::Fetch);
        let mut rest = rest.iter().copied();
        let mut next = || rest.next().ok_or(Problem::MissingOperand);
        for flag in Flags::from_bits_retain(mask) {
            match flag {
                Flags::BIAS if instruction.level == LevelSelection::Implicit => {
                    instruction.level = LevelSelection::Bias;
                    operands.level = self.leading(next()?, Type::F32, 1)?;
                }
                // These images have one level, so the operand is skipped.
                Flags::LOD
                    if instruction.multisampled || instruction.dimension == Dimension::Buffer =>
                {
                    _ = next()?
                }
                Flags::LOD if samples || instruction.kind == ImageOp::Fetch => {
                    let ty = if samples { Type::F32 } else { Type::I32 };
                    instruction.level = LevelSelection::Explicit;
                    operands.level = self.leading(next()?, ty, 1)?;
                }
                Flags::GRAD if samples => {
                    instruction.level = LevelSelection::Gradient;
                    operands.level = self.leading(next()?, Type::F32, axes)?;
                    operands.level.extend(self.leading(next()?, Type::F32, axes)?);
                }
                Flags::CONST_OFFSET | Flags::OFFSET if has_offsets => {
                    operands.offset = self.leading(next()?, Type::I32, axes)?
                }
                Flags::CONST_OFFSETS | Flags::OFFSETS if has_offsets && gathers => {
                    *texel_offsets = Some(self.four_offsets(next()?)?)
                }
                Flags::SAMPLE => operands.sample = Some(self.word(next()?)?.value()),
                Flags::MIN_LOD if samples => {
                    operands.min_lod = self.leading(next()?, Type::F32, 1)?.pop()
                }
                Flags::MAKE_TEXEL_AVAILABLE => _ = next()?,
                Flags::MAKE_TEXEL_VISIBLE => {
                    let _scope = next()?;
                    self.keep_order();
                }
                Flags::VOLATILE_TEXEL => self.keep_order(),
                // The view's format says how texels are extended.
                Flags::NON_PRIVATE_TEXEL
                | Flags::SIGN_EXTEND
                | Flags::ZERO_EXTEND
                | Flags::NONTEMPORAL => {}
                _ => return Err(Problem::Unsupported("image operand", flag.bits())),
            }
        }
        Ok(())
    }

    fn four_offsets(&mut self, id: u32) -> Outcome<Values> {
        let data = self.data(id)?;
        let values = self.scalars_of(data);
        let fits = !self.types[data.ty].opaque
            && values.len() == 8
            && values.iter().all(|&value| self.builder.type_of(value).is_integer());
        require(fits, Problem::Expected(id, "four pairs of integers"))?;
        Ok(values.iter().map(|&value| resize(self.builder, value, Type::I32, true)).collect())
    }

    /// The results of an instruction that reads texels, or their residency codes.
    fn read_texels(
        &mut self,
        op: Op,
        args: &[u32],
        asks_residency: bool,
    ) -> Outcome<Option<Values>> {
        Ok(Some(match op {
            _ if (Op::ImageSampleImplicitLod..=Op::ImageSampleProjDrefExplicitLod)
                .contains(&op) =>
            {
                self.sample(op, args, asks_residency)?
            }
            Op::ImageGather | Op::ImageDrefGather => self.gather(op, args, asks_residency)?,
            Op::ImageFetch | Op::ImageRead => {
                let kind = if op == Op::ImageFetch { ImageOp::Fetch } else { ImageOp::Read };
                let (mut request, texel) = self.begin_request(kind, args)?;
                request.instruction.asks_residency = asks_residency;
                self.apply_operands(&mut request, &args[2..])?;
                request.emit(self.builder, &[texel; 4])
            }
            _ => return Ok(None),
        }))
    }

    pub fn image_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let Operation { op, args, .. } = operation;
        let builder = self.builder;
        let mut results = match op {
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (mut request, _) = self.begin_request(ImageOp::QuerySize, args)?;
                let ImageInstruction { dimension, arrayed, .. } = request.instruction;
                if op == Op::ImageQuerySizeLod {
                    request.instruction.level = LevelSelection::Explicit;
                    request.operands.level = self.leading(take::<2>(args)?[1], Type::I32, 1)?;
                }
                let axes = if dimension == Dimension::Cube { 2 } else { dimension.axes() };
                request.emit(builder, &[Type::I32; 3][..axes + usize::from(arrayed)])
            }
            Op::ImageQueryLevels => {
                let (request, _) = self.begin_request(ImageOp::QueryLevels, args)?;
                request.emit(builder, &[Type::I32])
            }
            Op::ImageQuerySamples => {
                let (request, _) = self.begin_request(ImageOp::QuerySamples, args)?;
                request.emit(builder, &[Type::I32])
            }
            Op::ImageQueryLod => {
                let (mut request, _) = self.begin_request(ImageOp::QueryLod, args)?;
                request.instruction.level = LevelSelection::Implicit;
                request.emit(builder, &[Type::F32; 2])
            }
            _ => match self.read_texels(op, args, false)? {
                Some(texels) => texels,
                None => return self.sparse_operation(operation),
            },
        };
        let is_float = builder.type_of(results[0]).is_float();
        let ty =
            self.result_component(operation, if is_float { Class::Float } else { Class::Integer })?;
        let info = self.types[operation.ty];
        results.truncate(info.scalars as usize);
        Ok(Some(results.iter().map(|&result| resize(builder, result, ty, info.signed)).collect()))
    }

    fn sample(&mut self, op: Op, args: &[u32], asks_residency: bool) -> Outcome<Values> {
        // The eight sampling opcodes are consecutive, and each bit of the distance from the first
        // turns on one feature.
        let variant = op as u32 - Op::ImageSampleImplicitLod as u32;
        let explicit = variant & 1 != 0;
        let compares = variant & 2 != 0;
        let projects = variant & 4 != 0;
        let builder = self.builder;
        let (mut request, texel) = self.begin_request(ImageOp::Sample, args)?;
        request.instruction.asks_residency = asks_residency;
        let operands = &mut request.operands;
        if compares {
            require(texel == Type::F32, Problem::ResultType)?;
            operands.reference = self.leading(take::<3>(args)?[2], Type::F32, 1)?.pop();
        }
        if projects {
            let count = operands.coordinates.len();
            let divisor = Float(builder, self.leading(args[1], Type::F32, count + 1)?[count]);
            for value in operands.coordinates.iter_mut().chain(&mut operands.reference) {
                *value = (Float(builder, *value) / divisor).value();
            }
        }
        if !explicit && self.has_derivatives() {
            request.instruction.level = LevelSelection::Implicit;
        } else {
            request.instruction.level = LevelSelection::Explicit;
            request.operands.level.push(builder.f32(0.0).value());
        }
        self.apply_operands(&mut request, &args[2 + usize::from(compares)..])?;
        Ok(request.emit(builder, &[texel; 4][..if compares { 1 } else { 4 }]))
    }

    fn gather(&mut self, op: Op, args: &[u32], asks_residency: bool) -> Outcome<Values> {
        let ([_, _, third], rest) = split(args)?;
        let component = if op == Op::ImageGather { self.literal(third)? as u8 & 3 } else { 0 };
        let (mut request, texel) = self.begin_request(ImageOp::Gather { component }, args)?;
        request.instruction.asks_residency = asks_residency;
        if op == Op::ImageDrefGather {
            require(texel == Type::F32, Problem::ResultType)?;
            request.operands.reference = self.leading(third, Type::F32, 1)?.pop();
        }
        self.apply_operands(&mut request, rest)?;
        let Some(offsets) = request.texel_offsets.take() else {
            return Ok(request.emit(self.builder, &[texel; 4]));
        };
        // A gather's last result is the texel at its offset.
        let texel_at = |offset: &[Value]| {
            let mut request = request.clone();
            request.operands.offset = offset.into();
            request.emit(self.builder, &[texel; 4])[3]
        };
        Ok(offsets.chunks(2).map(texel_at).collect())
    }

    pub fn image_write(&mut self, operands: &[u32]) -> Outcome {
        let ([_, _, id], rest) = split(operands)?;
        // A texel buffer shares its memory with a buffer.
        self.bulks.note_memory_change();
        let (mut request, texel) = self.begin_request(ImageOp::Write, operands)?;
        self.apply_operands(&mut request, rest)?;
        let components =
            self.components(id, if texel.is_float() { Class::Float } else { Class::Integer })?;
        let data = self.data(id)?;
        let widen = |&component| resize(self.builder, component, texel, self.types[data.ty].signed);
        request.operands.data = components.iter().map(widen).collect();
        request.operands.data.resize(4, self.builder.constant(texel, 0));
        request.emit(self.builder, &[]);
        Ok(())
    }

    pub fn texel(
        &mut self,
        [image, coordinates, sample]: [u32; 3],
        pointee: TypeId,
    ) -> Outcome<Texel> {
        let pointer = self.pointer(image)?;
        let values = self.load(pointer, false)?;
        let handles = self
            .handles_in(pointer.pointee, &values)
            .filter(|handles| handles.allows(ImageOp::Write));
        let handles = handles.ok_or(Problem::Expected(image, "a pointer to a storage image"))?;
        require(
            matches!(self.types[pointee].kind, Kind::Scalar(ty) if ty == handles.ty.texel),
            Problem::ResultType,
        )?;
        let given = self.leading(
            coordinates,
            Type::I32,
            handles.request(ImageOp::Write).instruction.coordinate_count(),
        )?;
        Ok(Texel {
            handles,
            coordinates: std::array::from_fn(|axis| given[axis.min(given.len() - 1)]),
            sample: self.word(sample)?.value(),
        })
    }

    pub fn load_texel(&self, texel: Texel) -> Values {
        texel.request(ImageOp::Read).emit(self.builder, &[texel.handles.ty.texel; 4])[..1].into()
    }

    pub fn store_texel(&self, texel: Texel, value: Value) {
        let mut request = texel.request(ImageOp::Write);
        request.operands.data = Values::from_elem(value, 4);
        request.emit(self.builder, &[]);
    }

    pub fn texel_atomic(&self, texel: Texel, op: AtomicOp, operands: Values) -> Value {
        let mut request = texel.request(ImageOp::Atomic(op));
        request.operands.data = operands;
        request.emit(self.builder, &[texel.handles.ty.texel])[0]
    }
}
