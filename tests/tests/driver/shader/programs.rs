//! Whole shaders that cover composites, storage classes, layouts, atomics, subgroups and interfaces.

use cranepipe_ir::Stage;
use cranepipe_spirv::Module;
use cranepipe_tests::*;

use super::control_flow::with_phis;
use super::{check_words, module};

pub const COMPOSITES: &str = include_str!("sources/composites.comp");
pub const MATRICES: &str = include_str!("sources/matrices.comp");
pub const LAYOUTS: &str = include_str!("sources/layouts.comp");
pub const ATOMICS: &str = include_str!("sources/atomics.comp");
pub const SUBGROUPS: &str = include_str!("sources/subgroups.comp");
pub const INTERFACE_VERTEX: &str = include_str!("sources/interface.vert");
pub const INTERFACE_FRAGMENT: &str = include_str!("sources/interface.frag");

fn composites_result(x: u32) -> u32 {
    let other = 63 - x;
    let first_part = 3 + if other.is_multiple_of(3) { other } else { 0 };
    let history = if other % 5 == 2 { [2, 3, 5, 7, 11, 13][other as usize % 6] } else { 0 };
    let first_of_list = (6 - (x + 1) % 6) % 6;
    other % 2
        + first_part * 2
        + other * 1000
        + history * 100_000
        + first_of_list * 10_000_000
        + 102 * 20_000_000
}

#[test]
fn composites_work_in_every_storage_class() {
    at_each_width(|| {
        let gpu = gpu();
        let shader = glsl(COMPUTE, COMPOSITES);
        for shader in [with_phis(&shader), shader] {
            check_words(&gpu, &shader.with_constant(3, 3_u32), composites_result);
        }
    });
}

/// The validation layer is too old for some of what glslang writes.
#[test]
fn debug_instructions_and_the_spirv_version_change_nothing() {
    let gpu = gpu_without_validation();
    for (target, arguments) in
        [("vulkan1.0", ["-g"]), ("vulkan1.2", ["-gV"]), ("vulkan1.3", ["-gVS"])]
    {
        let shader = compile(Source {
            arguments: &arguments,
            ..Source::glsl(COMPUTE, COMPOSITES).target(target)
        });
        check_words(&gpu, &shader.with_constant(3, 3_u32), composites_result);
    }
}

#[test]
fn an_instruction_is_traced_to_its_line() {
    let source = "#version 450
        #extension GL_GOOGLE_cpp_style_line_directive : require
        layout(binding = 4) buffer Totals { uint total; };
        void main() {
        #line 70 \"count.comp\"
            atomicAdd(total, 1);
        }";
    let locate = |arguments| {
        let module =
            Module::parse(&compile(Source { arguments, ..Source::glsl(COMPUTE, source) }).spirv)
                .unwrap();
        assert_eq!(
            module.binding_name(cranepipe_ir::Binding { set: 0, binding: 4 }).unwrap(),
            "Totals"
        );
        let mut last = 0;
        let function = module.translate(Stage::Compute, "main", &[]).unwrap().function;
        function.body.for_each_instruction(&mut |instruction| last = instruction.source);
        module.locate(last).to_string()
    };
    assert_eq!(locate(&["-g"]), "count.comp:70");
    assert!(locate(&[]).starts_with("OpAtomicIAdd at word "));
}

/// The shader sets one bit for each of its checks that holds, as the next one does.
#[test]
fn matrices_geometry_and_packing_are_right() {
    at_each_width(|| check_words(&gpu(), &glsl(COMPUTE, MATRICES), |_| (1 << 19) - 1));
}

#[test]
fn subgroup_operations_see_sixteen_invocations() {
    at_each_width(|| check_words(&gpu(), &glsl(COMPUTE, SUBGROUPS), |_| (1 << 14) - 1));
}

#[test]
fn atomics_apply_once_for_each_invocation() {
    let totals = [2016, 0xffff_ff00, 0xfff, 64, 7, 63, 1, 42, -60_i32 as u32];
    at_each_width(|| {
        check_words(&gpu(), &glsl(COMPUTE, ATOMICS), |x| x + totals.get(x as usize).unwrap_or(&32))
    });
}

