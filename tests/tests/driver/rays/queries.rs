//! What ray queries find.

use glam::{Affine3A, DVec3, Quat};

use super::*;

fn instance(structure: &Structure, to_world: Affine3A) -> Instance {
    let columns = to_world.to_cols_array_2d();
    Instance {
        transform: [0, 1, 2].map(|row| columns.map(|column| column[row])),
        ..Instance::of(structure)
    }
}

fn random_placement(random: &mut Rng) -> Affine3A {
    // Some of them mirror.
    let scale = random_point(random, 1.0).map(|it| it + 0.5f32.copysign(it));
    let rotation = Quat::from_scaled_axis(random_point(random, 3.0));
    Affine3A::from_scale_rotation_translation(scale, rotation, random_point(random, 1.0))
}

/// The distance, how far inside the triangle and the ray's ends the meeting is, and whether the face is the front.
fn meet(ray: &Ray, to_world: Affine3A, triangle: &Triangle) -> (f64, f64, bool) {
    let wide = |vector: [f32; 3]| Vec3::from(vector).as_dvec3();
    let to_world = to_world.as_daffine3();
    let [a, b, c] =
        triangle.map(|corner| to_world.transform_point3(wide(corner)) - wide(ray.origin));
    let direction = wide(ray.direction);
    let weights =
        DVec3::from([(b, c), (c, a), (a, b)].map(|(from, to)| direction.dot(from.cross(to))));
    let distance = a.dot(b.cross(c)) / weights.element_sum();
    let clearance = (weights / weights.element_sum()).min_element();
    let clearance =
        clearance.min(distance - f64::from(ray.near)).min(f64::from(ray.far) - distance);
    // A face is decided in the instance's own space.
    (distance, clearance, weights.element_sum() * to_world.matrix3.determinant() < 0.0)
}

/// Gives the number of rays that hit.
fn assert_agrees(rays: &[Ray], results: &[[u32; 4]], placed: &[(Affine3A, &[Triangle])]) -> usize {
    const ROUNDING: f64 = 1e-3;
    for (ray, &[instance, primitive, distance, is_front]) in rays.iter().zip(results) {
        let meetings = placed
            .iter()
            .flat_map(|&(to_world, mesh)| mesh.iter().map(move |it| meet(ray, to_world, it)));
        let nearest =
            meetings.filter(|it| it.1 > ROUNDING).map(|it| it.0).fold(f64::INFINITY, f64::min);
        if instance == MISS {
            assert_eq!(nearest, f64::INFINITY, "{ray:?} missed");
            continue;
        }
        let (to_world, mesh) = placed[instance as usize];
        let (exact, clearance, faces_front) = meet(ray, to_world, &mesh[primitive as usize]);
        assert!(
            clearance > -ROUNDING && exact < nearest + ROUNDING,
            "{ray:?} hit the wrong triangle"
        );
        assert!((f64::from(f32::from_bits(distance)) - exact).abs() < ROUNDING, "{ray:?}");
        assert_eq!(is_front == 1, faces_front, "{ray:?}");
    }
    results.iter().filter(|result| result[0] != MISS).count()
}

#[test]
fn random_scenes_agree_with_testing_every_triangle_and_are_the_same_everywhere() {
    assert_same_bits_everywhere(|| {
        let gpu = gpu();
        let mut words = Vec::new();
        let mut hits = 0;
        for (seed, count) in (0..).zip([1, 2, 5, 17, 60, 300, 9000]) {
            let random = &mut Rng::with_seed(seed);
            let meshes = [count, count.min(40)].map(|count| random_triangles(random, count));
            let structures = meshes.each_ref().map(|triangles| mesh(&gpu, triangles));
            let copies = if count > 100 { 2 } else { 9 };
            let placed: Vec<_> =
                (0..copies).map(|copy| (random_placement(random), &meshes[copy % 2][..])).collect();
            let instances: Vec<_> =
                (0..copies).map(|copy| instance(&structures[copy % 2], placed[copy].0)).collect();
            let rays = random_rays(random, if count > 1000 { 64 } else { 300 });
            let rig = Rig::new(&gpu, &gpu.scene(&instances).unwrap(), &rays);
            let results = rig.query(CLOSEST_HIT).unwrap();
            hits += assert_agrees(&rays, &results, &placed);
            words.extend(results);
            words.extend(rig.query(EVERY_CANDIDATE).unwrap());
        }
        assert!(hits > 400, "only {hits} rays hit");
        bytemuck::pod_collect_to_vec(&words)
    });
}

