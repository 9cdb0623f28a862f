//! The file of reports that a team has accepted. Each line is `KIND SHADER [FILE[:LINE]]`.

use std::path::Path;

use cranepipe_spirv::{ModuleHash, OneLine};
use wildmatch::WildMatch;

use crate::{Kind, Party, Record};

const WILDCARDS: [char; 2] = ['*', '?'];

#[derive(Debug, Default)]
pub struct Suppressions(pub Vec<Suppression>);

#[derive(Debug)]
pub struct Suppression {
    /// In the file, counted from one.
    pub line_number: usize,
    pub text: String,
    kind: WildMatch,
    shader: WildMatch,
    file: WildMatch,
    line: WildMatch,
}

impl Suppressions {
    /// An error names the file, and each malformed line on a line of its own.
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.display();
        let text = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        Self::parse(&text).map_err(|faults| {
            let describe = |(line, fault)| format!("{name}:{line}: {fault}");
            faults.into_iter().map(describe).collect::<Vec<_>>().join("\n")
        })
    }

    fn parse(text: &str) -> Result<Self, Vec<(usize, String)>> {
        let mut entries = Vec::new();
        let mut faults = Vec::new();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (line_number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let entry = without_comment(line).trim();
            if !entry.is_empty() {
                match Suppression::parse(line_number, entry) {
                    Ok(entry) => entries.push(entry),
                    Err(fault) => faults.push((line_number, fault)),
                }
            }
        }
        if faults.is_empty() { Ok(Self(entries)) } else { Err(faults) }
    }

    pub fn covers(&self, record: &Record) -> bool {
        self.0.iter().any(|entry| entry.covers(record))
    }
}

/// A comment starts with a `#` at the start of the line or after a space, so a file's name may have one.
fn without_comment(line: &str) -> &str {
    let starts_word =
        |&start: &usize| line[..start].chars().next_back().is_none_or(char::is_whitespace);
    let start = line.match_indices('#').map(|(start, _)| start).find(starts_word);
    &line[..start.unwrap_or(line.len())]
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn names_a_party(word: &str) -> bool {
    let is_hash = word.len() == ModuleHash::DIGITS && word.chars().all(|it| it.is_ascii_hexdigit());
    let is_pattern = word.contains(WILDCARDS)
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "*?-".contains(it));
    is_hash || is_pattern || word.starts_with("vkCmd") || word == Party::RENDER_PASS
}

impl Suppression {
    fn parse(line_number: usize, text: &str) -> Result<Self, String> {
        let (kind, rest) = first_word(text);
        let (shader, place) = first_word(rest);
        let kind = match kind.contains(WILDCARDS) {
            true => kind,
            false => kind.parse::<Kind>().map_err(|error| error.to_string())?.name(),
        };
        if !names_a_party(shader) {
            return Err(format!(
                "after the kind must come a shader's hash, a command or *, but there is {shader:?}"
            ));
        }
        let is_line =
            |line: &str| line.chars().all(|it| it.is_ascii_digit() || WILDCARDS.contains(&it));
        let (file, line) =
            match place.rsplit_once(':').map(|(file, line)| (file.trim(), line.trim())) {
                Some((_, "")) => return Err("a line number or * must follow the colon".into()),
                Some((file, line)) if is_line(line) => (file, line),
                _ if place.is_empty() => ("*", "*"),
                _ => (place, "*"),
            };
        Ok(Self {
            line_number,
            text: text.into(),
            kind: WildMatch::new_case_insensitive(kind),
            shader: WildMatch::new_case_insensitive(shader),
            file: WildMatch::new(file),
            line: WildMatch::new(line),
        })
    }

    pub fn covers(&self, record: &Record) -> bool {
        let (file, line) = match &record.culprit.file_and_line {
            Some((file, line)) => (file.as_str(), line.to_string()),
            None => ("", String::new()),
        };
        self.kind.matches(record.kind.name())
            && self.shader.matches(&record.culprit.name)
            && self.file.matches(file)
            && self.line.matches(&line)
    }

    /// The narrowest entry that covers the record.
    pub fn text_for(record: &Record) -> String {
        let mut text = format!("{} {}", record.kind, record.culprit.name);
        if let Some((file, line)) = &record.culprit.file_and_line {
            let is_awkward =
                |letter: char| letter.is_whitespace() || letter.is_control() || letter == '#';
            text += &format!(" {}:{line}", OneLine(&file.replace(is_awkward, "?")));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RecordedParty;

    fn race_at(file_and_line: Option<(&str, u32)>) -> Record {
        let culprit = RecordedParty {
            name: "3fa9c2d41b07".into(),
            description: String::new(),
            file_and_line: file_and_line.map(|(file, line)| (file.into(), line)),
        };
        Record { kind: Kind::Race, text: String::new(), culprit, other: None, is_suppressed: false }
    }

    fn covers(text: &str, record: &Record) -> bool {
        Suppressions::parse(text).unwrap().covers(record)
    }

    #[test]
    fn each_field_must_match() {
        let record = race_at(Some((r"C:\my shaders\blur.comp", 14)));
        for text in [
            "race *",
            "# accepted\rrace *\r",
            "* 3FA9C2D41B07",
            "race 3fa9* *blur.comp",
            r"race * C:\my shaders\blur.comp:1?",
            "\u{feff}# accepted\r\n\r\n  Race \t * *.comp : 14  # why\r\n",
        ] {
            assert!(covers(text, &record), "{text}");
        }
        for text in ["", "# race *", "hazard *", "race 4*", "race * blur.comp", "race * *:15"] {
            assert!(!covers(text, &record), "{text}");
        }
        assert!(covers("race *", &race_at(None)) && !covers("race * *.comp", &race_at(None)));
    }

    #[test]
    fn every_malformed_line_is_named() {
        let faults = Suppressions::parse("race *\nraces *\n\nrace blur.comp:14\nrace\nnan * a:");
        let lines: Vec<_> = faults.unwrap_err().into_iter().map(|(line, _)| line).collect();
        assert_eq!(lines, [2, 4, 5, 6]);
    }

    #[test]
    fn a_written_entry_covers_its_record_whatever_the_file_is_called() {
        for file in ["a.comp", " a #1.comp", "a\nrace *", "a:7", "#"] {
            let record = race_at(Some((file, 3)));
            let text = Suppression::text_for(&record);
            assert!(covers(&text, &record) && !covers(&text, &race_at(Some((file, 4)))), "{text}");
        }
    }
}