#[test]
fn layouts_place_each_member_where_its_decorations_say() {
    at_each_width(|| {
        let gpu = gpu();
        let counting: Vec<u32> = (0..64).collect();
        let words = gpu.buffer_with(&counting).unwrap();
        let source = gpu.buffer_with(&counting).unwrap();
        let bindings = [
            Binding::storage_buffer(0, &words),
            Binding::uniform_buffer(1, &source),
            Binding::storage_buffer(2, &source),
        ];
        let set = gpu.descriptor_set(&bindings).unwrap();
        let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, LAYOUTS), &[&set]).unwrap();
        gpu.run(|commands| {
            commands.bind(&pipeline, &[&set]);
            commands.push_constants(&[source.device_address()]);
            commands.dispatch([1; 3]);
        })
        .unwrap();
        let expected = |x: u32| {
            let record = x % 8 * 5;
            [
                x % 4 * 4,
                16 + x % 3 * 4 + x % 2,
                25,
                29 + x % 3 * 4,
                record + 2,
                2 * record + 7,
                x | 1,
                12,
            ][x as usize / 8]
        };
        assert_eq!(words.read::<u32>(), (0..64).map(expected).collect::<Vec<_>>());
    });
}

#[test]
fn stages_pass_every_shape_of_value_and_helpers_give_derivatives() {
    at_each_width(|| {
        let target = ImageDescription::new(vk::Format::R32G32B32A32_SFLOAT, 8, 8);
        let shaders = [glsl(VERTEX, INTERFACE_VERTEX), glsl(FRAGMENT, INTERFACE_FRAGMENT)];
        let picture: Picture<[f32; 4]> = gpu().draw(&target, &shaders, &[], 3, |_| {});
        for (x, y, pixel) in picture.enumerate() {
            let drawn = [9.0, (x % 3 * 10 + 5) as f32, 1.0, x as f32 + 0.75];
            let expected = if x == 2 || y == 5 { [0.0; 4] } else { drawn };
            assert!(
                pixel
                    .iter()
                    .zip(expected)
                    .all(|(actual, expected)| (actual - expected).abs() < 1e-3),
                "{pixel:?} at ({x}, {y})"
            );
        }
    });
}

#[test]
fn an_index_out_of_range_touches_nothing_else() {
    let source = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words { uint words[]; };
        struct Guarded { uint before; uint inside[6]; uvec3 vector; uint after; };
        shared uint first[64], second[64];
        void main() {
            uint x = words[gl_LocalInvocationIndex];
            int wild = x % 2 == 0 ? int(x) + 6 : -int(x);
            Guarded guarded = Guarded(1, uint[](0, 0, 0, 0, 0, 0), uvec3(0), 2);
            uvec4 small = uvec4(3);
            first[x] = second[x] = 4;
            barrier();
            guarded.inside[wild] = guarded.vector[wild] = small[wild] = first[64 + x] = second[-1 - x] = 1000;
            barrier();
            uint outside = guarded.inside[wild] + small[wild] + first[64 + x] + words[64 + x];
            words[x] = outside + guarded.before + guarded.after + guarded.vector.x + small.w + first[x] + second[x];
        }";
    at_each_width(|| check_words(&gpu(), &glsl(COMPUTE, source), |_| 14));
}

#[test]
fn a_private_array_of_a_mebibyte_works() {
    let source = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words { uint words[]; };
        uint large[262144];
        void main() {
            uint x = words[gl_LocalInvocationIndex];
            large[x * 4096] = x + 1;
            words[x] = large[(x & ~1u) * 4096];
        }";
    check_words(&gpu(), &glsl(COMPUTE, source), |x| if x % 2 == 0 { x + 1 } else { 0 });
}

pub const DOT_PRODUCTS: (&str, &str) = (
    "%weights = OpConstant %uint 0x80ff0201\n%spread = OpConstant %uint 0x04040404\n%nearly = OpConstant %uint 0x7fffff00",
    "%bytes = OpIMul %uint %input %spread
    %signed = OpSDot %uint %bytes %weights PackedVectorFormat4x8Bit
    %mixed = OpSUDotAccSat %uint %bytes %weights %nearly PackedVectorFormat4x8Bit
    %unsigned = OpUDot %uint %id %id
    %sum = OpIAdd %uint %signed %unsigned
    %result = OpBitwiseXor %uint %sum %mixed
    OpStore %slot %result",
);

