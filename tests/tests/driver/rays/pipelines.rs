//! The shaders of ray-tracing pipelines, and the calls between them.

use super::*;

pub const GENERATION: (Stage, &str) = (
    Stage::RAYGEN_KHR,
    "layout(location = 0) rayPayloadEXT uvec4 payload;
    void main() {
        uint i = gl_LaunchIDEXT.x;
        payload = uvec4(0);
        traceRayEXT(scene, 0, 1, 0, 1, 0, RAY(i), 0);
        results[i] = payload;
    }",
);

pub const MISSING: (Stage, &str) = (
    Stage::MISS_KHR,
    "layout(location = 0) rayPayloadInEXT uvec4 payload; void main() { payload.w = ~0u; }",
);

/// Counts and hashes as [`EVERY_CANDIDATE`] does.
pub const IGNORING: (Stage, &str) = (
    Stage::ANY_HIT_KHR,
    "layout(location = 0) rayPayloadInEXT uvec4 payload;
    void main() {
        payload.x++;
        payload.y = payload.y * 31 + gl_InstanceID * 1000 + gl_PrimitiveID;
        ignoreIntersectionEXT;
    }",
);

#[test]
fn any_hit_shaders_run_in_the_order_of_a_querys_candidates_everywhere() {
    assert_same_bits_everywhere(|| {
        let gpu = gpu();
        let random = &mut Rng::with_seed(9);
        let meshes = [(); 3].map(|()| mesh(&gpu, &random_triangles(random, 700)));
        let mut rays = random_rays(random, 1000);
        let scene = gpu.scene(&meshes.each_ref().map(Instance::of)).unwrap();
        let rig = Rig::new(&gpu, &scene, &rays);
        let mut traced = rig.launch(&rig.pipeline(&[&[GENERATION], &[IGNORING]])).unwrap();
        assert_eq!(traced, rig.query(EVERY_CANDIDATE).unwrap());
        assert!(traced.iter().any(|&[count, ..]| count > 15));

        // Nor does the order depend on a ray's neighbours.
        Rng::with_seed(1).shuffle(&mut rays);
        Rng::with_seed(1).shuffle(&mut traced);
        assert_eq!(traced, Rig::new(&gpu, &scene, &rays).query(EVERY_CANDIDATE).unwrap());
        bytemuck::pod_collect_to_vec(&traced)
    });
}

#[test]
fn each_lane_gets_the_shaders_and_the_record_of_what_it_meets() {
    at_each_width(|| {
        let gpu = gpu();
        let boxes = gpu.buffer_with(&[[2.5f32, -1.0, -1.0, 3.5, 1.0, 1.0]]).unwrap();
        let boxes = gpu
            .structure(&[Geometry { shape: Shape::Boxes(boxes), count: 1, is_opaque: false }])
            .unwrap();
        let triangles =
            gpu.structure(&[1.0, 2.0].map(|x| geometry(&gpu, &[triangle_at(x)]))).unwrap();
        let instances = [
            Instance::of(&triangles),
            Instance { hit_offset_and_flags: 2, ..Instance::of(&boxes) },
        ];
        let rays: Vec<_> = (0..23).map(|index| Ray::onto((index % 4) as f32, 0.0)).collect();
        let rig = Rig::new(&gpu, &gpu.scene(&instances).unwrap(), &rays);

        let closest = (
            Stage::CLOSEST_HIT_KHR,
            "layout(location = 0) rayPayloadInEXT uvec4 payload;
            layout(location = 1) callableDataEXT uint number;
            layout(shaderRecordEXT) buffer Record { uint callee; };
            hitAttributeEXT vec2 attributes;
            void main() {
                number = gl_LaunchIDEXT.x;
                executeCallableEXT(callee, 1);
                payload = uvec4(number, gl_HitTEXT * 10, round(attributes.y * 10), gl_HitKindEXT);
            }",
        );
        let intersection = (
            Stage::INTERSECTION_KHR,
            "hitAttributeEXT vec2 attributes;
            void main() {
                for (uint kind = 0; kind < 4; kind++) {
                    attributes = vec2(0, kind);
                    reportIntersectionEXT(float[](5.5, 4.5, 4.0, 5.0)[kind], kind);
                }
            }",
        );
        let choosy =
            (Stage::ANY_HIT_KHR, "void main() { if (gl_HitKindEXT == 2) ignoreIntersectionEXT; }");
        let callable = |change| {
            format!(
                "layout(location = 1) callableDataInEXT uint number; void main() {{ number {change}; }}"
            )
        };
        let [adding, multiplying] = ["+= 100", "*= 1000"].map(callable);
        let pipeline = rig.pipeline(&[
            &[GENERATION],
            &[MISSING],
            &[closest],
            &[closest],
            &[closest, intersection, choosy],
            &[(Stage::CALLABLE_KHR, &adding)],
            &[(Stage::CALLABLE_KHR, &multiplying)],
        ]);
        pipeline.tables[2].write(RECORD_BYTES + 32, &[1u32]);
        for (index, result) in (0..).zip(rig.launch(&pipeline).unwrap()) {
            let expected = [
                [0, 0, 0, MISS],
                [index + 100, 50, 5, 0xfe],
                [index * 1000, 50, 5, 0xfe],
                [index + 100, 45, 10, 1],
            ];
            assert_eq!(result, expected[index as usize % 4], "ray {index}");
        }
    });
}

