//! A draw's shaders, and the keys to their code under a given state.

use std::sync::{Arc, OnceLock};

use std::time::Duration;

use ash::vk;
use cranepipe_codegen::Request;
use cranepipe_format::{Format, Numeric};
use cranepipe_graphics::{
    AdvancedBlend, Chain, ColorKey, Combine, DepthKey, DepthStencilKey, Equation, FragmentKey,
    FragmentStage, Linkage, Rate, Shaders, StencilKey, TileInput, VertexKey, depth_stencil_test,
};
use cranepipe_host::stats::Activity;
use cranepipe_ir::{BuiltInOutput, Domain, Interpolation, Stage};
use cranepipe_raster::{Variation, VertexOutputs};

use crate::framebuffer::{ATTACHMENTS, DEPTH, Formats, STENCIL, supported_samples};
use crate::raster_state::topology_of;
use crate::{DrawError, GraphicsState, VertexAttribute, VertexBinding};

/// The shaders of a draw. They are linked, and their code is compiled, when first needed.
pub struct GraphicsProgram {
    shaders: Shaders,
    push_constant_bytes: u32,
    linked: OnceLock<Linked>,
}

pub(crate) struct Linked {
    pub linkage: Arc<Linkage>,
    pub outputs: Arc<VertexOutputs>,
}

/// How the work that follows rasterisation is divided.
pub(crate) struct FragmentKeys {
    pub samples: u32,
    /// The tests that run as soon as a primitive is rasterised.
    pub early_tests: Option<DepthStencilKey>,
    /// `None` if the shader would have no effect.
    pub fragment: Option<FragmentKey>,
}

impl GraphicsProgram {
    /// Fails with what is wrong with the set of shaders.
    pub fn new(shaders: Shaders) -> Result<Self, &'static str> {
        shaders.check()?;
        let push_constant_bytes =
            shaders.0.iter().map(|shader| shader.ir.push_constant_bytes).max().unwrap_or(0);
        Ok(Self { shaders, push_constant_bytes, linked: OnceLock::new() })
    }

    /// Its shaders read no push constant past this offset.
    pub fn push_constant_bytes(&self) -> u32 {
        self.push_constant_bytes
    }

    pub fn writes_memory(&self) -> bool {
        self.shaders.0.iter().any(|shader| shader.writes_memory)
    }

    /// Adds to a shader's time in the profile. The stages before the rasteriser are timed as one.
    pub(crate) fn charge(&self, activity: Activity, time: Duration) {
        let shader = match activity {
            Activity::VertexWork => self.shaders.last(),
            Activity::Shading => self.shaders.get(Stage::Fragment),
            _ => None,
        };
        if let Some(account) = shader.and_then(|shader| shader.account) {
            account.charge(time);
        }
    }

    pub(crate) fn linked(&self) -> &Linked {
        self.linked.get_or_init(|| Linked::new(self.shaders.clone()))
    }

    /// Compiles ahead of time what a draw with this state would need. The formats are those of
    /// `VkPipelineRenderingCreateInfo`.
    pub fn precompile(
        &self,
        state: &GraphicsState,
        colors: &[vk::Format],
        depth: vk::Format,
        stencil: vk::Format,
        request: &Request<'_>,
    ) -> Result<(), DrawError> {
        let linked = self.linked();
        let linkage = &linked.linkage;
        // A shader that declares captured outputs is nearly always drawn with transform feedback.
        Chain::new(
            linkage,
            linked.vertex_key(state, false),
            !linkage.captures.is_empty(),
            request,
        )?;
        if state.rasterizer_discard {
            return Ok(());
        }
        let formats = std::array::from_fn(|index| match index {
            DEPTH => Some(Format::of(depth)?.aspect_format(vk::ImageAspectFlags::DEPTH)),
            STENCIL => Some(Format::of(stencil)?.aspect_format(vk::ImageAspectFlags::STENCIL)),
            _ => Format::of(*colors.get(index)?),
        });
        let formats =
            formats.map(|format| format.filter(|it| it.is_plain() && it.has_writable_size()));
        let formats = Formats { formats, samples: Some(supported_samples(state.samples)) };
        let keys = linked.fragment_keys(state, &formats, false);
        if let Some(tests) = &keys.early_tests {
            depth_stencil_test(tests, request)?;
        }
        if let Some(stage) = keys.fragment.and_then(|key| FragmentStage::get(linkage, &key)) {
            stage.general(request)?;
        }
        Ok(())
    }
}

