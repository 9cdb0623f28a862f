//! The shader clock.

use cranepipe_tests::*;

#[test]
fn each_reading_of_the_clock_is_fresh_and_none_is_earlier_than_the_last() {
    // The loop ends only if its reading is neither hoisted nor shared with the one before it.
    let text = "#version 450
        #extension GL_ARB_gpu_shader_int64 : require
        #extension GL_ARB_shader_clock : require
        #extension GL_EXT_shader_realtime_clock : require
        layout(local_size_x = 20) in;
        layout(binding = 0) buffer Times { uint64_t times[][3]; };
        void main() {
            uint64_t first = clockRealtimeEXT();
            uint64_t second = first;
            for (uint turn = 0; turn < 100000000 && second == first; turn++) second = clockARB();
            times[gl_GlobalInvocationID.x] =
                uint64_t[](first, second, packUint2x32(clockRealtime2x32EXT()));
        }";
    let gpu = gpu();
    let mut previous_dispatch = 0;
    for _ in 0..2 {
        let mut times = vec![[0u64; 3]; 40];
        gpu.compute(&glsl(COMPUTE, text), [2, 1, 1], &mut [&mut times]);
        for &[first, second, third] in &times {
            assert!(previous_dispatch < first && first < second && second <= third, "{times:?}");
        }
        previous_dispatch = times.iter().map(|readings| readings[2]).max().unwrap();
    }
}
