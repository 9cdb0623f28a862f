//! Cooperative matrices against plain Rust. The validation layer is older than the extension.

use cranepipe_tests::*;
use fastrand::Rng;
use half::f16;
use vk::ComponentTypeKHR as Component;

use super::{check_words, module};

const INVOCATIONS: u32 = 64;

/// `C += A * B` in each subgroup, on matrices of its own. B is column-major, and goes through workgroup
/// memory on its way.
#[derive(Clone, Copy, Debug)]
struct Product {
    shape: [u32; 3],
    factor: Component,
    sum: Component,
    saturates: bool,
    /// How many times the product is added, each time to the last one's result.
    repeats: u32,
    subgroup_size: u32,
}

/// A component's name in the assembly, and its size.
fn describe(component: Component) -> (&'static str, u32) {
    match component {
        Component::FLOAT16 => ("%half", 2),
        Component::FLOAT32 => ("%float", 4),
        Component::SINT8 | Component::UINT8 => ("%byte", 1),
        _ => ("%uint", 4),
    }
}

/// A random number that the type holds. Whole sums are near an end of their range.
fn random(component: Component, rng: &mut Rng) -> f64 {
    match component {
        Component::FLOAT16 => f16::from_f32(rng.f32() - 0.5).into(),
        Component::FLOAT32 => (rng.f32() - 0.5).into(),
        Component::SINT8 => rng.i8(..).into(),
        Component::UINT8 => rng.u8(..).into(),
        Component::SINT32 => i32::MAX.wrapping_add(rng.i32(-30_000..30_000)).into(),
        _ => (u32::MAX - rng.u32(..600_000)).into(),
    }
}

/// Whole numbers wrap.
fn encode(component: Component, numbers: &[f64]) -> Vec<u8> {
    let bytes = |&number: &f64| {
        let bits = match component {
            Component::FLOAT16 => f16::from_f32(number as f32).to_bits().into(),
            Component::FLOAT32 => (number as f32).to_bits(),
            _ => number as i64 as u32,
        };
        bits.to_le_bytes().into_iter().take(describe(component).1 as usize)
    };
    numbers.iter().flat_map(bytes).collect()
}

impl Product {
    fn shader(self) -> Shader {
        let [m, n, k] = self.shape;
        let (factor, factor_bytes) = describe(self.factor);
        let (sum, sum_bytes) = describe(self.sum);
        let signs = if self.factor == Component::SINT8 { 0xf } else { 0 };
        let flags = signs | u32::from(self.saturates) << 4;
        let mut decorations = String::new();
        let mut declarations = String::new();
        let mut pointers = String::new();
        // Each buffer's name, its component, and the lines of its matrix and their bytes.
        let buffers = [
            ("a", factor, [m, k], m, k * factor_bytes),
            ("b", factor, [k, n], n, k * factor_bytes),
            ("c", sum, [m, n], m, n * sum_bytes),
        ];
        for (binding, (name, component, [rows, columns], lines, line_bytes)) in (0..).zip(buffers) {
            let stride = line_bytes / 4;
            let words = lines * stride;
            decorations += &format!(
                "OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {binding}\n"
            );
            declarations += &format!(
                "%{name} = OpVariable %block_pointer StorageBuffer
                %{name}_stride = OpConstant %uint {stride}
                %{name}_words = OpConstant %uint {words}
                %{name}_type = OpTypeCooperativeMatrixKHR {component} %u3 %u{rows} %u{columns} %u{binding}\n"
            );
            pointers += &format!(
                "%{name}_index = OpIMul %uint %subgroup %{name}_words
                %{name}_start = OpAccessChain %word_pointer %{name} %u0 %{name}_index\n"
            );
        }
        let numbers = [0, 1, 2, 3, 8, 16, 32, 4096]
            .map(|it| format!("%u{it} = OpConstant %uint {it}\n"))
            .concat();
        let repeats = self.repeats;
        let product = |last| {
            let next = last + 1;
            format!(
                "%sum{next} = OpCooperativeMatrixMulAddKHR %c_type %left %right %sum{last} {flags}\n"
            )
        };
        let products: String = (0..repeats).map(product).collect();
        let text = format!(
            "OpCapability Shader
            OpCapability Float16
            OpCapability Int8
            OpCapability GroupNonUniform
            OpCapability VulkanMemoryModel
            OpCapability CooperativeMatrixKHR
            OpExtension \"SPV_KHR_cooperative_matrix\"
            OpMemoryModel Logical Vulkan
            OpEntryPoint GLCompute %main \"main\" %subgroup_id %a %b %c %shared
            OpExecutionMode %main LocalSize {INVOCATIONS} 1 1
            OpDecorate %subgroup_id BuiltIn SubgroupId
            OpDecorate %words ArrayStride 4
            OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0
            {decorations}
            %void = OpTypeVoid
            %action = OpTypeFunction %void
            %byte = OpTypeInt 8 0
            %uint = OpTypeInt 32 0
            %half = OpTypeFloat 16
            %float = OpTypeFloat 32
            {numbers}
            %words = OpTypeRuntimeArray %uint
            %block = OpTypeStruct %words
            %tiles = OpTypeArray %uint %u4096
            %block_pointer = OpTypePointer StorageBuffer %block
            %word_pointer = OpTypePointer StorageBuffer %uint
            %tiles_pointer = OpTypePointer Workgroup %tiles
            %tile_pointer = OpTypePointer Workgroup %uint
            %id_pointer = OpTypePointer Input %uint
            %subgroup_id = OpVariable %id_pointer Input
            %shared = OpVariable %tiles_pointer Workgroup
            %shared_semantics = OpConstant %uint 0x108
            {declarations}
            %main = OpFunction %void None %action
            %entry = OpLabel
            %subgroup = OpLoad %uint %subgroup_id
            {pointers}
            %tile = OpAccessChain %tile_pointer %shared %b_index
            %left = OpCooperativeMatrixLoadKHR %a_type %a_start %u0 %a_stride
            %passing = OpCooperativeMatrixLoadKHR %b_type %b_start %u1 %b_stride
            OpCooperativeMatrixStoreKHR %tile %passing %u1 %b_stride
            OpControlBarrier %u2 %u2 %shared_semantics
            %right = OpCooperativeMatrixLoadKHR %b_type %tile %u1 %b_stride
            %sum0 = OpCooperativeMatrixLoadKHR %c_type %c_start %u0 %c_stride
            {products}
            OpCooperativeMatrixStoreKHR %c_start %sum{repeats} %u0 %c_stride
            OpReturn
            OpFunctionEnd"
        );
        let shader = compile(Source::assembly(COMPUTE, &text).target("vulkan1.3"));
        Shader { required_subgroup_size: Some(self.subgroup_size), ..shader }
    }

