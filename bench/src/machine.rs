//! Measures what native code can get from this machine: fused multiply-adds and memory bandwidth.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

const ATTEMPTS: usize = 20;

/// The shortest time in which all threads, started together, each finish a task from `prepare`.
fn best_seconds<Task: FnMut()>(threads: usize, prepare: impl Fn() -> Task + Sync) -> f64 {
    let barrier = Barrier::new(threads);
    let time_attempts = || {
        let mut task = prepare();
        let attempt = |_| {
            barrier.wait();
            let start = Instant::now();
            task();
            start.elapsed().as_secs_f64()
        };
        (0..ATTEMPTS).map(attempt).collect::<Vec<_>>()
    };
    let times: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(time_attempts)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a measuring thread")).collect()
    });
    let slowest = |attempt: usize| times.iter().map(|thread| thread[attempt]).fold(0.0, f64::max);
    (0..ATTEMPTS).map(slowest).fold(f64::INFINITY, f64::min)
}

/// The rate of `a * x + y` over three arrays that hold `bytes` between them.
pub fn streaming_bytes_per_second(threads: usize, bytes: usize) -> f64 {
    let count = bytes / (3 * size_of::<f32>()) / threads;
    let seconds = best_seconds(threads, || {
        let [x, y, mut result] = [1.0f32, 2.0, 3.0].map(|value| vec![value; count]);
        move || {
            for ((result, x), y) in result.iter_mut().zip(black_box(&x)).zip(black_box(&y)) {
                *result = 1.5 * x + y;
            }
            black_box(&result);
        }
    });
    bytes as f64 / seconds
}

/// Single-precision operations, two for each fused multiply-add, with the CPU's widest vectors.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "running code for a CPU feature that was detected at run time")]
pub fn peak_operations_per_second(threads: usize) -> Option<f64> {
    use std::arch::x86_64::{_mm256_fmadd_ps, _mm256_set1_ps, _mm512_fmadd_ps, _mm512_set1_ps};

    /// Enough independent sums to hide the latency of two units, and few enough for 16 registers.
    const CHAINS: usize = 12;
    const STEPS: usize = 4_000_000;

    macro_rules! chains {
        ($name:ident, $feature:literal, $splat:ident, $fused:ident) => {
            #[target_feature(enable = $feature)]
            fn $name() {
                let half = black_box($splat(0.5));
                let mut sums = black_box([half; CHAINS]);
                for _ in 0..STEPS {
                    for sum in &mut sums {
                        *sum = $fused(*sum, half, half);
                    }
                }
                black_box(sums);
            }
        };
    }
    chains!(with_512_bits, "avx512f", _mm512_set1_ps, _mm512_fmadd_ps);
    chains!(with_256_bits, "avx,fma", _mm256_set1_ps, _mm256_fmadd_ps);

    let (lanes, kernel): (usize, unsafe fn()) = if is_x86_feature_detected!("avx512f") {
        (16, with_512_bits)
    } else if is_x86_feature_detected!("fma") {
        (8, with_256_bits)
    } else {
        return None;
    };
    // SAFETY: the CPU has the features of the chosen kernel.
    let task = || unsafe { kernel() };
    Some((2 * lanes * CHAINS * STEPS * threads) as f64 / best_seconds(threads, || task))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn peak_operations_per_second(_threads: usize) -> Option<f64> {
    None
}
