//! Links a draw's shaders into a chain, in which each stage makes only what later ones read.

use std::collections::BTreeSet;
use std::sync::Arc;

use cranepipe_abi::MAX_CLIP_DISTANCES;
use cranepipe_ir::{
    BuiltIn, BuiltInOutput, Domain, Locations, Records, ShaderOp, Slot, Spacing, Stage,
};
use cranepipe_shader::Shader;

use crate::interface::Interface;
use crate::projection::{ProjectionKey, Supply};
use crate::{Capture, EmissionLayout, FragmentTraits, GroupLayout, Varying};

/// A draw's shaders, at most one for each stage. Each was translated knowing nothing of the others.
#[derive(Clone, Default)]
pub struct Shaders(pub Vec<Arc<Shader>>);

impl Shaders {
    pub fn get(&self, stage: Stage) -> Option<&Arc<Shader>> {
        self.0.iter().find(|shader| shader.ir.stage == stage)
    }

    /// The shader whose vertices reach the rasteriser.
    pub fn last(&self) -> Option<&Arc<Shader>> {
        let stages = [Stage::Mesh, Stage::Geometry, Stage::TessellationEvaluation, Stage::Vertex];
        stages.into_iter().find_map(|stage| self.get(stage))
    }

    /// Why they cannot form a chain, if they cannot.
    pub fn check(&self) -> Result<(), &'static str> {
        let has = |stage| self.get(stage).is_some();
        let takes_vertices =
            [Stage::Vertex, Stage::TessellationControl, Stage::Geometry].map(has).contains(&true);
        if has(Stage::Compute) {
            Err("has a compute shader")
        } else if !has(Stage::Vertex) && !has(Stage::Mesh) {
            Err("has no vertex shader")
        } else if takes_vertices && (has(Stage::Task) || has(Stage::Mesh)) {
            Err("has a task or mesh shader beside shaders that take vertices")
        } else if has(Stage::TessellationControl) != has(Stage::TessellationEvaluation) {
            Err("has only one of the two tessellation shaders")
        } else {
            Ok(())
        }
    }
}

pub struct Tessellation {
    /// Of the vertex shader's records.
    pub inputs: Locations,
    pub patch: GroupLayout,
    pub domain: Domain,
    pub spacing: Spacing,
    pub is_clockwise: bool,
    pub makes_points: bool,
}

pub struct Geometry {
    /// Of the records that it is given.
    pub inputs: Locations,
    pub input_corners: u32,
    pub emission: EmissionLayout,
    pub output_corners: usize,
}

pub struct Meshes {
    /// What each task workgroup writes, apart from its payload.
    pub launch: GroupLayout,
    /// With padding.
    pub payload_bytes: u32,
    pub mesh: GroupLayout,
    pub output_corners: usize,
    /// Whether the rasteriser needs any output of the primitives, beyond their corners.
    pub has_primitive_outputs: bool,
}

pub struct Linkage {
    pub shaders: Shaders,
    /// The locations of the attributes that the vertex shader reads, in order.
    pub attributes: Vec<u8>,
    pub reads_instance_index: bool,
    pub tessellation: Option<Tessellation>,
    pub geometry: Option<Geometry>,
    pub meshes: Option<Meshes>,
    /// Of the last stage's vertices, where they pass through records.
    pub last_layout: Locations,
    pub captures: Vec<Capture>,
    pub(crate) projection: ProjectionKey,
    pub traits: FragmentTraits,
}

impl Linkage {
    /// The shaders have passed [`Shaders::check`].
    pub fn new(shaders: Shaders) -> Self {
        let interface =
            |stage| shaders.get(stage).map(|shader| Interface::of(shader)).unwrap_or_default();
        let vertex = interface(Stage::Vertex);
        let fragment = interface(Stage::Fragment);
        let last_shader = shaders.last().expect("a chain has a vertex or a mesh shader");
        let last_stage = last_shader.ir.stage;
        let later = (last_stage != Stage::Vertex).then(|| interface(last_stage));
        let last = later.as_ref().unwrap_or(&vertex);

        let varyings = Varying::all_read_by(&fragment);
        let mut vertex_slots = last.writes(Records::OutputVertices);
        if matches!(last_stage, Stage::TessellationEvaluation | Stage::Geometry) {
            vertex_slots.insert(BuiltInOutput::PrimitiveId.slot(0));
        }
        let wanted = |slots: BTreeSet<Slot>| -> Vec<Slot> {
            slots.into_iter().filter(|&slot| is_rasterised(slot, &varyings, &fragment)).collect()
        };
        let vertex_slots = wanted(vertex_slots);
        let primitive_slots = wanted(last.writes(Records::OutputPrimitives));

        let feedback = &last_shader.ir.feedback;
        let captured = feedback.iter().flat_map(|buffer| &buffer.words).map(|&(_, slot)| slot);
        let last_layout = vertex_slots.iter().copied().chain(captured).collect::<Locations>()
            | last.needs(Records::OutputVertices);
        let captures = feedback.iter().enumerate();
        let captures =
            captures.filter_map(|(buffer, declared)| Capture::new(buffer, declared, last_layout));
        let meshes = Meshes::new(&shaders, last, last_layout, &primitive_slots);
        let primitive_layout =
            meshes.as_ref().map(|meshes| meshes.mesh.primitive).unwrap_or_default();
        Self {
            attributes: vertex.attributes(),
            reads_instance_index: vertex.0.contains(&ShaderOp::BuiltIn(BuiltIn::InstanceIndex, 0)),
            tessellation: Tessellation::new(&shaders),
            geometry: shaders
                .get(Stage::Geometry)
                .map(|shader| Geometry::new(shader, last, last_layout)),
            meshes,
            last_layout,
            captures: captures.collect(),
            projection: ProjectionKey {
                vertex: Supply { layout: last_layout, slots: vertex_slots },
                primitive: Supply { layout: primitive_layout, slots: primitive_slots },
                varyings: varyings.into(),
            },
            traits: shaders
                .get(Stage::Fragment)
                .map(|shader| FragmentTraits::of(shader, &fragment))
                .unwrap_or_default(),
            shaders,
        }
    }

