//! Parses the fixed-function state of a graphics pipeline.

use anyhow::{Result, ensure};
use ash::vk;

use super::parser::{Parser, not_implemented};
use crate::amber::script::Pipeline;

const DEFAULT_FRAMEBUFFER_SIZE: [u32; 2] = [250, 250];

/// A pipeline with Amber's defaults.
pub fn new_pipeline(name: String, is_compute: bool) -> Pipeline {
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::ALWAYS)
        .compare_mask(u32::MAX)
        .write_mask(u32::MAX);
    Pipeline {
        name,
        is_compute,
        framebuffer_size: DEFAULT_FRAMEBUFFER_SIZE,
        patch_control_points: 3,
        rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
        depth_stencil: vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_compare_op(vk::CompareOp::ALWAYS)
            .front(face)
            .back(face),
        blend: vk::PipelineColorBlendAttachmentState::default()
            .src_color_blend_factor(vk::BlendFactor::ONE)
            .src_alpha_blend_factor(vk::BlendFactor::ONE)
            .color_write_mask(vk::ColorComponentFlags::RGBA),
        ..Pipeline::default()
    }
}

impl Parser<'_> {
    pub(super) fn fixed_function(&mut self, word: &str, pipeline: &mut Pipeline) -> Result<()> {
        let words = &mut self.words;
        match word {
            "FRAMEBUFFER_SIZE" => {
                pipeline.framebuffer_size = [words.positive()?, words.positive()?]
            }
            "PATCH_CONTROL_POINTS" => pipeline.patch_control_points = words.positive()?,
            "POLYGON_MODE" => {
                let modes = (0..=vk::PolygonMode::POINT.as_raw()).map(vk::PolygonMode::from_raw);
                pipeline.rasterization.polygon_mode = words.vulkan("a polygon mode", modes)?;
            }
            "VIEWPORT" => pipeline.viewport = Some(self.viewport()?),
            "DEPTH" => self.depth(pipeline)?,
            "STENCIL" => self.stencil(&mut pipeline.depth_stencil)?,
            "BLEND" => pipeline.blend = self.blend(pipeline.blend)?,
            other => return Err(not_implemented("a pipeline command", other)),
        }
        Ok(())
    }

    pub(super) fn compare_op(&mut self) -> Result<vk::CompareOp> {
        (self.words).vulkan(
            "a comparison",
            (0..=vk::CompareOp::ALWAYS.as_raw()).map(vk::CompareOp::from_raw),
        )
    }

    fn viewport(&mut self) -> Result<vk::Viewport> {
        let words = &mut self.words;
        let mut viewport = vk::Viewport::default()
            .x(words.float()?)
            .y(words.float()?)
            .width(words.keyword("SIZE")?.float()?)
            .height(words.float()?)
            .max_depth(1.0);
        ensure!(viewport.width > 0.0, "a viewport's width must be above 0");
        while let Some(word) = words.next() {
            match word {
                "MIN_DEPTH" => viewport.min_depth = words.float()?,
                "MAX_DEPTH" => viewport.max_depth = words.float()?,
                other => return Err(not_implemented("a viewport option", other)),
            }
        }
        Ok(viewport)
    }

    fn depth(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let depth = &mut pipeline.depth_stencil;
        let rasterization = &mut pipeline.rasterization;
        while let Some(word) = self.words.next_in("DEPTH")? {
            let words = &mut self.words;
            match word {
                "TEST" => depth.depth_test_enable = words.switch()?.into(),
                "WRITE" => depth.depth_write_enable = words.switch()?.into(),
                "CLAMP" => rasterization.depth_clamp_enable = words.switch()?.into(),
                "COMPARE_OP" => depth.depth_compare_op = self.compare_op()?,
                // As in Amber, this sets the bounds, and nothing turns their test on.
                "BOUNDS" => {
                    depth.min_depth_bounds = words.keyword("min")?.float()?;
                    depth.max_depth_bounds = words.keyword("max")?.float()?;
                }
                "BIAS" => {
                    *rasterization = (rasterization.depth_bias_enable(true))
                        .depth_bias_constant_factor(words.keyword("constant")?.float()?)
                        .depth_bias_clamp(words.keyword("clamp")?.float()?)
                        .depth_bias_slope_factor(words.keyword("slope")?.float()?);
                }
                other => return Err(not_implemented("a DEPTH option", other)),
            }
        }
        Ok(())
    }

    fn stencil(&mut self, state: &mut vk::PipelineDepthStencilStateCreateInfo<'_>) -> Result<()> {
        let sides =
            [("front", [true, false]), ("back", [false, true]), ("front_and_back", [true, true])];
        let chosen = self.words.choice("a face", &sides)?;
        let operations =
            || (0..=vk::StencilOp::DECREMENT_AND_WRAP.as_raw()).map(vk::StencilOp::from_raw);
        while let Some(word) = self.words.next_in("STENCIL")? {
            if word == "TEST" {
                state.stencil_test_enable = self.words.switch()?.into();
                continue;
            }
            // The value is read once for each face that it is meant for.
            let value = self.words;
            let faces = [&mut state.front, &mut state.back].into_iter().zip(chosen);
            for (face, _) in faces.filter(|(_, is_chosen)| *is_chosen) {
                self.words = value;
                let words = &mut self.words;
                let what = "a stencil operation";
                match word {
                    "FAIL_OP" => face.fail_op = words.vulkan(what, operations())?,
                    "PASS_OP" => face.pass_op = words.vulkan(what, operations())?,
                    "DEPTH_FAIL_OP" => face.depth_fail_op = words.vulkan(what, operations())?,
                    "COMPARE_OP" => face.compare_op = self.compare_op()?,
                    "COMPARE_MASK" => face.compare_mask = words.integer()?,
                    "WRITE_MASK" => face.write_mask = words.integer()?,
                    "REFERENCE" => face.reference = words.integer()?,
                    other => return Err(not_implemented("a STENCIL option", other)),
                }
            }
        }
        Ok(())
    }

    fn blend(
        &mut self,
        mut blend: vk::PipelineColorBlendAttachmentState,
    ) -> Result<vk::PipelineColorBlendAttachmentState> {
        let factors =
            || (0..=vk::BlendFactor::ONE_MINUS_SRC1_ALPHA.as_raw()).map(vk::BlendFactor::from_raw);
        let advanced = || vk::BlendOp::ZERO_EXT.as_raw()..=vk::BlendOp::BLUE_EXT.as_raw();
        let operations =
            || (0..=vk::BlendOp::MAX.as_raw()).chain(advanced()).map(vk::BlendOp::from_raw);
        let factor = "a blend factor";
        let operation = "a blend operation";
        let words = &mut self.words;
        while let Some(word) = words.next_in("BLEND")? {
            blend = match word {
                "SRC_COLOR_FACTOR" => {
                    blend.src_color_blend_factor(words.vulkan(factor, factors())?)
                }
                "DST_COLOR_FACTOR" => {
                    blend.dst_color_blend_factor(words.vulkan(factor, factors())?)
                }
                "SRC_ALPHA_FACTOR" => {
                    blend.src_alpha_blend_factor(words.vulkan(factor, factors())?)
                }
                "DST_ALPHA_FACTOR" => {
                    blend.dst_alpha_blend_factor(words.vulkan(factor, factors())?)
                }
                "COLOR_OP" => blend.color_blend_op(words.vulkan(operation, operations())?),
                "ALPHA_OP" => blend.alpha_blend_op(words.vulkan(operation, operations())?),
                other => return Err(not_implemented("a BLEND option", other)),
            };
        }
        Ok(blend.blend_enable(true))
    }
}
