//! Shader objects. Debian 12's validation layer is older than they are, so it is off.

use std::sync::Arc;

use ash::ext::{debug_utils, shader_object};

use super::*;

const SIZE: u32 = 4;

const VERTEX_TEXT: &str = "#version 450
    layout(constant_id = 0) const uint START = 1;
    layout(location = 0) out uint word;
    void main() {
        gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
        word = START;
    }";
const CONTROL_TEXT: &str = "#version 450
    layout(vertices = 3) out;
    layout(location = 0) in uint words[]; layout(location = 0) out uint next[];
    void main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
        next[gl_InvocationID] = words[gl_InvocationID] + 10;
        gl_TessLevelOuter = float[](1, 1, 1, 1);
        gl_TessLevelInner = float[](1, 1);
    }";
const EVALUATION_TEXT: &str = "#version 450
    layout(triangles) in;
    layout(location = 0) in uint words[]; layout(location = 0) out uint next;
    void main() {
        gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;
        next = words[0] + 100;
    }";
const GEOMETRY_TEXT: &str = "#version 450
    layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;
    layout(location = 0) in uint words[]; layout(location = 0) out uint next;
    void main() {
        for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position; next = words[i] + 1000; EmitVertex(); }
    }";
const TASK_TEXT: &str = "#version 460
    #extension GL_EXT_mesh_shader : require
    taskPayloadSharedEXT uint payload;
    void main() { payload = 70; EmitMeshTasksEXT(1, 1, 1); }";
const MESH_TEXT: &str = "#version 460
    #extension GL_EXT_mesh_shader : require
    layout(triangles, max_vertices = 3, max_primitives = 1) out;
    taskPayloadSharedEXT uint payload;
    layout(location = 0) out uint words[];
    void main() {
        SetMeshOutputsEXT(3, 1);
        for (int i = 0; i < 3; i++) {
            gl_MeshVerticesEXT[i].gl_Position = vec4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1);
            words[i] = payload + 7;
        }
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
    }";
const FRAGMENT_TEXT: &str = "#version 450
    layout(location = 0) flat in uint word; layout(location = 0) out uint result;
    void main() { result = word; }";

/// A device with the extension's commands, and an image of words to draw to.
struct Objects {
    api: shader_object::Device,
    image: Image,
    view: ImageView,
    gpu: TestGpu,
}

struct Object {
    raw: vk::ShaderEXT,
    stage: vk::ShaderStageFlags,
    api: shader_object::Device,
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: each test keeps its device for longer, and recordings keep their shaders.
        unsafe { self.api.destroy_shader(self.raw, None) };
    }
}

impl Objects {
    fn new() -> Self {
        let instance_extensions = vec![debug_utils::NAME.into()];
        let gpu =
            gpu_with(Options { robustness: false, instance_extensions, ..Options::default() });
        let image = gpu.image(&ImageDescription::new(vk::Format::R32_UINT, SIZE, SIZE)).unwrap();
        let api = shader_object::Device::new(gpu.instance(), gpu.raw());
        Self { api, view: image.view().unwrap(), image, gpu }
    }

    /// The call's result, and a shader for each handle that is not null.
    fn create_all(
        &self,
        infos: &[vk::ShaderCreateInfoEXT],
    ) -> (vk::Result, Vec<Option<Arc<Object>>>) {
        let mut handles = vec![<vk::ShaderEXT as vk::Handle>::from_raw(u64::MAX); infos.len()];
        let create = self.api.fp().create_shaders_ext;
        let count = infos.len() as u32;
        // SAFETY: there is room for each handle.
        let result = unsafe {
            create(self.api.device(), count, infos.as_ptr(), std::ptr::null(), handles.as_mut_ptr())
        };
        let objects = handles.into_iter().zip(infos).map(|(raw, info)| {
            let own = || Arc::new(Object { raw, stage: info.stage, api: self.api.clone() });
            (raw != vk::ShaderEXT::null()).then(own)
        });
        (result, objects.collect())
    }

    /// `constant` specialises constant 0.
    fn create_with(
        &self,
        shader: &Shader,
        sets: &[vk::DescriptorSetLayout],
        constant: u32,
    ) -> Arc<Object> {
        let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
        let data = constant.to_le_bytes();
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let info = describe(
            shader.stage,
            vk::ShaderCodeTypeEXT::SPIRV,
            bytemuck::cast_slice(&shader.spirv),
        );
        self.create_all(&[info.set_layouts(sets).specialization_info(&constants)])
            .1
            .remove(0)
            .unwrap()
    }

