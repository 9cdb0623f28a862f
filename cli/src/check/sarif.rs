//! Reports as SARIF 2.1.0, which code hosts show on the line at fault.

use std::path::Path;

use cranepipe_check::{Kind, Record, RecordedParty};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const NOT_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Files under `root` are named from there, as code hosts expect.
pub fn log(records: &[Record], root: &Path) -> Value {
    let rules = Kind::ALL
        .map(|kind| json!({ "id": kind.name(), "shortDescription": { "text": kind.summary() } }));
    let mut results: Vec<_> = records.iter().map(|record| result(record, root)).collect();
    results.dedup();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "cranepipe", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": results,
        }],
    })
}

fn result(record: &Record, root: &Path) -> Value {
    let suppressions = record.is_suppressed.then(|| json!({ "kind": "external" }));
    json!({
        "ruleId": record.kind.name(),
        "level": "error",
        "message": { "text": literal(&record.text) },
        "locations": [location(&record.culprit, root)],
        "relatedLocations": Vec::from_iter(record.other.iter().map(|other| location(other, root))),
        "suppressions": Vec::from_iter(suppressions),
    })
}

fn location(party: &RecordedParty, root: &Path) -> Value {
    let mut location = json!({
        "logicalLocations": [{ "name": party.name, "fullyQualifiedName": party.description }],
    });
    if let Some((file, line)) = &party.file_and_line {
        location["physicalLocation"] = json!({ "artifactLocation": { "uri": uri(file, root) }, "region": { "startLine": line } });
    }
    location
}

fn uri(file: &str, root: &Path) -> String {
    let path = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file));
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let path = path.to_string_lossy().replace('\\', "/");
    format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_A_PATH))
}

/// In a message, brackets make a link and braces a placeholder.
fn literal(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    text.replace('{', "{{").replace('}', "}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_names() {
        let root = Path::new("/project");
        assert_eq!(uri("/project/my shaders/a#1.comp", root), "my%20shaders/a%231.comp");
        assert_eq!(uri("/elsewhere/a.comp", root), "file:///elsewhere/a.comp");
        assert_eq!(uri("javascript:go()", root), "javascript%3Ago%28%29");
        assert_eq!(literal("[a](b) {0}"), r"\[a\](b) {{0}}");
    }
}
