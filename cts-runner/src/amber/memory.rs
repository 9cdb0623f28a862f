//! The contents of a script's buffers, and their copies on the device.
//!
//! Between commands the bytes on the host are right. A device copy is made when a pipeline first
//! needs it, and kept, since only it holds an image's further levels and samples.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageAspectFlags as Aspect};
use cranepipe_harness::{self as harness, Gpu, ImageDescription, ImageView};

use super::layout::{Field, Layout, Number};
use super::parse::parse_numbers;
use super::requirements::{require, require_format};
use super::script::{self, Contents, FileKind};
use crate::text::read_text;

const MAX_BUFFER_BYTES: usize = 1 << 31;

pub struct Memory<'a> {
    pub declared: &'a script::Buffer,
    pub extent: Option<[u32; 3]>,
    pub bytes: Vec<u8>,
    buffer: Option<harness::Buffer>,
    image: Option<harness::Image>,
    /// Whether the image's first level holds `bytes`.
    image_is_current: bool,
}

impl<'a> Memory<'a> {
    pub fn new(declared: &'a script::Buffer, folder: &Path) -> Result<Self> {
        let layout = &declared.layout;
        let mut extent = declared.extent;
        let texels = |extent: [u32; 3]| {
            extent.iter().fold(1_usize, |all, &size| all.saturating_mul(size as usize))
        };
        let length = |elements: usize| {
            let length = elements.saturating_mul(layout.stride);
            ensure!(length <= MAX_BUFFER_BYTES, "a buffer may take at most 2 GiB");
            Ok(length)
        };
        let elements = extent.map(texels).or(declared.size).unwrap_or(0);
        let declared_length = length(elements)?;
        let mut bytes = match &declared.contents {
            Contents::Zero => vec![0; declared_length],
            Contents::Bytes(bytes) => bytes.clone(),
            Contents::Fill(number) => {
                layout.pack(&vec![*number; layout.values.len()])?.repeat(elements)
            }
            Contents::Series { start, step } => series(layout, *start, *step, declared_length)?,
            Contents::File(kind, name) => {
                let path = folder.join(name);
                let bytes = load(*kind, &path, layout, &mut extent);
                bytes.with_context(|| format!("cannot load `{name}`"))?
            }
        };
        if let Some(extent) = extent {
            bytes.resize(length(texels(extent))?, 0);
        }
        Ok(Self { declared, extent, bytes, buffer: None, image: None, image_is_current: false })
    }

