//! Parses `BUFFER`, `IMAGE` and `SAMPLER`.

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use super::parser::{Kind, Parser, not_implemented};
use super::words;
use crate::amber::layout::Layout;
use crate::amber::script::{Buffer, Contents, FileKind, Line, Sampler};

impl Buffer {
    /// A buffer of no size, as an attachment is before a pipeline sizes it.
    pub(super) fn empty(name: String, line: Line, layout: Layout) -> Self {
        Self {
            name,
            line,
            layout,
            extent: None,
            dimensions: vk::ImageViewType::TYPE_2D,
            levels: 1,
            samples: 1,
            size: None,
            contents: Contents::Zero,
        }
    }
}

impl Parser<'_> {
    pub(super) fn buffer(&mut self) -> Result<()> {
        self.buffer_or_image(false)
    }

    pub(super) fn image(&mut self) -> Result<()> {
        self.buffer_or_image(true)
    }

    /// The two commands differ only in what they require.
    fn buffer_or_image(&mut self, is_image: bool) -> Result<()> {
        let line = self.words.line();
        let name = self.declare(Kind::Buffer)?;
        let mut buffer = Buffer::empty(name, line, Layout::of_type("uint8", false)?);
        let mut is_typed = false;
        let mut extent = [None; 3];
        let mut dimensions = None;
        while let Some(word) = self.words.next() {
            match word {
                "FORMAT" => buffer.layout = Layout::of_format(self.words.word("a format")?)?,
                "DATA_TYPE" => {
                    let name = self.words.word("a data type")?;
                    let std140 = !self.words.accept("STD430") && self.words.accept("STD140");
                    buffer.layout = Layout::of_type(name, std140)?;
                }
                "SIZE" => buffer.size = Some(self.words.integer::<u32>()? as usize),
                "WIDTH" => extent[0] = Some(self.words.positive()?),
                "HEIGHT" => extent[1] = Some(self.words.positive()?),
                "DEPTH" => extent[2] = Some(self.words.positive()?),
                "DIM_1D" => dimensions = Some(1),
                "DIM_2D" => dimensions = Some(2),
                "DIM_3D" => dimensions = Some(3),
                "MIP_LEVELS" => buffer.levels = self.words.positive()?,
                "SAMPLES" => buffer.samples = self.sample_count()?,
                _ => {
                    ensure!(is_typed, "expected DATA_TYPE or FORMAT, found `{word}`");
                    buffer.contents = self.contents(word, &buffer.layout)?;
                    break;
                }
            }
            is_typed |= matches!(word, "FORMAT" | "DATA_TYPE");
        }
        ensure!(is_typed, "`{}` needs a DATA_TYPE or a FORMAT", buffer.name);

        let given = extent.iter().take_while(|size| size.is_some()).count();
        if is_image || extent != [None; 3] {
            let needed = dimensions.unwrap_or(1);
            if let Some(keyword) = ["WIDTH", "HEIGHT", "DEPTH"][..needed].get(given) {
                bail!("`{}` needs a {keyword}", buffer.name);
            }
            buffer.dimensions = match dimensions.unwrap_or(given.max(2)) {
                1 => vk::ImageViewType::TYPE_1D,
                2 => vk::ImageViewType::TYPE_2D,
                _ => vk::ImageViewType::TYPE_3D,
            };
            let extent = extent.map(|size| size.unwrap_or(1));
            ensure!(
                extent[dimensions.unwrap_or(3)..].iter().all(|&size| size == 1),
                "`{}` has more sizes than dimensions",
                buffer.name
            );
            let mut sizes = extent.iter();
            let texels = sizes.try_fold(1_usize, |all, &size| all.checked_mul(size as usize));
            buffer.size = Some(texels.context("the image is too large")?);
            buffer.extent = Some(extent);
        }
        match (&buffer.contents, buffer.size) {
            (Contents::Fill(_) | Contents::Series { .. }, None) => {
                bail!("`{}` needs a SIZE to be filled", buffer.name)
            }
            (Contents::Bytes(bytes), Some(size)) => {
                let given = bytes.len() / buffer.layout.stride;
                ensure!(given == size, "DATA has {given} elements instead of {size}");
            }
            _ => {}
        }
        self.script.buffers.push(buffer);
        Ok(())
    }

    fn sample_count(&mut self) -> Result<u32> {
        let samples = self.words.positive()?;
        ensure!(
            samples.is_power_of_two() && samples <= 64,
            "SAMPLES must be a power of two up to 64"
        );
        Ok(samples)
    }

    fn contents(&mut self, keyword: &str, layout: &Layout) -> Result<Contents> {
        Ok(match keyword {
            "DATA" => {
                let mut fields = layout.values.iter().cycle();
                let mut numbers = Vec::new();
                while let Some((word, field)) = self.words.next_in("DATA")?.zip(fields.next()) {
                    let number = words::number(word)?;
                    // Checked here so that the error has the number's own line.
                    field.encode(number)?;
                    numbers.push(number);
                }
                Contents::Bytes(layout.pack(&numbers)?)
            }
            "FILL" => Contents::Fill(self.words.number()?),
            "SERIES_FROM" => Contents::Series {
                start: self.words.number()?,
                step: self.words.keyword("INC_BY")?.number()?,
            },
            "FILE" => {
                let kinds = [
                    ("BINARY", FileKind::Binary),
                    ("TEXT", FileKind::Text),
                    ("PNG", FileKind::Png),
                ];
                let kind = kinds.into_iter().find(|(keyword, _)| self.words.accept(keyword));
                let path = self.words.word("a path")?.to_owned();
                Contents::File(kind.map_or(FileKind::Png, |(_, kind)| kind), path)
            }
            other => return Err(not_implemented("a buffer option", other)),
        })
    }

    pub(super) fn sampler(&mut self) -> Result<()> {
        let name = self.declare(Kind::Sampler)?;
        let mut info = vk::SamplerCreateInfo::default().max_lod(1.0);
        let filters = || (0..=vk::Filter::LINEAR.as_raw()).map(vk::Filter::from_raw);
        let modes = || {
            (0..=vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE.as_raw())
                .map(vk::SamplerAddressMode::from_raw)
        };
        let borders =
            || (0..=vk::BorderColor::INT_OPAQUE_WHITE.as_raw()).map(vk::BorderColor::from_raw);
        while let Some(word) = self.words.next() {
            let words = &mut self.words;
            info = match word {
                "MAG_FILTER" => info.mag_filter(words.vulkan("a filter", filters())?),
                "MIN_FILTER" => info.min_filter(words.vulkan("a filter", filters())?),
                "ADDRESS_MODE_U" => info.address_mode_u(words.vulkan("an address mode", modes())?),
                "ADDRESS_MODE_V" => info.address_mode_v(words.vulkan("an address mode", modes())?),
                "ADDRESS_MODE_W" => info.address_mode_w(words.vulkan("an address mode", modes())?),
                "BORDER_COLOR" => info.border_color(words.vulkan("a border colour", borders())?),
                "MIN_LOD" => info.min_lod(words.float()?),
                "MAX_LOD" => info.max_lod(words.float()?),
                "NORMALIZED_COORDS" => info.unnormalized_coordinates(false),
                "UNNORMALIZED_COORDS" => info.unnormalized_coordinates(true),
                "COMPARE" => info.compare_enable(words.switch()?),
                "COMPARE_OP" => info.compare_op(self.compare_op()?),
                other => return Err(not_implemented("a sampler option", other)),
            };
        }
        if info.unnormalized_coordinates == vk::TRUE {
            info = info.min_lod(0.0).max_lod(0.0);
        }
        ensure!(info.min_lod <= info.max_lod, "MIN_LOD is above MAX_LOD");
        self.script.samplers.push(Sampler { name, info });
        Ok(())
    }
}
