//! Reductions, transposition and functions of each element of cooperative matrices, against plain Rust.

use cranepipe_tests::*;

use super::module;

/// `%fold` is neither commutative nor associative, so its result shows the order of a reduction.
const FUNCTIONS: &str = "%pair_type = OpTypeFunction %uint %uint %uint
    %element_type = OpTypeFunction %uint %uint %uint %uint %uint %uint
    %fold = OpFunction %uint None %pair_type
    %first = OpFunctionParameter %uint
    %second = OpFunctionParameter %uint
    %fold_entry = OpLabel
    %square = OpIMul %uint %first %first
    %folded = OpISub %uint %square %second
    OpReturnValue %folded
    OpFunctionEnd
    %upper_only = OpFunction %uint None %element_type
    %row = OpFunctionParameter %uint
    %column = OpFunctionParameter %uint
    %element = OpFunctionParameter %uint
    %scale = OpFunctionParameter %uint
    %other = OpFunctionParameter %uint
    %upper_entry = OpLabel
    %is_lower = OpUGreaterThan %bool %row %column
    OpSelectionMerge %upper None
    OpBranchConditional %is_lower %lower %upper
    %lower = OpLabel
    OpReturnValue %row
    %upper = OpLabel
    %scaled = OpIMul %uint %element %scale
    %sum = OpIAdd %uint %scaled %other
    OpReturnValue %sum
    OpFunctionEnd";

/// Where the result starts in the buffer, past the largest matrix.
const RESULT: usize = 1024;

fn input(index: usize) -> u32 {
    (index as u32).wrapping_mul(0x9e37_79b9) >> 7
}

/// One subgroup loads `%loaded`, of type `%from`, and stores `%result`, of type `%to`.
fn shader(size: u32, from: [usize; 2], to: [usize; 2], body: &str) -> Shader {
    let [[rows, columns], [to_rows, to_columns]] = [from, to];
    let declarations = format!(
        "%three = OpConstant %uint 3
        %rows = OpConstant %uint {rows}
        %columns = OpConstant %uint {columns}
        %to_rows = OpConstant %uint {to_rows}
        %to_columns = OpConstant %uint {to_columns}
        %result_index = OpConstant %uint {RESULT}
        %from = OpTypeCooperativeMatrixKHR %uint %three %rows %columns %two
        %to = OpTypeCooperativeMatrixKHR %uint %three %to_rows %to_columns %two
        {FUNCTIONS}"
    );
    let body = format!(
        "%start = OpAccessChain %word_pointer %buffer %zero %zero
        %end = OpAccessChain %word_pointer %buffer %zero %result_index
        %loaded = OpCooperativeMatrixLoadKHR %from %start %zero %columns
        {body}
        OpCooperativeMatrixStoreKHR %end %result %zero %to_columns"
    );
    let text = module(&declarations, &body).replace("LocalSize 64", &format!("LocalSize {size}"));
    Shader { required_subgroup_size: Some(size), ..assembly(COMPUTE, &text) }
}

/// Checks each element of the result, by its row and column, at each subgroup size.
fn check(from: [usize; 2], to: [usize; 2], body: &str, expected: impl Fn(usize, usize) -> u32) {
    let gpu = gpu_without_validation();
    let expected: Vec<_> = (0..to[0] * to[1]).map(|at| expected(at / to[1], at % to[1])).collect();
    for size in [4, 8, 16, 32, 64] {
        let mut bytes: Vec<u8> = (0..2 * RESULT).flat_map(|at| input(at).to_le_bytes()).collect();
        gpu.compute(&shader(size, from, to, body), [1; 3], &mut [&mut bytes]);
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(&bytes);
        assert_eq!(words[RESULT..][..expected.len()], expected, "{body}, {from:?}, size {size}");
        let mut later = RESULT + expected.len()..2 * RESULT;
        assert!(later.all(|at| words[at] == input(at)), "{body} writes past {to:?}, size {size}");
    }
}

fn fold_in_pairs(numbers: &[u32]) -> u32 {
    if let &[only] = numbers {
        return only;
    }
    let (first, second) = numbers.split_at(numbers.len() / 2);
    fold_in_pairs(first).wrapping_pow(2).wrapping_sub(fold_in_pairs(second))
}

#[test]
fn a_reduction_combines_pairs_across_and_then_down_at_every_subgroup_size() {
    // The mode, the two matrices, and the rows and columns that become one element.
    for (mode, from, to, [height, width]) in [
        (1, [8, 16], [8, 16], [1, 16]),
        (1, [16, 8], [16, 16], [1, 8]),
        (2, [16, 8], [16, 8], [16, 1]),
        (2, [8, 16], [16, 16], [8, 1]),
        (3, [8, 8], [8, 8], [8, 8]),
        (3, [8, 16], [16, 8], [8, 16]),
        (3, [8, 8], [24, 24], [8, 8]),
        (4, [16, 16], [8, 8], [2, 2]),
    ] {
        let body = format!("%result = OpCooperativeMatrixReduceNV %to %loaded {mode} %fold");
        check(from, to, &body, |row, column| {
            let [top, left] = [row * height % from[0], column * width % from[1]];
            let of_row = |row: usize| {
                let first = row * from[1] + left;
                fold_in_pairs(&(first..first + width).map(input).collect::<Vec<_>>())
            };
            fold_in_pairs(&(top..top + height).map(of_row).collect::<Vec<_>>())
        });
    }
}

#[test]
fn a_function_of_each_element_gets_its_place_and_the_other_operands() {
    let body = "%same = OpCooperativeMatrixConvertNV %to %loaded
        %result = OpCooperativeMatrixPerElementOpNV %to %loaded %upper_only %ten %same";
    check([16, 8], [16, 8], body, |row, column| match row > column {
        true => row as u32,
        false => input(row * 8 + column) * 11,
    });
}

#[test]
fn a_transposition_swaps_rows_and_columns() {
    let body = "%result = OpCooperativeMatrixTransposeNV %to %loaded";
    check([8, 16], [16, 8], body, |row, column| input(column * 16 + row));
}

#[test]
fn a_matrix_whose_sides_are_not_powers_of_two_is_loaded_and_stored_whole() {
    let body = "%result = OpIAdd %to %loaded %loaded";
    check([24, 8], [24, 8], body, |row, column| 2 * input(row * 8 + column));
    check([8, 40], [8, 40], body, |row, column| 2 * input(row * 40 + column));
}

#[test]
fn a_result_of_the_wrong_size_or_a_function_of_the_wrong_kind_is_refused() {
    let message = in_child(Settings::default(), || {
        for body in [
            "%result = OpCooperativeMatrixTransposeNV %to %loaded",
            "%result = OpCooperativeMatrixReduceNV %to %loaded 4 %fold",
            "%result = OpCooperativeMatrixReduceNV %to %loaded 5 %fold",
            "%result = OpCooperativeMatrixPerElementOpNV %to %loaded %fold",
        ] {
            let shader = shader(16, [8, 16], [8, 16], body);
            assert!(gpu_without_validation().compute_pipeline(&shader, &[]).is_err(), "{body}");
        }
    });
    assert!(message.contains("wrong number of arguments"), "{message}");
}
