//! Reads back the counts of every process and thread.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cranepipe_host::replace_file;
use cranepipe_spirv::{Module, ShaderIdentity};
use serde::{Deserialize, Serialize};

use super::book::{EXTENSION, HEADER_WORDS, METER_WORDS};
use super::meters::Meter;
use crate::saving;

const DESCRIPTION_EXTENSION: &str = "json";

#[derive(Serialize, Deserialize)]
struct Description {
    id: u64,
    hash: String,
    name: String,
    meters: Vec<Meter>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// How many invocations came by.
    pub executions: u64,
    /// The lanes of their batches, idle ones included.
    pub lanes: u64,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.executions += other.executions;
        self.lanes += other.lanes;
    }
}

/// One entry point of a module.
pub struct CountedShader {
    pub name: String,
    pub hash: String,
    pub module: Module,
    /// Summed over threads.
    pub time: Duration,
    /// For each counter of the module's probes.
    pub counts: Vec<Count>,
}

pub(super) fn describe(
    folder: &Path,
    id: u64,
    identity: &ShaderIdentity,
    meters: Vec<Meter>,
) -> io::Result<()> {
    saving::save(folder, identity.hash, identity.module.words())?;
    let description =
        Description { id, hash: identity.hash.to_string(), name: identity.to_string(), meters };
    let path = folder.join(format!("{id:016x}.{DESCRIPTION_EXTENSION}"));
    replace_file(&path, &serde_json::to_vec(&description)?)
}

/// Every shader that a pipeline was made of, in the order of their names.
pub fn read_folder(folder: &Path) -> io::Result<Vec<CountedShader>> {
    let entries = std::fs::read_dir(folder)?;
    let paths: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    let with = |extension| {
        paths.iter().filter(move |path| path.extension().is_some_and(|it| it == extension))
    };
    let mut descriptions = BTreeMap::new();
    let mut shaders = BTreeMap::new();
    for path in with(DESCRIPTION_EXTENSION) {
        let description: Description = serde_json::from_slice(&std::fs::read(path)?)?;
        if let Entry::Vacant(place) = shaders.entry(description.name.clone()) {
            place.insert(CountedShader::uncounted(folder, &description)?);
        }
        descriptions.insert(description.id, description);
    }
    for path in with(EXTENSION) {
        let words = bytemuck::pod_collect_to_vec(&std::fs::read(path)?);
        for (id, time, readings) in pages_in(&words) {
            if let Some(Description { name, meters, .. }) = descriptions.get(&id) {
                let shader = shaders.get_mut(name).expect("each description has its shader");
                shader.add(time, meters, readings);
            }
        }
    }
    shaders.values_mut().for_each(CountedShader::find_last_ways);
    Ok(shaders.into_values().collect())
}

impl CountedShader {
    fn uncounted(folder: &Path, Description { hash, name, .. }: &Description) -> io::Result<Self> {
        let bytes = std::fs::read(saving::module_path(folder, hash))?;
        let module =
            Module::parse(&bytemuck::pod_collect_to_vec(&bytes)).map_err(io::Error::other)?;
        let counts = vec![Count::default(); module.probes().counters];
        Ok(Self { name: name.clone(), hash: hash.clone(), module, time: Duration::ZERO, counts })
    }

    /// A process may have been killed between two counts, so the difference stops at zero.
    fn find_last_ways(&mut self) {
        for branch in &self.module.probes().branches {
            if let [others @ .., last] = &mut self.counts[branch.counters.clone()] {
                let taken = others.iter().map(|way| way.executions).sum();
                last.executions = last.executions.saturating_sub(taken);
            }
        }
    }

    fn add(&mut self, time: Duration, meters: &[Meter], readings: &[[u64; METER_WORDS]]) {
        self.time += time;
        for (meter, &[executions, lanes]) in meters.iter().zip(readings) {
            for (&counter, &times) in meter {
                self.counts[counter as usize] +=
                    Count { executions: executions * times, lanes: lanes * times };
            }
        }
    }
}

/// The id, the time and the meters' readings of each page in a book.
fn pages_in(mut words: &[u64]) -> impl Iterator<Item = (u64, Duration, &[[u64; METER_WORDS]])> {
    std::iter::from_fn(move || {
        let start = words.iter().position(|&word| word != 0)?;
        let (&[id, meters, nanoseconds], rest) =
            words[start..].split_first_chunk::<HEADER_WORDS>()?;
        let (page, rest) = rest.split_at_checked(meters as usize * METER_WORDS)?;
        words = rest;
        Some((id, Duration::from_nanos(nanoseconds), page.as_chunks().0))
    })
}