    fn create(&self, stage: vk::ShaderStageFlags, text: &str) -> Arc<Object> {
        self.create_with(&glsl(stage, text), &[], 1)
    }

    fn binary(&self, object: &Object) -> Vec<u8> {
        // SAFETY: the shader is alive.
        unsafe { self.api.get_shader_binary_data(object.raw) }.unwrap()
    }

    fn bind(&self, commands: &mut Commands, objects: &[&Arc<Object>]) {
        for &object in objects {
            commands.keep(object);
            // SAFETY: the command buffer is recording, and keeps the shader.
            unsafe { self.api.cmd_bind_shaders(commands.raw().1, &[object.stage], &[object.raw]) };
        }
    }

    fn unbind(&self, commands: &mut Commands, stages: &[vk::ShaderStageFlags]) {
        let bind = self.api.fp().cmd_bind_shaders_ext;
        // SAFETY: the command buffer is recording, and the shaders' pointer may be null.
        unsafe { bind(commands.raw().1, stages.len() as u32, stages.as_ptr(), std::ptr::null()) };
    }

    /// Draws to the pixels of one column.
    fn in_column(
        &self,
        commands: &mut Commands,
        x: i32,
        topology: vk::PrimitiveTopology,
        draw: impl FnOnce(&mut Commands),
    ) {
        let area = vk::Extent2D { width: SIZE, height: SIZE };
        let column = vk::Rect2D { offset: vk::Offset2D { x, y: 0 }, extent: area.width(1) };
        let viewport =
            vk::Viewport::default().width(SIZE as f32).height(SIZE as f32).max_depth(1.0);
        let colors = [vk::RenderingAttachmentInfo::default()
            .image_view(self.view.raw())
            .image_layout(vk::ImageLayout::GENERAL)];
        let rendering = vk::RenderingInfo::default()
            .render_area(area.into())
            .layer_count(1)
            .color_attachments(&colors);
        let handle = commands.raw().1;
        // SAFETY: the command buffer is recording, and the view outlives it.
        unsafe {
            self.gpu.raw().cmd_begin_rendering(handle, &rendering);
            self.api.cmd_set_viewport_with_count(handle, &[viewport]);
            self.api.cmd_set_scissor_with_count(handle, &[column]);
            self.api.cmd_set_primitive_topology(handle, topology);
            self.api.cmd_set_patch_control_points(handle, 3);
            draw(commands);
            self.gpu.raw().cmd_end_rendering(handle);
        }
        commands.barrier();
    }

    fn draw_triangle(&self, commands: &mut Commands, x: i32) {
        self.in_column(commands, x, vk::PrimitiveTopology::TRIANGLE_LIST, |commands| {
            commands.draw(0..3, 0..1)
        });
    }

    fn first_row(&self) -> Vec<u32> {
        self.image.read::<u32>().unwrap()[..SIZE as usize].to_vec()
    }
}

fn describe(
    stage: vk::ShaderStageFlags,
    kind: vk::ShaderCodeTypeEXT,
    code: &[u8],
) -> vk::ShaderCreateInfoEXT<'_> {
    const PUSHED: &[vk::PushConstantRange] = &[vk::PushConstantRange {
        stage_flags: vk::ShaderStageFlags::ALL,
        offset: 0,
        size: MAX_PUSH_CONSTANT_BYTES,
    }];
    vk::ShaderCreateInfoEXT::default()
        .stage(stage)
        .code_type(kind)
        .code(code)
        .name(c"main")
        .push_constant_ranges(PUSHED)
}