impl Linked {
    fn new(shaders: Shaders) -> Self {
        let linkage = Linkage::new(shaders);
        let varyings = linkage.varyings().iter().map(|varying| match varying.interpolation() {
            Interpolation::Flat => Variation::Flat,
            Interpolation::Perspective => Variation::Perspective,
            Interpolation::Linear => Variation::Linear,
        });
        let outputs = VertexOutputs {
            varyings: varyings.collect(),
            has_point_size: linkage.supplies(BuiltInOutput::PointSize),
            has_layer: linkage.supplies(BuiltInOutput::Layer),
            has_viewport: linkage.supplies(BuiltInOutput::ViewportIndex),
            has_primitive_id: linkage.supplies(BuiltInOutput::PrimitiveId),
        };
        Self { linkage: Arc::new(linkage), outputs: Arc::new(outputs) }
    }

    /// The corners of the primitives that reach the rasteriser.
    fn drawn_corners(&self, state: &GraphicsState) -> usize {
        match &*self.linkage {
            Linkage { meshes: Some(meshes), .. } => meshes.output_corners,
            Linkage { geometry: Some(geometry), .. } => geometry.output_corners,
            Linkage { tessellation: Some(tessellation), .. } => match tessellation.domain {
                _ if tessellation.makes_points => 1,
                Domain::Isolines => 2,
                Domain::Triangles | Domain::Quads => 3,
            },
            _ => topology_of(state).corners(),
        }
    }

    /// For each location that the vertex shader reads.
    pub(crate) fn attributes<'a>(
        &'a self,
        state: &'a GraphicsState,
    ) -> impl Iterator<Item = Option<(&'static Format, VertexAttribute, VertexBinding)>> + 'a {
        self.linkage.attributes.iter().map(|&location| {
            let attribute = *state.vertex_attributes.get(usize::from(location))?;
            let format = Format::of(attribute.format).filter(|format| format.is_plain())?;
            Some((format, attribute, *state.vertex_bindings.get(attribute.binding as usize)?))
        })
    }

    pub(crate) fn vertex_key(&self, state: &GraphicsState, mixes_instances: bool) -> VertexKey {
        let rate = |binding: VertexBinding| match binding.instance_divisor {
            None => Rate::Vertex,
            Some(1) => Rate::Instance,
            Some(_) => Rate::DividedInstance,
        };
        let attributes =
            self.attributes(state).map(|it| it.map(|(format, _, binding)| (format, rate(binding))));
        let attributes: Vec<_> = attributes.collect();
        let sees_instances = self.linkage.reads_instance_index
            || attributes.iter().flatten().any(|&(_, rate)| rate != Rate::Vertex);
        VertexKey { attributes, mixes_instances: mixes_instances && sees_instances }
    }

    pub(crate) fn fragment_keys(
        &self,
        state: &GraphicsState,
        formats: &Formats,
        is_counted: bool,
    ) -> FragmentKeys {
        let traits = &self.linkage.traits;
        let samples = formats.samples.unwrap_or(supported_samples(state.samples));
        let tests = depth_stencil_key(state, formats, samples);
        let is_multisampled = samples > 1;
        let drops_samples = traits.drops_samples || state.alpha_to_coverage;
        let sees_failing_samples =
            traits.reads_sample_mask && is_multisampled && !traits.sees_tested_coverage;
        let tile_inputs =
            if traits.reads_attachments { tile_inputs(state, formats) } else { Vec::new() };
        let reads_tested_values = tile_inputs.iter().any(|input| input.attachment >= DEPTH);
        let precedes_tests = !traits.forces_early_tests
            && (traits.writes_depth_or_stencil || traits.writes_memory || reads_tested_values);
        let needs_all_samples = (precedes_tests || sees_failing_samples) && !tests.does_nothing();
        let has_effects = tests.writes_depth() || tests.writes_stencil() || is_counted;
        let is_late = self.linkage.shaders.get(Stage::Fragment).is_some()
            && (needs_all_samples || (drops_samples && has_effects && !traits.forces_early_tests));

        // A depth that fails now would fail later too, so long as writes move it only one way.
        let sees_coverage = traits.reads_centroid || traits.observes_helpers;
        let may_screen = !needs_all_samples && !sees_coverage && !tests.writes_stencil();
        let screening = tests.depth.filter(|depth| {
            may_screen
                && ![vk::CompareOp::NOT_EQUAL, vk::CompareOp::ALWAYS].contains(&depth.compare)
        });
        let screening =
            screening.map(|depth| DepthKey { writes: false, tests_bounds: false, ..depth });
        let early_tests = if is_late {
            DepthStencilKey { samples, depth: screening, stencil: None }
        } else {
            tests
        };

        let is_written = |color: &ColorKey| traits.colors_written >> color.location & 1 != 0;
        let colors =
            std::array::from_fn(|index| color_key(state, formats, index).filter(is_written));
        let is_needed = is_late || traits.writes_memory || colors.iter().any(Option::is_some);
        let corners = self.drawn_corners(state);
        let draws_lines =
            corners == 2 || (corners == 3 && state.polygon_mode == vk::PolygonMode::LINE);
        let fragment = is_needed.then(|| FragmentKey {
            samples,
            shades_each_sample: is_multisampled
                && (traits.shades_each_sample || state.min_sample_shading * samples as f32 > 1.0),
            alpha_to_coverage: state.alpha_to_coverage,
            alpha_to_one: state.alpha_to_one,
            draws_smooth_lines: draws_lines
                && state.line_mode == vk::LineRasterizationModeKHR::RECTANGULAR_SMOOTH,
            late_tests: Some(tests).filter(|tests| is_late && !tests.does_nothing()),
            tests_first: is_late && traits.forces_early_tests,
            counts_samples: is_late && is_counted,
            colors,
            tile_inputs,
        });
        FragmentKeys {
            samples,
            early_tests: Some(early_tests).filter(|tests| !tests.does_nothing()),
            fragment,
        }
    }
}

