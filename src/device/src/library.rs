//! The description of a graphics pipeline, which pipeline libraries may supply in parts.
//!
//! A library is only a description. Linking merges them into the one that a whole pipeline would have
//! had, so a linked pipeline gets the same code.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use cranepipe_draw::GraphicsState;

use crate::{AttachmentFormats, DynamicStates, PipelineLayout, StageDescription};

#[derive(Clone, Default)]
pub struct GraphicsDescription {
    pub parts: Parts,
    pub layout: Arc<PipelineLayout>,
    pub stages: Vec<StageDescription>,
    pub state: GraphicsState,
    pub dynamic: DynamicStates,
    pub formats: AttachmentFormats,
}

impl GraphicsDescription {
    /// Takes from `other` the parts that it has.
    pub fn include(&mut self, other: &Self) {
        let parts = other.parts;
        self.parts |= parts;
        self.layout = PipelineLayout::union(&self.layout, &other.layout);
        self.stages.extend(other.stages.iter().cloned());
        self.dynamic.include(&other.dynamic, parts);
        DynamicStates::all_in(parts).apply(&mut self.state, &other.state);

        // The rest can never be dynamic.
        let state = &mut self.state;
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            state.hides_view_from_vertices = other.state.hides_view_from_vertices;
        }
        if parts.contains(Parts::FRAGMENT_SHADER) {
            state.hides_view_from_fragments = other.state.hides_view_from_fragments;
            state.orders_depth_reads = other.state.orders_depth_reads;
            state.orders_stencil_reads = other.state.orders_stencil_reads;
        }
        if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
            state.orders_color_reads = other.state.orders_color_reads;
            state.color_locations = other.state.color_locations;
            self.formats = other.formats.clone();
        }
        // Either of the fragment parts may ask for it.
        state.min_sample_shading = state.min_sample_shading.max(other.state.min_sample_shading);
    }

    /// False once it is known that the two fragment parts will not be used.
    pub fn may_rasterize(&self) -> bool {
        !self.state.rasterizer_discard
            || self.dynamic.has(vk::DynamicState::RASTERIZER_DISCARD_ENABLE)
    }

    pub fn drop_unused_fragment_parts(&mut self) {
        if !self.may_rasterize() {
            self.stages.retain(|stage| stage.stage != vk::ShaderStageFlags::FRAGMENT);
            self.formats = AttachmentFormats::default();
        }
    }
}