/// Each ray's miss shader traces it again, as many times in all as its far end says.
fn recurse(gpu: &Gpu, depths: impl Iterator<Item = u32>) -> anyhow::Result<Vec<[u32; 4]>> {
    let again = "layout(location = 0) rayPayloadInEXT uvec4 payload;
        void main() {
            uint level = ++payload.x;
            if (level < gl_RayTmaxEXT) traceRayEXT(scene, 0, 1, 0, 1, 0, RAY(gl_LaunchIDEXT.x), 0);
            payload.y += level;
        }";
    let rays: Vec<_> =
        depths.map(|depth| Ray { far: depth as f32, ..Ray::onto(0.0, 0.0) }).collect();
    let rig = Rig::new(gpu, &gpu.scene(&[])?, &rays);
    rig.launch(&rig.pipeline(&[&[GENERATION], &[(Stage::MISS_KHR, again)]]))
}

#[test]
fn rays_recurse_to_the_reported_depth_and_no_further() {
    let stderr = in_child(Settings::default(), || {
        let gpu = gpu_without_validation();
        let limits: vk::PhysicalDeviceRayTracingPipelinePropertiesKHR = gpu.query_properties();
        let most = limits.max_ray_recursion_depth;
        let expected: Vec<_> =
            (1..=most).map(|depth| [depth, depth * (depth + 1) / 2, 0, 0]).collect();
        assert_eq!(recurse(&gpu, 1..=most).unwrap(), expected);
        let error = recurse(&gpu, [most + 1].into_iter()).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&vk::Result::ERROR_DEVICE_LOST));
    });
    assert!(stderr.contains("rays recurse more than 31 deep"), "{stderr}");
}

#[test]
fn a_payload_need_not_be_listed_by_its_entry_point() {
    let miss = r#"OpCapability RayTracingKHR
        OpExtension "SPV_KHR_ray_tracing"
        OpMemoryModel Logical GLSL450
        OpEntryPoint MissKHR %main "main"
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %word = OpTypeInt 32 0
        %pointer = OpTypePointer IncomingRayPayloadKHR %word
        %payload = OpVariable %pointer IncomingRayPayloadKHR
        %unused = OpVariable %pointer IncomingRayPayloadKHR
        %seven = OpConstant %word 7
        %main = OpFunction %void None %function
        %start = OpLabel
        OpStore %payload %seven
        OpReturn
        OpFunctionEnd"#;
    let gpu = gpu_without_validation();
    let rig = Rig::new(&gpu, &gpu.scene(&[]).unwrap(), &[Ray::onto(0.0, 0.0)]);
    let groups: [&[_]; 2] =
        [&[shader(GENERATION.0, GENERATION.1)], &[assembly(Stage::MISS_KHR, miss)]];
    assert_eq!(
        rig.launch(&gpu.ray_pipeline(&groups, &[&rig.set], 1).unwrap()).unwrap(),
        [[7, 0, 0, 0]]
    );
}
