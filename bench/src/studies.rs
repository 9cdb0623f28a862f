//! Reports on how one driver behaves as threads, vector width and the size of the work change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::child::Run;
use crate::machine;
use crate::measure::{Driver, Effort, measure};
use crate::need::Skipped;
use crate::table::{Table, figure};
use crate::workloads::{self, MATRIX_OPERATIONS, SAXPY_BYTES, TENFOLD, Workload};

const THREADS: &str = "CRANEPIPE_THREADS";
const SIMD: &str = "CRANEPIPE_SIMD";
const WIDTHS: [usize; 3] = [128, 256, 512];
const THREAD_COUNTS: [usize; 3] = [1, 2, 7];

fn runs(workload: &Workload, drivers: &[Driver], effort: Effort) -> Result<Vec<Run>> {
    (measure(workload, drivers, effort).into_iter().zip(drivers))
        .map(|(run, driver)| run.with_context(|| format!("{} on {}", workload.name, driver.name)))
        .collect()
}

pub fn seconds(workload: &Workload, drivers: &[Driver], effort: Effort) -> Result<Vec<f64>> {
    Ok(runs(workload, drivers, effort)?.iter().map(|run| run.seconds).collect())
}

/// Gives a skipped workload its row, and passes on any other error.
fn unless_skipped<T>(result: Result<T>, workload: &Workload, table: &Table) -> Result<Option<T>> {
    if let Err(error) = &result
        && let Some(skipped) = error.downcast_ref::<Skipped>()
    {
        table.row(&[workload.name.to_string(), skipped.to_string()]);
        return Ok(None);
    }
    result.map(Some)
}

/// The serial share of some work that `count` threads do `gain` times as fast, by Amdahl's law.
fn serial_percent(gain: f64, count: usize) -> f64 {
    100.0 * (count as f64 / gain - 1.0) / (count as f64 - 1.0)
}

/// The speed-up from one thread to `count`, and two serial fractions. That from the speed-up counts
/// waiting for memory as serial work, and that from the busy cores counts only idle ones.
pub fn threads(
    workloads: &[&Workload],
    driver: &Driver,
    count: usize,
    effort: Effort,
) -> Result<()> {
    let many = format!("{count} threads ms");
    let headings =
        ["workload", "1 thread ms", &many, "speed-up", "serial %", "busy cores", "serial %"];
    let table = Table::start(headings.map(String::from).into());
    for workload in workloads {
        let runs = runs(workload, &[driver.with(THREADS, 1), driver.with(THREADS, count)], effort);
        let Some(runs) = unless_skipped(runs, workload, &table)? else { continue };
        let speed_up = runs[0].seconds / runs[1].seconds;
        let busy_cores = Some(runs[1].busy_cores).filter(|&cores| cores > 0.0);
        let mut cells = vec![workload.name.to_string()];
        cells.extend(runs.iter().map(|run| figure(Some(run.seconds * 1e3))));
        for gain in [Some(speed_up), busy_cores] {
            cells.extend([gain, gain.map(|gain| serial_percent(gain, count))].map(figure));
        }
        table.row(&cells);
    }
    Ok(())
}

/// Returns whether every output is the same at each width and number of threads.
pub fn bits(workloads: &[&Workload], driver: &Driver, quick: bool, effort: Effort) -> Result<bool> {
    let mut settings = Vec::new();
    for (row, width) in WIDTHS.into_iter().enumerate() {
        for (column, threads) in THREAD_COUNTS.into_iter().enumerate() {
            // The diagonal has each width and each number of threads once.
            if !quick || row == column {
                settings.push((width, threads));
            }
        }
    }
    let mut headings = vec!["bits/threads".to_string()];
    headings.extend(
        settings.iter().map(|(width, threads)| format!("{:>8}", format!("{width}/{threads}"))),
    );
    headings.push("result".into());
    let table = Table::start(headings);
    let mut all_same = true;
    for workload in workloads {
        let hashes = output_hashes(workload, driver, &settings, effort);
        let Some(hashes) = unless_skipped(hashes, workload, &table)? else { continue };
        let same = hashes.iter().all(|&hash| hash == hashes[0]);
        all_same &= same;
        let mut cells = vec![workload.name.to_string()];
        cells.extend(hashes.iter().map(|hash| format!("{:08x}", hash >> 32)));
        cells.push(if same { "same" } else { "DIFFERENT" }.into());
        table.row(&cells);
    }
    Ok(all_same)
}

