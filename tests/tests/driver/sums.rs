//! Atomic float sums, which workers gather by themselves once a shader is hot. The terms are small
//! whole numbers, so that every order gives the same bits.

use cranepipe_tests::*;

use crate::tuning::*;

const INVOCATIONS: usize = 1 << 13;
const CELLS: usize = 100;

/// `floats` and `words` are two bindings of one buffer: [`CELLS`] cells, then a word for each
/// invocation. `other` is a buffer of its own. All start as ones.
fn run(body: &str) -> [Vec<f32>; 2] {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Floats {{ float floats[]; }};
        layout(binding = 1) buffer Words {{ uint words[]; }};
        layout(binding = 2) buffer Other {{ float other[]; }};
        void main() {{ uint id = gl_GlobalInvocationID.x, own = id + {CELLS}; {body} }}"
    );
    let gpu = gpu();
    let [both, other] =
        [CELLS + INVOCATIONS, CELLS].map(|length| gpu.buffer_with(&vec![1.0_f32; length]).unwrap());
    let bindings = [(0, &both), (1, &both), (2, &other)]
        .map(|(number, buffer)| Binding::storage_buffer(number, buffer));
    // The second dispatch reuses the first one's memory.
    for _ in 0..2 {
        gpu.dispatch(&glsl(COMPUTE, &source), [INVOCATIONS as u32 / 64, 1, 1], &bindings);
    }
    [both.read(), other.read()]
}

#[test]
fn scattered_and_shared_sums_reach_each_buffer() {
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        // Some of the first are out of bounds, and only a third of the lanes take the second.
        let [both, other] = run(
            "atomicAdd(other[id * 7 % 113], id % 5); if (id % 3 == 0) atomicAdd(floats[3], 2.0);",
        );
        let mut expected = vec![1.0; CELLS];
        for id in 0..INVOCATIONS {
            if let Some(cell) = expected.get_mut(id * 7 % 113) {
                *cell += 2.0 * (id % 5) as f32;
            }
        }
        assert_eq!(other, expected);
        assert_eq!(both[2..5], [1.0, 1.0 + 4.0 * INVOCATIONS.div_ceil(3) as f32, 1.0]);
        bytemuck::cast_slice(&other).to_vec()
    });
}

#[test]
fn an_invocation_sees_its_own_sum_through_another_binding_and_may_replace_it() {
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        let [both, _] = run("atomicAdd(floats[own], 2.0);
            float seen = uintBitsToFloat(words[own]);
            atomicAdd(floats[own], 100.0);
            words[own] = floatBitsToUint(seen * 10.0);
            atomicAdd(floats[own], 4.0);");
        // 1 becomes 34, and then 364.
        assert!(both[CELLS..].iter().all(|&word| word == 364.0));
        bytemuck::cast_slice(&both).to_vec()
    });
}
