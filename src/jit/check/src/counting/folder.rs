//! Reads back the counts of every process and thread.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cranepipe_host::replace_file;
use cranepipe_spirv::{Module, ShaderIdentity};
use serde::{Deserialize, Serialize};

use super::book::{COUNTER_WORDS, EXTENSION, HEADER_WORDS};
use crate::saving;

const DESCRIPTION_EXTENSION: &str = "json";

#[derive(Serialize, Deserialize)]
struct Description {
    id: u64,
    hash: String,
    name: String,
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

pub(super) fn describe(folder: &Path, id: u64, identity: &ShaderIdentity) -> io::Result<()> {
    saving::save(folder, identity.hash, identity.module.words())?;
    let description =
        Description { id, hash: identity.hash.to_string(), name: identity.to_string() };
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
    let mut shaders = BTreeMap::new();
    for path in with(DESCRIPTION_EXTENSION) {
        let Description { id, hash, name } = serde_json::from_slice(&std::fs::read(path)?)?;
        let words =
            bytemuck::pod_collect_to_vec(&std::fs::read(saving::module_path(folder, &hash))?);
        let module = Module::parse(&words).map_err(io::Error::other)?;
        let counts = vec![Count::default(); module.probes().counters];
        shaders.insert(id, CountedShader { name, hash, module, time: Duration::ZERO, counts });
    }
    for path in with(EXTENSION) {
        add_book(&bytemuck::pod_collect_to_vec(&std::fs::read(path)?), &mut shaders);
    }
    let mut shaders: Vec<_> = shaders.into_values().collect();
    shaders.sort_by(|first, second| first.name.cmp(&second.name));
    Ok(shaders)
}

fn add_book(mut words: &[u64], shaders: &mut BTreeMap<u64, CountedShader>) {
    while let Some((&[id, counters, nanoseconds], rest)) = words.split_first_chunk::<HEADER_WORDS>()
    {
        if id == 0 {
            words = &words[1..];
            continue;
        }
        let Some((page, rest)) = rest.split_at_checked(counters as usize * COUNTER_WORDS) else {
            return;
        };
        if let Some(shader) = shaders.get_mut(&id) {
            shader.time += Duration::from_nanos(nanoseconds);
            for (count, &[executions, lanes]) in shader.counts.iter_mut().zip(page.as_chunks().0) {
                *count += Count { executions, lanes };
            }
        }
        words = rest;
    }
}