    /// Only those that the fragment shader reads, in the order that a vertex holds them.
    pub fn varyings(&self) -> &Arc<[Varying]> {
        &self.projection.varyings
    }

    /// Whether the last stage gives the rasteriser this built-in.
    pub fn supplies(&self, output: BuiltInOutput) -> bool {
        let ProjectionKey { vertex, primitive, .. } = &self.projection;
        vertex.slots.iter().chain(&primitive.slots).any(|&slot| slot == output.slot(0))
    }
}

/// Whether the rasteriser or the fragment shader has a use for an output.
fn is_rasterised(slot: Slot, varyings: &[Varying], fragment: &Interface) -> bool {
    let is_in = |output: BuiltInOutput, components: usize| {
        (output.slot(0)..=output.slot(components as u8 - 1)).contains(&slot)
    };
    let reads_id = || fragment.0.contains(&ShaderOp::BuiltIn(BuiltIn::PrimitiveId, 0));
    is_in(BuiltInOutput::Position, 4)
        || is_in(BuiltInOutput::PointSize, 1)
        || is_in(BuiltInOutput::Layer, 1)
        || is_in(BuiltInOutput::ViewportIndex, 1)
        || is_in(BuiltInOutput::ClipDistance, MAX_CLIP_DISTANCES)
        || is_in(BuiltInOutput::CullDistance, MAX_CLIP_DISTANCES)
        || (is_in(BuiltInOutput::PrimitiveId, 1) && reads_id())
        || varyings.iter().any(|varying| varying.slot() == slot)
}

fn locations_of(outputs: &[BuiltInOutput]) -> Locations {
    outputs.iter().map(|output| output.slot(0)).collect()
}

impl Tessellation {
    /// Either shader may declare any of the modes.
    fn new(shaders: &Shaders) -> Option<Self> {
        let control = shaders.get(Stage::TessellationControl)?;
        let evaluation = shaders.get(Stage::TessellationEvaluation)?;
        let modes = [control.ir.modes, evaluation.ir.modes];
        let [control, evaluation] = [control, evaluation].map(|shader| Interface::of(shader));
        let levels = locations_of(&[BuiltInOutput::TessLevelOuter, BuiltInOutput::TessLevelInner]);
        Some(Self {
            inputs: control.needs(Records::InputVertices),
            patch: GroupLayout {
                own: levels
                    | control.needs(Records::OutputGroup)
                    | evaluation.needs(Records::InputPatch),
                vertex: control.needs(Records::OutputVertices)
                    | evaluation.needs(Records::InputVertices),
                vertices: modes
                    .iter()
                    .map(|modes| modes.output_vertices)
                    .find(|&count| count > 0)
                    .unwrap_or(1),
                ..GroupLayout::default()
            },
            domain: modes.iter().find_map(|modes| modes.domain).unwrap_or(Domain::Triangles),
            spacing: modes.iter().find_map(|modes| modes.spacing).unwrap_or(Spacing::Equal),
            is_clockwise: modes.iter().any(|modes| modes.is_clockwise),
            makes_points: modes.iter().any(|modes| modes.makes_points),
        })
    }
}

impl Geometry {
    fn new(shader: &Shader, interface: &Interface, vertex: Locations) -> Self {
        let modes = shader.ir.modes;
        Self {
            inputs: interface.needs(Records::InputVertices),
            input_corners: modes.input_vertices,
            emission: EmissionLayout {
                vertex,
                invocations: modes.invocations.max(1),
                most_vertices: modes.output_vertices,
            },
            output_corners: modes.output_corners as usize,
        }
    }
}

impl Meshes {
    fn new(
        shaders: &Shaders,
        interface: &Interface,
        vertex: Locations,
        primitive_slots: &[Slot],
    ) -> Option<Self> {
        let modes = shaders.get(Stage::Mesh)?.ir.modes;
        let payload_bytes = shaders.0.iter().map(|shader| shader.ir.payload_bytes).max()?;
        let primitive = primitive_slots.iter().copied().collect::<Locations>()
            | interface.needs(Records::OutputPrimitives)
            | locations_of(&[BuiltInOutput::PrimitiveIndices]);
        Some(Self {
            launch: GroupLayout {
                own: locations_of(&[BuiltInOutput::MeshWorkgroups]),
                ..GroupLayout::default()
            },
            payload_bytes: payload_bytes.next_multiple_of(cranepipe_ir::LOCATION_BYTES),
            mesh: GroupLayout {
                own: locations_of(&[BuiltInOutput::MeshSize]),
                vertex,
                vertices: modes.output_vertices,
                primitive,
                primitives: modes.output_primitives,
            },
            output_corners: modes.output_corners as usize,
            has_primitive_outputs: !primitive_slots.is_empty(),
        })
    }
}
