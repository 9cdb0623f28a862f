//! The profile, as one HTML page that needs no other file and no script.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cranepipe_check::counting::{Count, CountedShader};
use cranepipe_spirv::Module;
use html_escape::encode_text;

use super::{count_lines, has_lines, how_to_add_lines};

const STYLE: &str = include_str!("page.css");
/// The shaders whose listings start open.
const OPEN_LISTINGS: usize = 3;
/// Longer runs of lines without a count are left out, since a file may serve many shaders.
const CONTEXT_LINES: u32 = 3;
const OPCODES_SHOWN: usize = 24;
/// A smaller share of active lanes is marked.
const LOW_ACTIVITY: f64 = 50.0;

pub fn profile(shaders: &[CountedShader]) -> String {
    let mut shaders = Vec::from_iter(shaders);
    shaders.sort_by_key(|shader| Reverse(shader.time));
    let total: Duration = shaders.iter().map(|shader| shader.time).sum();
    let mut overview = String::new();
    let mut listings = String::new();
    for (index, shader) in shaders.iter().enumerate() {
        let name = encode_text(&shader.name);
        let milliseconds = shader.time.as_secs_f64() * 1e3;
        let share = percent(shader.time.as_nanos() as u64, total.as_nanos() as u64);
        let activity = activity(all_work(shader));
        overview += &format!(
            "<tr><td>{milliseconds:.2}<td class=bar style='--part:{share:.1}%'>{share:.1}%{activity}\
             <td class=text><a href='#shader-{index}'>{name}</a>\n"
        );
        let open = if index < OPEN_LISTINGS { " open" } else { "" };
        let listing = if has_lines(&shader.module) { source(shader) } else { blocks(shader) };
        listings += &format!(
            "<details{open}><summary>{name}, {milliseconds:.2} ms</summary>\
             <div id=shader-{index}>{listing}</div></details>\n"
        );
    }
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\
         <meta name=viewport content='width=device-width'><title>Shader profile</title>\n\
         <style>{STYLE}</style>\n<h1>Shader profile</h1>\n\
         <p>Times are summed over threads, and include the counting. Executions are those of single \
         invocations. Lanes are idle where invocations take different paths, or do not fill a batch.\n\
         <table><tr><th>ms<th>Share<th>Active lanes<th class=text>Shader\n{overview}</table>\n{listings}</html>\n"
    )
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// Each stretch counts by its length.
fn all_work(shader: &CountedShader) -> Count {
    let mut work = Count::default();
    for stretch in &shader.module.probes().stretches {
        let Count { executions, lanes } = shader.counts[stretch.counter];
        let length = shader.module.opcodes_in(stretch).len() as u64;
        work += Count { executions: executions * length, lanes: lanes * length };
    }
    work
}

fn activity(count: Count) -> String {
    match percent(count.executions, count.lanes) {
        _ if count.lanes == 0 => "<td>".into(),
        share @ ..LOW_ACTIVITY => format!("<td class=low>{share:.0}%"),
        share => format!("<td>{share:.0}%"),
    }
}

fn row(label: &str, count: Option<Count>, most: u64, text: &str) -> String {
    let text = encode_text(text);
    let Some(count) = count else {
        return format!("<tr><td class=label>{label}<td><td><td class=code>{text}\n");
    };
    let class = if count.executions == 0 { " class=unrun" } else { "" };
    format!(
        "<tr{class}><td class=label>{label}<td class=bar style='--part:{:.1}%'>{}{}<td class=code>{text}\n",
        percent(count.executions, most),
        count.executions,
        activity(count)
    )
}

fn table(label: &str, title: &str, rows: &str) -> String {
    let title = encode_text(title);
    format!(
        "<table><tr><th>{label}<th>Executions<th>Active lanes<th class=text>{title}\n{rows}</table>\n"
    )
}

fn source(shader: &CountedShader) -> String {
    let mut files = BTreeMap::<&str, BTreeMap<u32, Count>>::new();
    for (line, count) in count_lines(&shader.module, &shader.counts) {
        files.entry(&line.file).or_default().insert(line.number, count);
    }
    let most = files.values().flat_map(BTreeMap::values).map(|it| it.executions).max().unwrap_or(0);
    let listing = |(name, counts): (&str, BTreeMap<u32, Count>)| {
        let text = text_of(&shader.module, name).unwrap_or_default();
        let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').lines());
        let line_at = |number: u32| lines.get(number.checked_sub(1)? as usize).copied();
        let around = |&number: &u32| {
            number.saturating_sub(CONTEXT_LINES)..=number.saturating_add(CONTEXT_LINES)
        };
        let is_known = |number: &u32| counts.contains_key(number) || line_at(*number).is_some();
        let shown: BTreeSet<u32> = counts.keys().flat_map(around).filter(is_known).collect();
        let row_at = |&number: &u32| {
            let follows_gap = shown.range(..number).next_back().is_some_and(|&it| it + 1 < number);
            let gap = if follows_gap { row("⋮", None, most, "") } else { String::new() };
            let text = line_at(number).unwrap_or("");
            gap + &row(&number.to_string(), counts.get(&number).copied(), most, text)
        };
        table("Line", name, &shown.iter().map(row_at).collect::<String>())
    };
    files.into_iter().map(listing).collect()
}

/// What the module carries is what was compiled, so it comes before what the file holds now.
fn text_of(module: &Module, name: &str) -> Option<String> {
    let carried =
        module.source_texts().into_iter().find(|(file, text)| file == name && !text.is_empty());
    let Some((_, text)) = carried else {
        return std::fs::metadata(name)
            .ok()?
            .is_file()
            .then(|| std::fs::read_to_string(name).ok())?;
    };
    // For SPIR-V 1.0, glslang puts its own options before the text.
    let own_text =
        text.split_once("#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
    Some(own_text.map_or(text.as_str(), |(_, own_text)| own_text).into())
}

fn blocks(CountedShader { module, counts, .. }: &CountedShader) -> String {
    let stretches = &module.probes().stretches;
    let most =
        stretches.iter().map(|stretch| counts[stretch.counter].executions).max().unwrap_or(0);
    let mut rows = String::new();
    for stretch in stretches {
        let opcodes = module.opcodes_in(stretch);
        let (shown, others) = opcodes.split_at(opcodes.len().min(OPCODES_SHOWN));
        let mut text = shown.join(" ");
        if !others.is_empty() {
            text += &format!(" and {} more", others.len());
        }
        rows += &row(&format!("%{}", stretch.label), Some(counts[stretch.counter]), most, &text);
    }
    format!(
        "<p>For source lines, {}.\n{}",
        how_to_add_lines(module),
        table("Block", "Instructions", &rows)
    )
}