    /// One element of the result: floats are fused in order, and whole numbers are exact.
    fn accumulate(self, addend: f64, row: &[f64], column: &[f64]) -> f64 {
        let terms = row.iter().zip(column);
        if matches!(self.sum, Component::FLOAT16 | Component::FLOAT32) {
            let fuse = |sum, (&a, &b): (&f64, &f64)| libm::fmaf(a as f32, b as f32, sum);
            return (terms.fold(0.0, fuse) + addend as f32).into();
        }
        let exact = addend + terms.map(|(a, b)| a * b).sum::<f64>();
        match self.sum {
            _ if !self.saturates => exact,
            Component::SINT32 => (exact as i32).into(),
            _ => (exact as u32).into(),
        }
    }

    /// Checks every bit of the result, and gives it. The last `missing` elements of each buffer lie past
    /// its end.
    fn check(self, gpu: &TestGpu, missing: usize) -> Vec<u8> {
        let [m, n, k] = self.shape.map(|side| side as usize);
        let subgroups = (INVOCATIONS / self.subgroup_size) as usize;
        let mut rng = Rng::with_seed(7);
        let mut matrices = |component, elements: usize| {
            let length = subgroups * elements;
            let mut numbers: Vec<_> =
                (missing..length).map(|_| random(component, &mut rng)).collect();
            let bytes = encode(component, &numbers);
            numbers.resize(length, 0.0);
            (numbers, bytes)
        };
        let (a, mut a_bytes) = matrices(self.factor, m * k);
        let (b, mut b_bytes) = matrices(self.factor, n * k);
        let (c, mut c_bytes) = matrices(self.sum, m * n);
        gpu.compute(&self.shader(), [1; 3], &mut [&mut a_bytes, &mut b_bytes, &mut c_bytes]);
        let element = |index: usize| {
            let column = index / (m * n) * n + index % n;
            let (row, column) = (&a[index / n * k..][..k], &b[column * k..][..k]);
            (0..self.repeats).fold(c[index], |sum, _| self.accumulate(sum, row, column))
        };
        let expected: Vec<_> = (0..c.len() - missing).map(element).collect();
        assert!(c_bytes == encode(self.sum, &expected), "{self:?}");
        c_bytes
    }
}