#[test]
fn integer_dot_products_extend_and_saturate() {
    let capabilities = "OpCapability DotProduct\nOpCapability DotProductInputAll\nOpCapability DotProductInput4x8BitPacked\n";
    let text = capabilities.to_owned() + &module(DOT_PRODUCTS.0, DOT_PRODUCTS.1);
    check_words(&gpu_without_validation(), &assembly(COMPUTE, &text), |x| {
        let byte = i32::from((4 * x) as i8);
        (byte * (-128 - 1 + 2 + 1) + (x * x) as i32) as u32
            ^ (byte * (128 + 255 + 2 + 1)).saturating_add(0x7fff_ff00) as u32
    });
}

#[test]
fn storing_a_null_constant_clears_only_its_own_array() {
    let declarations = "%length = OpConstant %uint 70
        %array = OpTypeArray %uint %length
        %pair = OpTypeStruct %array %uint
        %null = OpConstantNull %array
        %semantics = OpConstant %uint 0x108";
    for (class, cleared_by) in [("Private", "%even"), ("Workgroup", "%first")] {
        let declarations = format!(
            "{declarations}
            %pair_pointer = OpTypePointer {class} %pair
            %array_pointer = OpTypePointer {class} %array
            %element_pointer = OpTypePointer {class} %uint
            %variable = OpVariable %pair_pointer {class}"
        );
        let body = format!(
            "%bit = OpBitwiseAnd %uint %input %one
            %even = OpIEqual %bool %bit %zero
            %first = OpIEqual %bool %input %zero
            %position = OpISub %uint %length %input
            %previous = OpISub %uint %position %one
            %element = OpAccessChain %element_pointer %variable %zero %previous
            %neighbour = OpAccessChain %element_pointer %variable %one
            OpStore %element %input
            OpStore %neighbour %ten
            OpControlBarrier %two %two %semantics
            OpSelectionMerge %merge None
            OpBranchConditional {cleared_by} %clear %merge
            %clear = OpLabel
            %whole = OpAccessChain %array_pointer %variable %zero
            OpStore %whole %null
            OpBranch %merge
            %merge = OpLabel
            OpControlBarrier %two %two %semantics
            %left = OpLoad %uint %element
            %right = OpLoad %uint %neighbour
            %sum = OpIAdd %uint %left %right
            OpStore %slot %sum"
        );
        let kept = |x: u32| if class == "Private" && x % 2 == 1 { x } else { 0 };
        check_words(&gpu(), &assembly(COMPUTE, &module(&declarations, &body)), |x| kept(x) + 10);
    }
}

#[test]
fn a_workgroup_pointer_steps_by_its_element_whatever_its_decoration() {
    let declarations = "OpDecorate %element_pointer ArrayStride 12
        %length = OpConstant %uint 65
        %array = OpTypeArray %uint %length
        %array_pointer = OpTypePointer Workgroup %array
        %element_pointer = OpTypePointer Workgroup %uint
        %variable = OpVariable %array_pointer Workgroup
        %semantics = OpConstant %uint 0x108";
    let body = "%own = OpAccessChain %element_pointer %variable %index
        OpStore %own %input
        OpControlBarrier %two %two %semantics
        %next = OpPtrAccessChain %element_pointer %own %one
        %result = OpLoad %uint %next
        OpStore %slot %result";
    check_words(&gpu(), &assembly(COMPUTE, &module(declarations, body)), |x| (x + 1) % 64);
}

#[test]
fn a_variable_pointer_chooses_between_arrays_of_buffers() {
    let declarations = "OpDecorate %first DescriptorSet 0
        OpDecorate %first Binding 1
        OpDecorate %second DescriptorSet 0
        OpDecorate %second Binding 2
        %blocks = OpTypeArray %block %one
        %blocks_pointer = OpTypePointer StorageBuffer %blocks
        %first = OpVariable %blocks_pointer StorageBuffer
        %second = OpVariable %blocks_pointer StorageBuffer";
    let body = "%small = OpULessThan %bool %input %ten
        %chosen = OpSelect %blocks_pointer %small %first %second
        %word = OpAccessChain %word_pointer %chosen %zero %zero %one
        %result = OpLoad %uint %word
        OpStore %slot %result";
    let mut words: Vec<u32> = (0..64).collect();
    let shader = assembly(COMPUTE, &module(declarations, body));
    gpu().compute(&shader, [1; 3], &mut [&mut words, &mut [1_u32, 2], &mut [3_u32, 4]]);
    assert_eq!(words, [[2; 10].as_slice(), &[4; 54]].concat());
}