    pub fn name(&self) -> &'a str {
        &self.declared.name
    }

    pub fn layout(&self) -> &'a Layout {
        &self.declared.layout
    }

    pub fn elements(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.layout().stride)
    }

    /// The format of its elements as texels.
    pub fn texel_format(&self) -> Result<vk::Format> {
        let layout = self.layout();
        let bits: usize = layout.channels.iter().map(|channel| channel.bits).sum();
        (layout.format.filter(|_| bits == 8 * layout.stride))
            .with_context(|| format!("the type of `{}` is not that of any texel", self.name()))
    }

    pub fn replace(&mut self, bytes: Vec<u8>, extent: Option<[u32; 3]>) {
        self.bytes = bytes;
        self.extent = extent.or(self.extent);
        self.buffer = None;
        self.image_is_current = false;
    }

    pub fn device_buffer(&mut self, gpu: &Gpu) -> Result<harness::Buffer> {
        ensure!(!self.bytes.is_empty(), "`{}` is empty", self.name());
        Ok(match &self.buffer {
            Some(buffer) => buffer.clone(),
            None => self.buffer.insert(gpu.buffer_with(&self.bytes)?).clone(),
        })
    }

    /// A view from `level` on, for one use. Only a sampled image is seen with several levels.
    pub fn view(
        &mut self,
        gpu: &Gpu,
        usage: vk::FormatFeatureFlags,
        level: u32,
    ) -> Result<ImageView> {
        let format = self.texel_format()?;
        let levels = self.declared.levels;
        require_format(gpu.format_properties(format).optimal_tiling_features, format, usage)?;
        ensure!(level < levels, "`{}` has no mip level {level}", self.name());
        let image = self.device_image(gpu)?;
        let mut range = image.description().whole_range().base_mip_level(level).level_count(1);
        if usage == vk::FormatFeatureFlags::SAMPLED_IMAGE {
            range =
                range.level_count(levels - level).aspect_mask(image.description().main_aspect());
        }
        image.view_with(|info| info.subresource_range(range))
    }

    fn device_image(&mut self, gpu: &Gpu) -> Result<harness::Image> {
        let image = match &self.image {
            Some(image) => image.clone(),
            None => self.image.insert(self.create_image(gpu)?).clone(),
        };
        if !self.image_is_current && self.declared.samples == 1 {
            for (aspect, field, size) in self.planes(&image) {
                let Some(field) = field else {
                    image.write_level(aspect, 0, &self.bytes)?;
                    continue;
                };
                let texels = self.elements().map(|texel| field.load(texel).to_le_bytes());
                let plane = Vec::from_iter(texels.flat_map(|bytes| bytes.into_iter().take(size)));
                image.write_level(aspect, 0, &plane)?;
            }
        }
        self.image_is_current = true;
        Ok(image)
    }

    fn create_image(&self, gpu: &Gpu) -> Result<harness::Image> {
        let name = self.name();
        let extent = self.extent.with_context(|| format!("`{name}` has no width and height"))?;
        let description = ImageDescription {
            view_type: self.declared.dimensions,
            extent,
            levels: self.declared.levels,
            samples: vk::SampleCountFlags::from_raw(self.declared.samples),
            ..ImageDescription::new(self.texel_format()?, 1, 1)
        };
        let most = description.mipmapped().levels;
        ensure!(description.levels <= most, "`{name}` can have at most {most} mip levels");
        let image = gpu.image(&description);
        let refusal = image.as_ref().err().and_then(|error| error.downcast_ref());
        let [width, height, depth] = extent;
        let format = description.format;
        let samples = self.declared.samples;
        require(
            refusal != Some(&vk::Result::ERROR_FORMAT_NOT_SUPPORTED),
            format_args!("{format:?} images of {width}x{height}x{depth} with SAMPLES {samples}"),
        )?;
        let image = image?;
        // Further levels and samples cannot be written from the host, and must not start as noise.
        if description.levels > 1 || self.declared.samples > 1 {
            gpu.run(|commands| commands.clear_image(&image, vk::ClearValue::default()))?;
        }
        Ok(image)
    }

    /// The aspects that are copied apart, each with its field of a texel and its size in a copy.
    fn planes(&self, image: &harness::Image) -> Vec<(Aspect, Option<Field>, usize)> {
        let layout = self.layout();
        let Some((depth, stencil)) = layout.channel('D').zip(layout.channel('S')) else {
            return vec![(image.description().main_aspect(), None, layout.stride)];
        };
        let depth_size = depth.bits.next_power_of_two() / 8;
        vec![(Aspect::DEPTH, Some(depth), depth_size), (Aspect::STENCIL, Some(stencil), 1)]
    }

    /// Takes back what a pipeline may have written to the buffer.
    pub fn fetch_buffer(&mut self) {
        if let Some(buffer) = &self.buffer {
            self.bytes = buffer.read();
            self.image_is_current = false;
        }
    }

    /// Takes back what a pipeline may have written to the image's first level.
    pub fn fetch_image(&mut self) -> Result<()> {
        let Some(image) = self.image.as_ref().filter(|_| self.declared.samples == 1) else {
            return Ok(());
        };
        for (aspect, field, size) in self.planes(image) {
            let plane: Vec<u8> = image.read_level(aspect, 0)?;
            let Some(field) = field else {
                self.bytes = plane;
                continue;
            };
            let texels = self.bytes.chunks_exact_mut(self.declared.layout.stride);
            for (texel, value) in texels.zip(plane.chunks_exact(size)) {
                field.store(texel, Field { first_bit: 0, ..field }.load(value));
            }
        }
        self.buffer = None;
        Ok(())
    }
}

/// Integers wrap around, as they do in Amber.
fn series(layout: &Layout, start: Number, step: Number, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut next = start;
    for element in bytes.chunks_exact_mut(layout.stride) {
        for field in &layout.values {
            let bits = field.encode(next)?;
            field.store(element, bits);
            next = match field.decode(bits) {
                Number::Float(_) => Number::Float(next.as_float() + step.as_float()),
                Number::Integer(_) => {
                    let sum = bits.wrapping_add(field.encode(step)?);
                    Number::Integer((sum & field.mask()).into())
                }
            };
        }
    }
    Ok(bytes)
}

fn load(
    kind: FileKind,
    path: &Path,
    layout: &Layout,
    extent: &mut Option<[u32; 3]>,
) -> Result<Vec<u8>> {
    let bytes = match kind {
        FileKind::Text => layout.pack(&parse_numbers(&read_text(path)?)?)?,
        FileKind::Binary => std::fs::read(path)?,
        FileKind::Png => {
            ensure!(layout.stride == 4, "a PNG file gives four bytes for each texel");
            let (size, texels) = decode_png(&std::fs::read(path)?)?;
            *extent = Some(size);
            texels
        }
    };
    ensure!(
        bytes.len().is_multiple_of(layout.stride),
        "{} bytes do not make whole elements of {}",
        bytes.len(),
        layout.stride
    );
    Ok(bytes)
}

fn decode_png(file: &[u8]) -> Result<([u32; 3], Vec<u8>)> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
    let mut reader = decoder.read_info()?;
    let length = reader.output_buffer_size().filter(|&length| length <= MAX_BUFFER_BYTES);
    let mut pixels = vec![0; length.context("the picture is too large")?];
    let frame = reader.next_frame(&mut pixels)?;
    let texels = match frame.color_type {
        png::ColorType::Rgba => pixels,
        png::ColorType::GrayscaleAlpha => {
            let (pairs, _) = pixels.as_chunks();
            pairs.iter().flat_map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect()
        }
        other => bail!("the colour type {other:?} cannot be read"),
    };
    Ok(([frame.width, frame.height, 1], texels))
}