#[test]
fn stages_come_and_go_between_draws() {
    let objects = Objects::new();
    let vertex = objects.create(VERTEX, VERTEX_TEXT);
    let control = objects.create(TESSELLATION_CONTROL, CONTROL_TEXT);
    let evaluation = objects.create(TESSELLATION_EVALUATION, EVALUATION_TEXT);
    let geometry = objects.create(GEOMETRY, GEOMETRY_TEXT);
    let task = objects.create(TASK, TASK_TEXT);
    let mesh = objects.create(MESH, MESH_TEXT);
    let fragment = objects.create(FRAGMENT, FRAGMENT_TEXT);
    let patches = vk::PrimitiveTopology::PATCH_LIST;
    let record = |commands: &mut Commands| {
        objects.bind(commands, &[&fragment, &vertex]);
        objects.draw_triangle(commands, 0);
        objects.bind(commands, &[&geometry, &evaluation, &control]);
        objects.in_column(commands, 1, patches, |commands| commands.draw(0..3, 0..1));
        objects.unbind(commands, &[TESSELLATION_CONTROL, TESSELLATION_EVALUATION]);
        objects.draw_triangle(commands, 2);
        objects.unbind(commands, &[VERTEX]);
        objects.bind(commands, &[&task, &mesh]);
        objects.in_column(commands, 3, patches, |commands| commands.draw_mesh_tasks([1, 1, 1]));
    };
    objects.gpu.run(record).unwrap();
    assert_eq!(objects.first_row(), [1, 1111, 1001, 77]);
}

#[test]
fn a_pipeline_and_shaders_each_unbind_the_other() {
    let objects = Objects::new();
    let gpu = &objects.gpu;
    let pass = gpu.pass(&[Attachment::load(&objects.view)], None).unwrap();
    let shaders = [glsl(VERTEX, VERTEX_TEXT).with_constant(0, 5u32), glsl(FRAGMENT, FRAGMENT_TEXT)];
    let mut state = GraphicsState::new(&pass);
    state.scissors[0].offset.x = 1;
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state).unwrap();
    let vertex = objects.create(VERTEX, VERTEX_TEXT);
    let geometry = objects.create(GEOMETRY, GEOMETRY_TEXT);
    let fragment = objects.create(FRAGMENT, FRAGMENT_TEXT);
    let record = |commands: &mut Commands| {
        objects.bind(commands, &[&vertex, &geometry, &fragment]);
        objects.draw_triangle(commands, 0);
        commands.bind(&pipeline, &[]);
        commands.render(&pass, |commands| commands.draw(0..3, 0..1));
        objects.bind(commands, &[&vertex, &fragment]);
        objects.draw_triangle(commands, 2);
    };
    gpu.run(record).unwrap();
    assert_eq!(objects.first_row(), [1001, 5, 1, 5]);
}

#[test]
fn a_new_shader_never_gets_the_link_of_a_destroyed_one() {
    let objects = Objects::new();
    let fragment = objects.create(FRAGMENT, FRAGMENT_TEXT);
    for start in 2..6 {
        let vertex = objects.create_with(&glsl(VERTEX, VERTEX_TEXT), &[], start);
        let record = |commands: &mut Commands| {
            objects.bind(commands, &[&vertex, &fragment]);
            objects.draw_triangle(commands, 0);
        };
        objects.gpu.run(record).unwrap();
        assert_eq!(objects.first_row()[0], start);
    }
}

#[test]
fn binaries_keep_their_constants_and_bad_ones_spoil_no_others() {
    let objects = Objects::new();
    let vertex = objects.binary(&objects.create_with(&glsl(VERTEX, VERTEX_TEXT), &[], 42));
    let fragment = objects.binary(&objects.create(FRAGMENT, FRAGMENT_TEXT));
    let mut damaged = vertex.clone();
    damaged[vertex.len() / 2] ^= 1;
    let spirv = glsl(VERTEX, VERTEX_TEXT).spirv;
    let codes = [
        (VERTEX, &vertex[..]),
        (VERTEX, &damaged),
        (VERTEX, &vertex[..vertex.len() - 1]),
        (VERTEX, &fragment),
        (VERTEX, bytemuck::cast_slice(&spirv)),
        (FRAGMENT, &fragment),
    ];
    let infos = codes.map(|(stage, code)| describe(stage, vk::ShaderCodeTypeEXT::BINARY, code));
    let (result, created) = objects.create_all(&infos);
    assert_eq!(result, vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT);
    let [Some(first), None, None, None, None, Some(last)] = &created[..] else {
        panic!("the wrong shaders were created")
    };
    assert_eq!(objects.binary(first), vertex);
    let record = |commands: &mut Commands| {
        objects.bind(commands, &[first, last]);
        objects.draw_triangle(commands, 0);
    };
    objects.gpu.run(record).unwrap();
    assert_eq!(objects.first_row()[0], 42);
}

