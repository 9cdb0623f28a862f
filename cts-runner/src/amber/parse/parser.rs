//! The parser's state, and the names that a script has declared so far.

use std::ffi::CString;

use anyhow::{Context, Result, anyhow, ensure};

use super::words::Words;
use crate::amber::script::Script;

pub struct Parser<'a> {
    pub words: Words<'a>,
    pub script: Script,
    /// The buffers whose size a pipeline has fixed.
    pub attached: Vec<usize>,
}

pub fn not_implemented(what: &str, word: &str) -> anyhow::Error {
    anyhow!("`{word}` is not {what} that cts-runner implements")
}

impl Parser<'_> {
    pub fn c_string(&mut self, what: &str) -> Result<CString> {
        Ok(CString::new(self.words.word(what)?)?)
    }

    fn names(&self, kind: Kind) -> Vec<&str> {
        let script = &self.script;
        match kind {
            Kind::Shader => script.shaders.iter().map(|shader| &*shader.name).collect(),
            Kind::Buffer => script.buffers.iter().map(|buffer| &*buffer.name).collect(),
            Kind::Sampler => script.samplers.iter().map(|sampler| &*sampler.name).collect(),
            Kind::Pipeline => script.pipelines.iter().map(|pipeline| &*pipeline.name).collect(),
        }
    }

    /// Reads the name of something new.
    pub fn declare(&mut self, kind: Kind) -> Result<String> {
        let name = self.words.word("a name")?;
        ensure!(
            !self.names(kind).contains(&name),
            "there is already a {} named `{name}`",
            kind.noun()
        );
        Ok(name.to_owned())
    }

    /// Reads the name of something declared, and returns its index.
    pub fn find(&mut self, kind: Kind) -> Result<usize> {
        let noun = kind.noun();
        let name = self.words.word(&format!("the name of a {noun}"))?;
        (self.names(kind).iter().position(|&known| known == name))
            .with_context(|| format!("there is no {noun} named `{name}`"))
    }
}

/// Each kind of thing has names of its own.
#[derive(Clone, Copy)]
pub enum Kind {
    Shader,
    Buffer,
    Sampler,
    Pipeline,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Shader => "shader",
            Self::Buffer => "buffer",
            Self::Sampler => "sampler",
            Self::Pipeline => "pipeline",
        }
    }
}
