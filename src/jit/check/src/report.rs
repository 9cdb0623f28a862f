//! Collects the faults that generated code finds, and reports each site once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cranepipe_host::print_text;
use cranepipe_host::sync::{Mutex, PerProcess};
use cranepipe_ir::Stage;

use crate::site::{Fault, Purpose, Site, SiteName};
use crate::{Message, Report, Robustness, Sender, StageRobustness};

/// Stands for one pipeline in reports. While checked code runs, `Bindings::observer` is zero or holds
/// [`Arc::as_ptr`] of a live one.
pub struct Observer {
    pub robustness: Robustness,
    pub stages: Vec<(Stage, StageRobustness)>,
    /// Empty if the pipeline has no name.
    pub pipeline_name: Box<dyn Fn() -> String + Send + Sync>,
    pub send: Box<Sender>,
}

struct Finding {
    observer: Option<Arc<Observer>>,
    invocation: [u32; 3],
    words: [u32; 3],
    count: u64,
}

#[derive(Default)]
struct Findings {
    pending: BTreeMap<SiteName, Finding>,
    reported: BTreeSet<SiteName>,
    printed: Vec<(Option<Arc<Observer>>, String)>,
}

static FINDINGS: PerProcess<Mutex<Findings>> = PerProcess::new(Mutex::default);

/// # Safety
/// `address` is as [`Observer`] says.
pub(crate) unsafe fn observer_at(address: u64) -> Option<Arc<Observer>> {
    let pointer = address as *const Observer;
    // SAFETY: the pointer came from a live `Arc`, and this takes a share of its own.
    (address != 0).then(|| unsafe {
        Arc::increment_strong_count(pointer);
        Arc::from_raw(pointer)
    })
}

impl Observer {
    fn defines(&self, stage: Stage, fault: Fault, origin: u32) -> bool {
        let asked = self.stages.iter().find(|(each, _)| *each == stage);
        let asked = asked.map(|&(_, robustness)| robustness).unwrap_or_default();
        asked.defines(self.robustness, fault, origin)
    }
}

cranepipe_abi::shader_abi! {
    /// Called by generated code for the lowest faulting lane of a batch. The first argument is a [`SiteName`]
    /// whose free byte counts the faulting lanes, and the next three each pack two words.
    ///
    /// # Safety
    /// `observer` is as [`Observer`] says.
    pub(crate) unsafe fn record(
        site_and_lane_count: u64,
        invocation_x_and_y: u64,
        invocation_z_and_first_word: u64,
        second_and_third_words: u64,
        observer: u64,
    ) -> u64 {
        let unpack = |pair: u64| [pair as u32, (pair >> 32) as u32];
        let name = SiteName::from_bits(site_and_lane_count);
        let count = (site_and_lane_count >> 32) as u8;
        let [x, y] = unpack(invocation_x_and_y);
        let [z, first] = unpack(invocation_z_and_first_word);
        let [second, third] = unpack(second_and_third_words);
        // SAFETY: the caller's promise.
        let observer = unsafe { observer_at(observer) };
        let Some(site) = Site::find(name) else { return 0 };
        let Purpose::Check(fault) = site.purpose else { return 0 };
        if observer.as_ref().is_some_and(|observer| observer.defines(site.identity.stage, fault, third))
        {
            return 0;
        }
        let findings = &mut *FINDINGS.lock();
        if !findings.reported.contains(&name) {
            let new = Finding {
                observer,
                invocation: [x, y, z],
                words: [first, second, third],
                count: count.into(),
            };
            // Keeping the lowest invocation makes the report the same at any thread count.
            let order = |finding: &Finding| {
                let [x, y, z] = finding.invocation;
                ([z, y, x], finding.words)
            };
            let merged = match findings.pending.remove(&name) {
                Some(old) => {
                    Finding { count: old.count + new.count, ..std::cmp::min_by_key(old, new, order) }
                }
                None => new,
            };
            findings.pending.insert(name, merged);
        }
        0
    }
}

pub(crate) fn queue_print(observer: Option<Arc<Observer>>, text: String) {
    FINDINGS.lock().printed.push((observer, text));
}

/// Reports what has been found and printed so far. Call it when a submission ends, before the program
/// can learn that it has.
pub fn flush() {
    let mut findings = FINDINGS.lock();
    let pending = std::mem::take(&mut findings.pending);
    let printed = std::mem::take(&mut findings.printed);
    findings.reported.extend(pending.keys());
    drop(findings);

    for (observer, text) in printed {
        let text = text.trim_end_matches('\n');
        print_text(&format!("{text}\n"));
        if let Some(observer) = observer {
            (observer.send)(Message::Print, text);
        }
    }
    let mut reports = Vec::new();
    for (name, finding) in pending {
        if let Some(site) = Site::find(name)
            && let Purpose::Check(fault) = site.purpose
        {
            let order = (site.identity.hash, site.source);
            reports.push((order, finding.report(&site, fault), finding.observer));
        }
    }
    // Shaders are numbered as threads finish compiling them, which is no order to show.
    reports.sort_by_cached_key(|(order, report, _)| (*order, report.to_string()));
    for (_, report, observer) in reports {
        report.publish(observer.as_ref().map(|observer| &*observer.send));
    }
}

impl Finding {
    fn report(&self, site: &Site, fault: Fault) -> Report {
        let name =
            self.observer.as_ref().map(|observer| (observer.pipeline_name)()).unwrap_or_default();
        let pipeline = if name.is_empty() { name } else { format!("in pipeline {name:?} ") };
        let times = if self.count == 1 { "once".into() } else { format!("{} times", self.count) };

        let invocation = site.describe_invocation(self.invocation);
        let what = site.describe(fault, self.words);
        Report {
            kind: fault.kind(),
            description: format!("{what}; {pipeline}at {invocation}; {times}"),
            culprit: site.party(),
            other: None,
        }
    }
}
