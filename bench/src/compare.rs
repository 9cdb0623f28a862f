//! The main report: one driver's times, speed ratios and memory beside its peers'.

use std::path::Path;

use anyhow::Result;

use crate::measure::{Driver, Effort, measure};
use crate::picture;
use crate::table::{Table, figure, geometric_mean};
use crate::verdict::{Verdict, judge};
use crate::workloads::{Check, Group, Workload};

/// The first of `drivers` is the subject. Returns whether all its results were right.
pub fn compare(
    workloads: &[&Workload],
    drivers: &[Driver],
    effort: Effort,
    pictures: Option<&Path>,
) -> Result<bool> {
    let mut all_right = true;
    for group in workloads.chunk_by(|left, right| left.group == right.group) {
        let table = Table::start(headings(group[0].group, drivers));
        let mut all_ratios = Vec::new();
        let mut notes = Vec::new();
        for workload in group {
            let runs = measure(workload, drivers, effort);
            let verdicts: Vec<_> =
                (0..runs.len()).map(|index| judge(workload.check, &runs, index)).collect();
            all_right &= !verdicts[0].is_wrong();
            let runs: Vec<_> = runs.iter().map(|run| run.as_ref().ok()).collect();
            for ((driver, verdict), run) in drivers.iter().zip(&verdicts).zip(&runs) {
                let note = match verdict {
                    Verdict::Wrong(reason) => Some(reason.clone()),
                    Verdict::Skipped(skipped) => Some(skipped.to_string()),
                    _ => None,
                };
                if let Some(note) = note
                    && driver.name != drivers[0].name
                {
                    notes.push(format!("{} on {}: {note}", workload.name, driver.name));
                }
                if let Some(folder) = pictures
                    && let Some(run) = run
                    && let Check::Picture(size) = workload.check
                {
                    picture::save(
                        &folder.join(format!("{}-{}.png", workload.name, driver.name)),
                        &run.output,
                        size,
                    )?;
                }
            }
            let times: Vec<_> = runs.iter().map(|run| run.map(|run| run.seconds * 1e3)).collect();
            let ratios = speed_ratios(&times);
            let memory: Vec<_> = runs
                .iter()
                .map(|run| run.map_or("-".into(), |run| run.peak_mebibytes().to_string()))
                .collect();
            let mut cells = vec![workload.name.to_string()];
            cells.extend(times.iter().chain(&ratios).copied().map(figure));
            cells.extend([memory.join(" / "), verdicts[0].to_string()]);
            table.row(&cells);
            all_ratios.push(ratios);
        }
        if matches!(
            group[0].group,
            Group::Compute | Group::Render | Group::Stages | Group::Programs
        ) && drivers.len() > 1
            && group.len() > 1
        {
            let mut cells = vec![String::new(); 1 + drivers.len()];
            cells[0] = "geometric mean".into();
            let mean = |column: usize| {
                figure(geometric_mean(all_ratios.iter().map(|ratios| ratios[column])))
            };
            cells.extend((0..all_ratios[0].len()).map(mean));
            table.row(&cells);
        }
        for note in notes {
            println!("\n{note}");
        }
    }
    Ok(all_right)
}

fn headings(group: Group, drivers: &[Driver]) -> Vec<String> {
    let mut headings = vec![group.name().to_string()];
    headings.extend(drivers.iter().map(|driver| format!("{} ms", driver.name)));
    headings.extend(drivers[1..].iter().map(|peer| format!("x {}", peer.name)));
    if drivers.len() > 2 {
        headings.push("x faster peer".into());
    }
    headings.extend(["peak memory, MiB".into(), "result".into()]);
    headings
}

/// How many times faster the first is than each other, and than the fastest of several others.
fn speed_ratios(times: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut ratios: Vec<_> = times[1..].iter().map(|&peer| Some(peer? / times[0]?)).collect();
    if ratios.len() > 1 {
        ratios.push(ratios.iter().flatten().copied().reduce(f64::min));
    }
    ratios
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_ratio_is_to_the_faster_peer_that_ran() {
        let ratios = super::speed_ratios(&[Some(2.0), Some(10.0), None, Some(6.0)]);
        assert_eq!(ratios, [Some(5.0), None, Some(3.0), Some(3.0)]);
    }
}