#[test]
fn a_ray_meets_the_same_in_a_crowd_of_instances_whether_or_not_it_has_neighbours() {
    assert_same_bits_everywhere(|| {
        const SPACING: usize = 16;
        let gpu = gpu();
        let random = &mut Rng::with_seed(23);
        let triangles = random_triangles(random, 12);
        let structure = mesh(&gpu, &triangles);
        // They overlap so much that a stack outgrows its registers.
        let placed: Vec<_> =
            (0..5000).map(|_| (random_placement(random), &triangles[..])).collect();
        let instances: Vec<_> = placed.iter().map(|it| instance(&structure, it.0)).collect();
        let scene = gpu.scene(&instances).unwrap();
        let rays = random_rays(random, 64);
        let idle = Ray::new(Vec3::ZERO, Vec3::ZERO);
        let mut spaced = vec![idle; rays.len() * SPACING];
        for (place, ray) in spaced.iter_mut().step_by(SPACING).zip(&rays) {
            *place = *ray;
        }
        let [closest, candidates] = [CLOSEST_HIT, EVERY_CANDIDATE].map(|text| {
            let together = Rig::new(&gpu, &scene, &rays).query(text).unwrap();
            let alone = Rig::new(&gpu, &scene, &spaced).query(text).unwrap();
            assert_eq!(together, alone.into_iter().step_by(SPACING).collect::<Vec<_>>());
            together
        });
        assert!(assert_agrees(&rays, &closest, &placed) > 40);
        bytemuck::pod_collect_to_vec(&[closest, candidates].concat())
    });
}

#[test]
fn an_update_follows_the_vertices_wherever_they_go() {
    let gpu = gpu();
    let random = &mut Rng::with_seed(7);
    let [before, after] = [(); 2].map(|()| random_triangles(random, 5000));
    let geometry = geometry(&gpu, &before);
    let flags = vk::BuildAccelerationStructureFlagsKHR::ALLOW_UPDATE;
    let mesh = gpu.unbuilt_structure(std::slice::from_ref(&geometry), flags).unwrap();
    gpu.run(|commands| commands.build(&mesh)).unwrap();
    let Shape::Triangles { vertices, .. } = &geometry.shape else { unreachable!() };
    vertices.write(0, &after);
    gpu.run(|commands| commands.update(&mesh)).unwrap();
    let rays = random_rays(random, 128);
    let rig = Rig::new(&gpu, &gpu.scene(&[Instance::of(&mesh)]).unwrap(), &rays);
    assert!(
        assert_agrees(&rays, &rig.query(CLOSEST_HIT).unwrap(), &[(Affine3A::IDENTITY, &after)])
            > 64
    );
}

