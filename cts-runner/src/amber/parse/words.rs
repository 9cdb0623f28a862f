//! Splits a script into words, and reads numbers, keywords and Vulkan's names from them.

use std::fmt::Debug;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::amber::layout::Number;
use crate::amber::script::Line;

/// A place in a script. A statement ends with its line, unless that ends with a backslash.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    pub fn line(&self) -> Line {
        Line(self.line)
    }

    /// Moves to the next line, and returns what was left of this one.
    fn take_line(&mut self) -> Option<&'a str> {
        let Some((line, rest)) = self.rest.split_once('\n') else {
            return Some(std::mem::take(&mut self.rest)).filter(|line| !line.is_empty());
        };
        self.rest = rest;
        self.line += 1;
        Some(line)
    }

    /// The statement's next word, if it has one.
    pub fn next(&mut self) -> Option<&'a str> {
        let is_space = |letter: char| letter != '\n' && letter.is_whitespace();
        loop {
            self.rest = self.rest.trim_start_matches(is_space);
            let after = self.rest.strip_prefix('\\');
            match after.map(|after| after.trim_start_matches(is_space)) {
                Some(after) if after.starts_with(['\n', '#']) => self.take_line(),
                _ => break,
            };
        }
        if let Some(quoted) = self.rest.strip_prefix('"')
            && let Some((word, rest)) = quoted.split_once('"')
            && !word.contains('\n')
        {
            self.rest = rest;
            return Some(word);
        }
        let end = self.rest.find(|letter: char| letter.is_whitespace() || letter == '#');
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }

    pub fn peek(&self) -> Option<&'a str> {
        let mut ahead = *self;
        ahead.next()
    }

    /// The next word, on this line or a later one.
    pub fn next_anywhere(&mut self) -> Option<&'a str> {
        loop {
            if let Some(word) = self.next() {
                return Some(word);
            }
            self.take_line()?;
        }
    }

    /// The next word of a block, or nothing at its `END`.
    pub fn next_in(&mut self, block: &str) -> Result<Option<&'a str>> {
        let word = (self.next_anywhere()).with_context(|| format!("{block} has no END"))?;
        Ok((word != "END").then_some(word))
    }

    pub fn end_statement(&mut self) -> Result<()> {
        match self.next() {
            Some(word) => bail!("unexpected `{word}` at the end of the statement"),
            None => Ok(()),
        }
    }

    /// The lines after this statement, as they are, up to the word `END`.
    pub fn text_block(&mut self, block: &str) -> Result<String> {
        self.end_statement()?;
        let mut end = *self;
        end.take_line();
        let mut text = String::new();
        while end.peek() != Some("END") {
            let start = end;
            let line = (end.take_line()).with_context(|| format!("{block} has no END"))?;
            if let Some(code) = line.trim_end().strip_suffix("END")
                && code.trim_end().ends_with('}')
                && !code.contains("//")
            {
                self.rest = &start.rest[line.len()..];
                self.line = start.line;
                return Ok(text + code + "\n");
            }
            text.extend([line, "\n"]);
        }
        end.next();
        *self = end;
        Ok(text)
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        (self.next()).with_context(|| format!("expected {what}, but the line ends"))
    }

    /// Takes the next word if it is `keyword`.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.next().is_some()
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<&mut Self> {
        let word = self.word(keyword)?;
        ensure!(word == keyword, "expected {keyword}, found `{word}`");
        Ok(self)
    }

    pub fn number(&mut self) -> Result<Number> {
        number(self.word("a number")?)
    }

    pub fn float(&mut self) -> Result<f32> {
        Ok(self.number()?.as_float() as f32)
    }

    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        match self.number()? {
            Number::Integer(value) => {
                T::try_from(value).map_err(|_| anyhow!("{value} is out of range"))
            }
            other => bail!("expected an integer, found {other}"),
        }
    }

    pub fn positive(&mut self) -> Result<u32> {
        let value = self.integer()?;
        ensure!(value > 0, "expected a number above 0");
        Ok(value)
    }

    pub fn at_number(&self) -> bool {
        self.peek().and_then(Number::parse).is_some()
    }

    pub fn choice<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.word(what)?;
        if let Some(&(_, value)) = choices.iter().find(|&&(name, _)| name == word) {
            return Ok(value);
        }
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        bail!("`{word}` is not {what}: use one of {}", names.join(", "))
    }

    pub fn switch(&mut self) -> Result<bool> {
        self.choice("a switch", &[("on", true), ("off", false)])
    }

    /// A value of a Vulkan enumeration, which Amber names as Vulkan does but for a few spellings.
    pub fn vulkan<T: Debug>(&mut self, what: &str, values: impl Iterator<Item = T>) -> Result<T> {
        const SPELLINGS: [(&str, &str); 3] = [
            ("substract", "subtract"),
            ("mirroredclamp", "mirrorclamp"),
            ("invertorg", "invertovg"),
        ];
        let plain = |name: &str| name.to_lowercase().replace('_', "");
        let word = self.word(what)?;
        let mut wanted = plain(word);
        for (amber, vulkan) in SPELLINGS {
            wanted = wanted.replace(amber, vulkan);
        }
        let mut names = Vec::new();
        for value in values {
            let name = format!("{value:?}").trim_end_matches("_EXT").to_lowercase();
            if plain(&name) == wanted {
                return Ok(value);
            }
            names.push(name);
        }
        bail!("`{word}` is not {what}: use one of {}", names.join(", "))
    }
}

pub fn number(word: &str) -> Result<Number> {
    Number::parse(word).with_context(|| format!("expected a number, found `{word}`"))
}