#[test]
fn a_compute_binary_holds_machine_code_and_runs_in_another_process() {
    const VALUE: u32 = 0x1eed_c0de;
    let path = build_folder().unwrap().join(format!("shader-{}", std::process::id()));
    let settings = Settings::default().variable("SAVED", path.display());

    let outcomes = in_children(&[settings.clone(), settings], || {
        let path = std::env::var_os("SAVED").unwrap();
        let objects = Objects::new();
        let total = objects.gpu.buffer(4).unwrap();
        let set = objects.gpu.descriptor_set(&[Binding::storage_buffer(0, &total)]).unwrap();
        let layouts = [set.layout()];
        let text = "#version 450
            layout(constant_id = 0) const uint VALUE = 0;
            layout(binding = 0) buffer Total { uint total; };
            void main() { total = ~VALUE; }";
        let shader = match std::fs::read(&path) {
            Err(_) => objects.create_with(&glsl(COMPUTE, text), &layouts, !VALUE),
            Ok(binary) => {
                let info = describe(COMPUTE, vk::ShaderCodeTypeEXT::BINARY, &binary);
                objects.create_all(&[info.set_layouts(&layouts)]).1.remove(0).unwrap()
            }
        };
        dispatch(&objects, &shader, &set);
        assert_eq!(total.read::<u32>(), [VALUE]);
        let binary = objects.binary(&shader);
        std::fs::write(path, &binary).unwrap();
        binary
    });
    std::fs::remove_file(path).unwrap();
    // Only the compiler has worked this value out.
    assert!(code_holds(&outcomes[0].bytes, VALUE));
    assert_eq!(outcomes[0].bytes, outcomes[1].bytes);
}

fn dispatch(objects: &Objects, shader: &Arc<Object>, set: &DescriptorSet) {
    let device = objects.gpu.raw();
    let layouts = [set.layout()];
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
    // SAFETY: the handle is new, and this is its destructor.
    let layout = unsafe {
        let layout = device.create_pipeline_layout(&info, None).unwrap();
        objects.gpu.own(layout, ash::Device::destroy_pipeline_layout)
    };
    let record = |commands: &mut Commands| {
        objects.bind(commands, &[shader]);
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the layout and the set outlive the work.
        unsafe {
            device.cmd_bind_descriptor_sets(
                commands.raw().1,
                point,
                layout.raw(),
                0,
                &[set.raw()],
                &[],
            )
        };
        commands.dispatch([1, 1, 1]);
    };
    objects.gpu.run(record).unwrap();
}

#[test]
fn check_mode_calls_a_chain_by_the_names_of_its_shaders() {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_CHECK", 1), || {
        let objects = Objects::new();
        let text = "#version 450
            layout(location = 0) flat in uint word; layout(location = 0) out uint result;
            void main() { uint words[5] = uint[](word, 3, 4, 5, 6); result = words[word + 8]; }";
        let vertex = objects.create(VERTEX, VERTEX_TEXT);
        let fragment = objects.create(FRAGMENT, text);
        let utils = debug_utils::Device::new(objects.gpu.instance(), objects.gpu.raw());
        for (object, name) in [(&vertex, c"sky"), (&fragment, c"haze")] {
            let info = vk::DebugUtilsObjectNameInfoEXT::default()
                .object_handle(object.raw)
                .object_name(name);
            // SAFETY: the shader is alive.
            unsafe { utils.set_debug_utils_object_name(&info) }.unwrap();
        }
        let record = |commands: &mut Commands| {
            objects.bind(commands, &[&vertex, &fragment]);
            objects.draw_triangle(commands, 0);
        };
        objects.gpu.run(record).unwrap();
    });
    assert!(stderr.contains("word 9") && stderr.contains("\"sky + haze\""), "{stderr}");
}

#[test]
fn an_incomplete_chain_fails_its_recording_with_one_message() {
    let stderr = in_child(Settings::default(), || {
        let objects = Objects::new();
        let vertex = objects.create(VERTEX, VERTEX_TEXT);
        let control = objects.create(TESSELLATION_CONTROL, CONTROL_TEXT);
        let recording = objects.gpu.record(|commands| {
            objects.bind(commands, &[&vertex, &control]);
            objects.draw_triangle(commands, 0);
            objects.draw_triangle(commands, 1);
        });
        assert!(recording.is_err());
    });
    assert_eq!(stderr.matches("only one of the two tessellation").count(), 1, "{stderr}");
}
