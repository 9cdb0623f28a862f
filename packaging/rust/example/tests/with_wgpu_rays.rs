//! Takes a picture of a grid of triangles with wgpu's ray queries.

use std::error::Error;

use wgpu::util::DeviceExt;

const SIDE: u32 = 256;
/// Each cell has an instance of [`TRIANGLE`], which covers the pixels on one side of its diagonal.
const CELL: u32 = 16;
const TRIANGLE: [f32; 9] = [0.0, 0.0, 0.0, 15.75, 0.0, 0.0, 0.0, 15.75, 0.0];
const SHADER: &str = "
enable wgpu_ray_query;
@group(0) @binding(0) var scene: acceleration_structure;
@group(0) @binding(1) var<storage, read_write> picture: array<array<u32, 256>, 256>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) pixel: vec3u) {
    var query: ray_query;
    let origin = vec3f(vec2f(pixel.xy) + 0.5, 1.0);
    rayQueryInitialize(&query, scene, RayDesc(0u, 0xffu, 0.0, 2.0, origin, vec3f(0.0, 0.0, -1.0)));
    while rayQueryProceed(&query) {}
    let hit = rayQueryGetCommittedIntersection(&query);
    picture[pixel.y][pixel.x] = select(hit.instance_custom_data, 0u, hit.kind == RAY_QUERY_INTERSECTION_NONE);
}";

/// That of the cell's instance. Zero is for a miss.
fn number_of(column: u32, row: u32) -> u32 {
    1 + row * (SIDE / CELL) + column
}

fn build_scene(device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder) -> wgpu::Tlas {
    let vertices = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: TRIANGLE.map(f32::to_le_bytes).as_flattened(),
        usage: wgpu::BufferUsages::BLAS_INPUT,
    });
    let size = wgpu::BlasTriangleGeometrySizeDescriptor {
        vertex_format: wgpu::VertexFormat::Float32x3,
        vertex_count: 3,
        index_format: None,
        index_count: None,
        flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
    };
    let flags = wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE;
    let update_mode = wgpu::AccelerationStructureUpdateMode::Build;
    let mesh = device.create_blas(
        &wgpu::CreateBlasDescriptor { label: None, flags, update_mode },
        wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: vec![size.clone()] },
    );
    let cells = SIDE / CELL;
    let mut scene = device.create_tlas(&wgpu::CreateTlasDescriptor {
        label: None,
        max_instances: cells * cells,
        flags,
        update_mode,
    });
    for index in 0..cells * cells {
        let (column, row) = (index % cells, index / cells);
        let [x, y] = [column, row].map(|cell| (cell * CELL) as f32);
        let transform = [1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, 0.0];
        let no_flags = wgpu::AccelerationStructureInstanceFlags::empty();
        scene[index as usize] = Some(wgpu::TlasInstance::new(
            &mesh,
            transform,
            number_of(column, row),
            0xff,
            0,
            no_flags,
        ));
    }
    let geometry = wgpu::BlasGeometries::TriangleGeometries(vec![wgpu::BlasTriangleGeometry {
        size: &size,
        vertex_buffer: &vertices,
        first_vertex: 0,
        vertex_stride: size_of::<[f32; 3]>() as u64,
        index_buffer: None,
        first_index: None,
        transform_buffer: None,
        transform_buffer_offset: None,
    }]);
    encoder
        .build_acceleration_structures([&wgpu::BlasBuildEntry { blas: &mesh, geometry }], [&scene]);
    scene
}

#[test]
fn each_pixel_sees_the_instance_that_covers_it() -> Result<(), Box<dyn Error>> {
    // SAFETY: every test in this binary makes this call first.
    unsafe { cranepipe::select() }?;

    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    assert!(adapter.get_info().name.starts_with("cranepipe"));
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: wgpu::Features::EXPERIMENTAL_RAY_QUERY
            | wgpu::Features::MAPPABLE_PRIMARY_BUFFERS,
        required_limits: adapter.limits(),
        // SAFETY: this only accepts that wgpu's ray queries may have faults.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    }))?;

    let mut encoder = device.create_command_encoder(&Default::default());
    let scene = build_scene(&device, &mut encoder);
    let picture = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(SIDE * SIDE * 4),
        usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[
            wgpu::BindGroupEntry { binding: 0, resource: scene.as_binding() },
            wgpu::BindGroupEntry { binding: 1, resource: picture.as_entire_binding() },
        ],
    });
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(SIDE / 8, SIDE / 8, 1);
    drop(pass);
    queue.submit([encoder.finish()]);

    picture.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    for (index, &bytes) in (0..).zip(picture.get_mapped_range(..)?.as_chunks().0) {
        let (x, y) = (index % SIDE, index / SIDE);
        let is_covered = x % CELL + y % CELL < CELL - 1;
        let expected = if is_covered { number_of(x / CELL, y / CELL) } else { 0 };
        assert_eq!(u32::from_le_bytes(bytes), expected, "at ({x}, {y})");
    }
    Ok(())
}