/// One line for each workload, from one step on two threads, which is quick even under emulation.
pub fn hashes(workloads: &[&Workload], driver: &Driver, effort: Effort) -> Result<()> {
    let effort = Effort { duration: Duration::ZERO, ..effort };
    for workload in workloads {
        let hashes = output_hashes(workload, driver, &[(WIDTHS[WIDTHS.len() - 1], 2)], effort)?;
        println!("{:016x} {}", hashes[0], workload.name);
    }
    Ok(())
}

/// A hash of the output at each width and number of threads. Every other setting reads it after one
/// step, and the rest after many, when specialised code has taken over.
fn output_hashes(
    workload: &Workload,
    driver: &Driver,
    settings: &[(usize, usize)],
    effort: Effort,
) -> Result<Vec<u64>> {
    let mut hashes = Vec::new();
    for (index, &(width, threads)) in settings.iter().enumerate() {
        let duration = if index % 2 == 0 { effort.duration } else { Duration::ZERO };
        let drivers = [driver.with(SIMD, width).with(THREADS, threads)];
        let run = measure(workload, &drivers, Effort { rounds: 1, duration, ..effort }).remove(0);
        let run =
            run.with_context(|| format!("{} at {width} bits on {threads} threads", workload.name))?;
        let mut hasher = DefaultHasher::new();
        run.output.hash(&mut hasher);
        hashes.push(hasher.finish());
    }
    Ok(hashes)
}

/// What ten times the shader, triangles, draws or pixels costs on each driver.
pub fn scaling(drivers: &[Driver], effort: Effort) -> Result<()> {
    let mut headings = vec!["ten times the".to_string()];
    headings.extend(
        drivers
            .iter()
            .flat_map(|driver| [format!("{} ms", driver.name), "then ms".into(), "factor".into()]),
    );
    let table = Table::start(headings);
    for (quantity, [small, large]) in TENFOLD {
        let before = seconds(workloads::find(small)?, drivers, effort)?;
        let after = seconds(workloads::find(large)?, drivers, effort)?;
        let mut cells = vec![quantity.to_string()];
        for (before, after) in before.into_iter().zip(after) {
            cells.extend([before * 1e3, after * 1e3, after / before].map(Some).map(figure));
        }
        table.row(&cells);
    }
    Ok(())
}

/// The matrix products against the machine's peak arithmetic, and streaming against its memory.
pub fn limits(drivers: &[Driver], threads: usize, effort: Effort) -> Result<()> {
    let arithmetic = machine::peak_operations_per_second(threads);
    let bandwidth = Some(machine::streaming_bytes_per_second(threads, SAXPY_BYTES));
    let mut headings = ["workload", "unit", "machine"].map(String::from).to_vec();
    headings.extend(drivers.iter().flat_map(|driver| [driver.name.clone(), "% of it".into()]));
    let table = Table::start(headings);
    for (name, unit, amount, peak) in [
        ("matmul", "GFLOP/s", MATRIX_OPERATIONS, arithmetic),
        ("matmul-blocked", "GFLOP/s", MATRIX_OPERATIONS, arithmetic),
        ("matmul-cooperative", "GFLOP/s", MATRIX_OPERATIONS, arithmetic),
        ("saxpy", "GB/s", SAXPY_BYTES, bandwidth),
    ] {
        let mut cells = vec![name.to_string(), unit.into(), figure(peak.map(|peak| peak / 1e9))];
        for time in seconds(workloads::find(name)?, drivers, effort)? {
            let rate = amount as f64 / time;
            cells.extend([Some(rate / 1e9), peak.map(|peak| 100.0 * rate / peak)].map(figure));
        }
        table.row(&cells);
    }
    Ok(())
}
