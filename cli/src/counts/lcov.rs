//! Counts as an LCOV tracefile.

use std::collections::BTreeMap;

use cranepipe_check::counting::{Count, CountedShader};
use cranepipe_spirv::{Module, OneLine};

use super::count_lines;

#[derive(Default)]
struct SourceFile {
    lines: BTreeMap<u32, u64>,
    /// How often each way was taken, by the branch's line and its place among that line's.
    branches: BTreeMap<(u32, usize), Vec<u64>>,
}

pub fn tracefile(shaders: &[CountedShader]) -> String {
    // Entry points share their module's functions.
    let mut modules = BTreeMap::new();
    for CountedShader { hash, module, counts, .. } in shaders {
        let zeros = || (module, vec![Count::default(); counts.len()]);
        let (_, totals) = modules.entry(hash).or_insert_with(zeros);
        totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += count);
    }
    let mut files = BTreeMap::new();
    for (module, counts) in modules.into_values() {
        add_module(&mut files, module, &counts);
    }
    files.iter().map(|(name, file)| file.record(name)).collect()
}

fn add_module<'m>(files: &mut BTreeMap<&'m str, SourceFile>, module: &'m Module, counts: &[Count]) {
    for (line, count) in count_lines(module, counts) {
        *files.entry(&line.file).or_default().lines.entry(line.number).or_default() +=
            count.executions;
    }
    let mut branches_so_far = BTreeMap::<_, usize>::new();
    for branch in &module.probes().branches {
        let Some(line) = &branch.line else { continue };
        let place = branches_so_far.entry(line).or_default();
        let file = files.entry(&line.file).or_default();
        let ways = file.branches.entry((line.number, *place)).or_default();
        *place += 1;
        ways.resize(ways.len().max(branch.counters.len()), 0);
        for (way, count) in ways.iter_mut().zip(&counts[branch.counters.clone()]) {
            *way += count.executions;
        }
    }
}

impl SourceFile {
    fn record(&self, name: &str) -> String {
        let mut text = format!("TN:\nSF:{}\n", OneLine(name));
        for ((line, place), ways) in &self.branches {
            let was_reached = ways.iter().any(|&taken| taken > 0);
            for (way, taken) in ways.iter().enumerate() {
                let taken = if was_reached { taken.to_string() } else { "-".into() };
                text += &format!("BRDA:{line},{place},{way},{taken}\n");
            }
        }
        text += &summary(["BRF", "BRH"], self.branches.values().flatten());
        for (line, executions) in &self.lines {
            text += &format!("DA:{line},{executions}\n");
        }
        text + &summary(["LF", "LH"], self.lines.values()) + "end_of_record\n"
    }
}

fn summary<'a>([found, hit]: [&str; 2], counts: impl Iterator<Item = &'a u64> + Clone) -> String {
    let hits = counts.clone().filter(|&&count| count > 0).count();
    format!("{found}:{}\n{hit}:{hits}\n", counts.count())
}