/// An octahedron whose faces are each divided into 256, and blown up to a sphere.
fn ball(centre: Vec3) -> Vec<Triangle> {
    let corner = |signs: u32, axis: usize| {
        Vec3::AXES[axis] * if signs >> axis & 1 == 0 { 1.0 } else { -1.0 }
    };
    let mut faces: Vec<_> = (0..8).map(|signs| [0, 1, 2].map(|axis| corner(signs, axis))).collect();
    for _ in 0..4 {
        let divide = |[a, b, c]: [Vec3; 3]| {
            let [ab, bc, ca] = [a + b, b + c, c + a].map(Vec3::normalize);
            [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
        };
        faces = faces.into_iter().flat_map(divide).collect();
    }
    faces.into_iter().map(|face| face.map(|corner| (corner + centre).into())).collect()
}

#[test]
fn a_ray_through_an_edge_or_a_vertex_meets_exactly_one_triangle() {
    at_each_width(|| {
        let gpu = gpu();
        let random = &mut Rng::with_seed(8);
        for (centre, to_world) in [
            (Vec3::ZERO, Affine3A::IDENTITY),
            (Vec3::new(700.0, -90.0, 3000.0), Affine3A::IDENTITY),
            (Vec3::new(3.0, 1.0, -2.0), random_placement(random)),
        ] {
            let triangles = ball(centre);
            let mut rays = Vec::new();
            for &[a, b, _] in &triangles {
                let [a, b] = [a, b].map(Vec3::from);
                for target in [a, a.midpoint(b), a.lerp(b, random.f32())] {
                    for origin in [centre, centre + random_point(random, 0.4)] {
                        let [origin, target] =
                            [origin, target].map(|it| to_world.transform_point3(it));
                        rays.push(Ray::new(origin, target - origin));
                    }
                }
            }
            let mesh = mesh(&gpu, &triangles);
            let rig = Rig::new(&gpu, &gpu.scene(&[instance(&mesh, to_world)]).unwrap(), &rays);
            for (ray, [count, ..]) in rays.iter().zip(rig.query(EVERY_CANDIDATE).unwrap()) {
                assert_eq!(count, 1, "{ray:?}");
            }
        }
    });
}

#[test]
fn what_is_inactive_degenerate_or_masked_is_never_hit_and_keeps_its_number() {
    let gpu = gpu_without_validation();
    let mut triangles = [0.0, 1.0, 2.0, 3.0, 4.0].map(triangle_at);
    triangles[0][1][0] = f32::NAN;
    triangles[1] = [[1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
    triangles[2][2][1] = f32::INFINITY;
    let mesh = mesh(&gpu, &triangles);
    let raised = instance(&mesh, Affine3A::from_translation(Vec3::Z));
    let scene = gpu.scene(&[
        Instance { structure: 0, ..raised },
        Instance { custom_index_and_mask: 2 << 24, ..raised },
        instance(&mesh, Affine3A::from_scale(Vec3::new(1.0, 1.0, 0.0))),
        Instance::of(&mesh),
    ]);
    let mut rays = [0.0, 1.0, 2.0, 3.0, 4.0, 4.0, 4.0].map(|x| Ray::onto(x, 0.0));
    rays[5].direction = [0.0; 3];
    rays[6].origin[1] = f32::NAN;
    let results = Rig::new(&gpu, &scene.unwrap(), &rays).query(CLOSEST_HIT).unwrap();
    let hit = |primitive| [3, primitive, 5f32.to_bits(), 1];
    let miss = [MISS; 4];
    assert_eq!(results, [miss, miss, miss, hit(3), hit(4), miss, miss]);
}

#[test]
fn a_fragment_shader_can_query() {
    let gpu = gpu();
    let mesh = mesh(&gpu, &[triangle_at(1.0), triangle_at(2.0)]);
    let scene = gpu.scene(&[Instance::of(&mesh)]).unwrap();
    let fragment = "layout(location = 0) out vec4 color;
        void main() {
            rayQueryEXT query;
            vec3 origin = vec3(floor(gl_FragCoord.x), 0, gl_FragCoord.y);
            rayQueryInitializeEXT(query, scene, gl_RayFlagsOpaqueEXT, 1, origin, 0, vec3(0, 0, -1), 9);
            rayQueryProceedEXT(query);
            color = vec4(rayQueryGetIntersectionTEXT(query, true));
        }";
    let picture = gpu.shade(&shader(FRAGMENT, fragment), [4, 2], &[Binding::structure(0, &scene)]);
    let row = |y| [0, 1, 2, 3].map(|x| picture.at(x, y)[0]);
    assert_eq!([row(0), row(1)], [[9.0, 0.5, 0.5, 9.0], [9.0, 1.5, 1.5, 9.0]]);
}

#[test]
fn a_structure_may_be_made_before_its_buffer_has_memory() {
    let gpu = gpu_without_validation();
    let (device, commands) =
        (gpu.raw(), ash::khr::acceleration_structure::Device::new(gpu.instance(), gpu.raw()));
    let usage = vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR
        | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    // SAFETY: each object is destroyed after its last use, and every memory type suits a buffer.
    unsafe {
        let buffer = device
            .create_buffer(&vk::BufferCreateInfo::default().size(1024).usage(usage), None)
            .unwrap();
        let info =
            vk::AccelerationStructureCreateInfoKHR::default().buffer(buffer).offset(256).size(512);
        let structure = commands.create_acceleration_structure(&info, None).unwrap();
        assert_eq!(device.get_buffer_memory_requirements(buffer).alignment, 256);
        let memory = device
            .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(1024), None)
            .unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        let start = device
            .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default()
            .acceleration_structure(structure);
        assert_eq!(commands.get_acceleration_structure_device_address(&info), start + 256);
        commands.destroy_acceleration_structure(structure, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
    }
}