/// Names the program as its generated functions are named.
impl std::fmt::Display for GraphicsProgram {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> =
            self.shaders.0.iter().map(|shader| shader.identity.to_string()).collect();
        formatter.write_str(&names.join(" with "))
    }
}

fn depth_stencil_key(state: &GraphicsState, formats: &Formats, samples: u32) -> DepthStencilKey {
    let depth = formats.formats[DEPTH].map(|format| DepthKey {
        format,
        compare: if state.depth_test { state.depth_compare } else { vk::CompareOp::ALWAYS },
        writes: state.depth_test && state.depth_write,
        tests_bounds: state.depth_bounds_test,
    });
    let depth = depth.filter(|depth| {
        depth.compare != vk::CompareOp::ALWAYS || depth.writes || depth.tests_bounds
    });
    let face = |face: vk::StencilOpState| {
        let op = |op| if face.write_mask as u8 == 0 { vk::StencilOp::KEEP } else { op };
        StencilKey {
            compare: face.compare_op,
            fail: op(face.fail_op),
            depth_fail: op(face.depth_fail_op),
            pass: op(face.pass_op),
        }
    };
    let has_stencil = state.stencil_test && formats.formats[STENCIL].is_some();
    DepthStencilKey { samples, depth, stencil: has_stencil.then(|| state.stencil.map(face)) }
}

fn tile_inputs(state: &GraphicsState, formats: &Formats) -> Vec<TileInput> {
    let is_ordered = |&attachment: &usize| match attachment {
        DEPTH => state.orders_depth_reads,
        STENCIL => state.orders_stencil_reads,
        _ => state.orders_color_reads,
    };
    let input = |attachment: usize| {
        let format = formats.formats[attachment]?;
        Some(TileInput { attachment, format, first_plane: formats.first_plane(attachment) })
    };
    (0..ATTACHMENTS).filter(is_ordered).filter_map(input).collect()
}

fn color_key(state: &GraphicsState, formats: &Formats, index: usize) -> Option<ColorKey> {
    let format = formats.formats[index]?;
    let location = state.color_locations.0[index]?;
    let blend = &state.blend[index];
    let present: u8 =
        (0..4).map(|channel| u8::from(format.channels[channel].is_some()) << channel).sum();
    let written = blend.color_write_mask.as_raw() as u8 & present;
    if written == 0 || state.color_write_enable >> index & 1 == 0 {
        return None;
    }
    let has_logic =
        format.is_integer() || matches!(format.numeric, Numeric::Unorm | Numeric::Snorm);
    let color = Equation {
        source: blend.src_color_blend_factor,
        destination: blend.dst_color_blend_factor,
        op: blend.color_blend_op,
    };
    let alpha = Equation {
        source: blend.src_alpha_blend_factor,
        destination: blend.dst_alpha_blend_factor,
        op: blend.alpha_blend_op,
    };
    let replace = Equation {
        source: vk::BlendFactor::ONE,
        destination: vk::BlendFactor::ZERO,
        op: vk::BlendOp::ADD,
    };
    let blends =
        blend.blend_enable != vk::FALSE && !format.is_integer() && [color, alpha] != [replace; 2];
    let combine = match state.logic_op_enable {
        true if has_logic && state.logic_op != vk::LogicOp::COPY => Combine::Logic(state.logic_op),
        false if blends && AdvancedBlend::applies_to(color.op) => {
            Combine::Advanced(color.op, state.advanced_blend[index])
        }
        false if blends => Combine::Blend { color, alpha },
        _ => Combine::Replace,
    };
    Some(ColorKey {
        format,
        first_plane: formats.first_plane(index),
        location,
        write_mask: written | (0xf & !present),
        combine,
    })
}
