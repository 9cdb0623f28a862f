//! Buffers that a shader only accumulates into, which workers keep their own copies of once it is hot.

use cranepipe_tests::*;

use crate::tuning::*;

const INVOCATIONS: u32 = 1 << 16;
const BINS: usize = 200;
const DISPATCHES: u32 = 2;

fn key(index: u32) -> u32 {
    index.wrapping_mul(2_654_435_761)
}

/// Runs `update` on `bins[key % 211]`, so that some updates are out of bounds.
fn accumulate(element: &str, update: &str, initial: u32) -> Vec<u32> {
    let shader = glsl(
        COMPUTE,
        &format!(
            "#version 450
            layout(local_size_x = 256) in;
            layout(binding = 0) buffer Bins {{ {element} bins[]; }};
            void main() {{
                uint key = gl_GlobalInvocationID.x * 2654435761u;
                {update}(bins[key % 211], {element}(key));
            }}"
        ),
    );
    let gpu = gpu();
    let mut bins = vec![initial; BINS];
    for _ in 0..DISPATCHES {
        gpu.compute(&shader, [INVOCATIONS / 256, 1, 1], &mut [&mut bins]);
    }
    bins
}

fn expected(initial: u32, update: impl Fn(u32, u32) -> u32) -> Vec<u32> {
    let mut bins = vec![initial; BINS];
    for key in (0..DISPATCHES).flat_map(|_| 0..INVOCATIONS).map(key) {
        if let Some(bin) = bins.get_mut(key as usize % 211) {
            *bin = update(*bin, key);
        }
    }
    bins
}

#[test]
fn sums_add_to_what_the_buffer_held() {
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        let bins = accumulate("uint", "atomicAdd", 7);
        assert_eq!(bins, expected(7, u32::wrapping_add));
        bytemuck::cast_slice(&bins).to_vec()
    });
}

#[test]
fn signed_minimums_keep_their_sign() {
    let minimum = |a: u32, b: u32| (a as i32).min(b as i32) as u32;
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        let bins = accumulate("int", "atomicMin", 5);
        assert_eq!(bins, expected(5, minimum));
        bytemuck::cast_slice(&bins).to_vec()
    });
}

#[test]
fn a_counter_whose_old_values_are_used_hands_out_each_once() {
    let shader = glsl(
        COMPUTE,
        "#version 450
        layout(local_size_x = 256) in;
        layout(binding = 0) buffer Counters { uint counters[2]; };
        layout(binding = 1) buffer Tickets { uint tickets[]; };
        void main() {
            uint index = gl_GlobalInvocationID.x;
            tickets[index] = atomicAdd(counters[index % 2], 1) * 2 + index % 2;
        }",
    );
    assert_tuning_keeps_the_bits(&[TUNED_COMPUTE], || {
        let mut tickets = vec![0u32; INVOCATIONS as usize];
        gpu().compute(&shader, [INVOCATIONS / 256, 1, 1], &mut [&mut vec![0u32; 2], &mut tickets]);
        tickets.sort_unstable();
        assert!(tickets.iter().copied().eq(0..INVOCATIONS));
        bytemuck::cast_slice(&tickets).to_vec()
    });
}
