//! What the reports have in common: escaping, grouping, and the choice of results to show in full.

use std::collections::BTreeMap;

use deqp_runner::RunnerStatus;

use crate::record::{Record, Records};
use crate::terminal::printable;

/// Makes text safe in an element or a quoted attribute, of XML or HTML.
pub fn escape(text: &str) -> String {
    // Escaping for an attribute also hides the line ends, which a log is better off keeping.
    let text = printable(text);
    let lines = text.split('\n').map(xml::escape::escape_str_attribute);
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether a result is worth showing with its log.
pub fn is_notable(record: &Record) -> bool {
    !matches!(record.status, RunnerStatus::Pass | RunnerStatus::Skip)
}

pub fn by_group(records: &Records) -> BTreeMap<&str, Vec<&Record>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for record in records.values() {
        groups.entry(record.group()).or_default().push(record);
    }
    groups
}