const SQUARE: Product = Product {
    shape: [16; 3],
    factor: Component::FLOAT16,
    sum: Component::FLOAT32,
    saturates: false,
    repeats: 1,
    subgroup_size: 16,
};

#[test]
fn each_offered_product_is_exact_at_some_subgroup_size() {
    let gpu = gpu_without_validation();
    let offered = gpu.cooperative_matrices().unwrap();
    assert!(!offered.is_empty());
    // Seven sizes in turn, so that each shape meets several.
    for (offer, &subgroup_size) in offered.iter().zip([16, 32, 64, 8, 32, 4, 64].iter().cycle()) {
        let product = Product {
            shape: [offer.m_size, offer.n_size, offer.k_size],
            factor: offer.a_type,
            sum: offer.result_type,
            saturates: offer.saturating_accumulation == vk::TRUE,
            repeats: 1,
            subgroup_size,
        };
        product.check(&gpu, 0);
    }
}

#[test]
fn a_sum_of_products_is_rounded_to_a_half_only_when_it_is_stored() {
    Product { sum: Component::FLOAT16, repeats: 4, ..SQUARE }.check(&gpu_without_validation(), 0);
}

#[test]
fn a_product_has_the_same_bits_everywhere() {
    assert_same_bits_everywhere(|| {
        let gpu = gpu_without_validation();
        let wide = Product { subgroup_size: 32, ..SQUARE };
        let narrow = Product { shape: [8, 8, 16], subgroup_size: 4, ..SQUARE };
        [SQUARE, wide, narrow].map(|product| product.check(&gpu, 0)).concat()
    });
}

#[test]
fn elements_past_the_end_of_a_buffer_read_as_zero_and_are_not_written() {
    SQUARE.check(&gpu_without_validation(), 37);
}

#[test]
fn check_mode_reports_a_matrix_only_if_it_is_out_of_bounds() {
    let settings = [0, 5].map(|missing| {
        Settings::default().variable("CRANEPIPE_CHECK", 1).variable("MISSING", missing)
    });
    let outcomes = in_children(&settings, || {
        let missing = std::env::var("MISSING").unwrap().parse().unwrap();
        let gpu = gpu_with(Options { robustness: false, ..Options::default() });
        Product { shape: [8; 3], ..SQUARE }.check(&gpu, missing)
    });
    assert!(!outcomes[0].stderr.contains("cranepipe"), "{}", outcomes[0].stderr);
    assert!(outcomes[1].stderr.contains("out-of-bounds read"), "{}", outcomes[1].stderr);
}

const EIGHT_BY_EIGHT: &str = "%three = OpConstant %uint 3
    %eight = OpConstant %uint 8
    %matrix = OpTypeCooperativeMatrixKHR %uint %three %eight %eight %two
    %float_matrix = OpTypeCooperativeMatrixKHR %float %three %eight %eight %two
    %tens = OpConstantComposite %matrix %ten
    %float_three = OpConstant %float 3";

const ELEMENTWISE: &str = "%start = OpAccessChain %word_pointer %buffer %zero %zero
    %loaded = OpCooperativeMatrixLoadKHR %matrix %start %zero %eight
    %length = OpCooperativeMatrixLengthKHR %uint %matrix
    %lengths = OpCompositeConstruct %matrix %length
    %sums = OpIAdd %matrix %loaded %tens
    %floats = OpConvertUToF %float_matrix %sums
    %scaled = OpMatrixTimesScalar %float_matrix %floats %float_three
    %whole = OpConvertFToU %matrix %scaled
    %doubled = OpMatrixTimesScalar %matrix %whole %two
    %result = OpISub %matrix %doubled %lengths
    OpCooperativeMatrixStoreKHR %start %result %one %eight";

#[test]
fn arithmetic_applies_to_each_element_and_a_change_of_layout_transposes() {
    let shader = assembly(COMPUTE, &module(EIGHT_BY_EIGHT, ELEMENTWISE));
    let shader = Shader { required_subgroup_size: Some(64), ..shader };
    check_words(&gpu_without_validation(), &shader, |index| {
        (index % 8 * 8 + index / 8 + 10) * 6 - 1
    });
}

#[test]
fn a_workgroup_that_ends_within_a_subgroup_is_refused_by_name() {
    let message = in_child(Settings::default(), || {
        let text = module(EIGHT_BY_EIGHT, ELEMENTWISE).replace("LocalSize 64", "LocalSize 24");
        assert!(gpu_without_validation().compute_pipeline(&assembly(COMPUTE, &text), &[]).is_err());
    });
    assert!(message.contains("a multiple of the subgroup size"), "{message}");
}
