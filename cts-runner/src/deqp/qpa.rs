//! Reads the text and pictures of chosen cases from a QPA log, in which each case is a small XML
//! document that a crash may have cut short.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use xml::attribute::OwnedAttribute;
use xml::reader::{ParserConfig, XmlEvent};

use crate::picture::Picture;

const MAX_PICTURES: usize = 12;
const SHADER_ELEMENTS: [&str; 2] = ["ShaderProgram", "SpirVAssemblySource"];

#[derive(Default)]
pub struct CaseLog {
    pub text: String,
    pub pictures: Vec<Picture>,
}

pub fn read(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, CaseLog)>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut logs = Vec::new();
    let mut current: Option<(String, String)> = None;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let begun = line.strip_prefix("#beginTestCaseResult ").map(str::trim);
        let ends = ["#endTestCaseResult", "#terminateTestCaseResult"];
        if begun.is_some() || ends.iter().any(|end| line.starts_with(end)) {
            if let Some((name, xml)) = current.take() {
                logs.push((name, parse(&xml)));
            }
            if let Some(name) = begun
                && is_wanted(name)
            {
                current = Some((name.to_owned(), String::new()));
            }
        } else if let Some((_, xml)) = &mut current {
            xml.push_str(&line);
            xml.push('\n');
        }
    }
    if let Some((name, xml)) = current {
        logs.push((name, parse(&xml)));
    }
    Ok(logs)
}

fn attribute<'a>(attributes: &'a [OwnedAttribute], name: &str) -> &'a str {
    let found = attributes.iter().find(|attribute| attribute.name.local_name == name);
    found.map_or("", |attribute| &attribute.value)
}

fn parse(xml: &str) -> CaseLog {
    let config = ParserConfig::new().cdata_to_characters(true);
    let events = config.create_reader(xml.trim_start().as_bytes());
    let mut text = String::new();
    // Kept for the end, because they are long and say less than the messages.
    let mut shaders = String::new();
    // The pictures of each comparison, or a picture that stands alone.
    let mut sets: Vec<Vec<Picture>> = Vec::new();
    let mut open: Vec<(String, Vec<OwnedAttribute>)> = Vec::new();
    for event in events.into_iter().map_while(Result::ok) {
        match event {
            XmlEvent::StartElement { name, attributes, .. } => {
                let in_set = open.iter().any(|(element, _)| element == "ImageSet");
                match name.local_name.as_str() {
                    "ImageSet" | "Image" if !in_set => sets.push(Vec::new()),
                    "Section" => text += &format!("[{}]\n", attribute(&attributes, "Name")),
                    _ => {}
                }
                open.push((name.local_name, attributes));
            }
            XmlEvent::EndElement { .. } => drop(open.pop()),
            XmlEvent::Characters(content) => {
                let Some((element, attributes)) = open.last() else {
                    continue;
                };
                let value = |name| attribute(attributes, name);
                match element.as_str() {
                    "Image" => {
                        if let Some(set) = sets.last_mut() {
                            set.extend(picture(attributes, &content));
                        }
                    }
                    "Number" if value("Tag") == "Time" => {}
                    _ if open.iter().any(|(outer, _)| SHADER_ELEMENTS.contains(&&**outer)) => {
                        shaders += &format!("\n{}\n", content.trim_end());
                    }
                    "Number" => text += &format!("{}: {content}\n", value("Name")),
                    "Result" => text += &format!("{}: {content}\n", value("StatusCode")),
                    _ => text += &format!("{}\n", content.trim_end()),
                }
            }
            _ => {}
        }
    }
    // A comparison that passes logs only its result; one that fails adds a reference or a mask.
    if sets.iter().any(|set| set.len() > 1) {
        sets.retain(|set| set.len() > 1);
    }
    let pictures = sets.into_iter().flatten().take(MAX_PICTURES).collect();
    CaseLog { text: text + &shaders, pictures }
}

fn picture(attributes: &[OwnedAttribute], content: &str) -> Option<Picture> {
    let value = |name| attribute(attributes, name);
    let title = match value("Name") {
        "Reference" => "Expected",
        "Result" => "Actual",
        "ErrorMask" => "Difference",
        other => other,
    };
    let encoded: String = content.split_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(&encoded).ok()?;
    if value("CompressionMode") == "PNG" {
        return Some(Picture { title: title.to_owned(), png: encoded });
    }
    let size = [value("Width").parse().ok()?, value("Height").parse().ok()?];
    let color = match value("Format") {
        "RGB888" => png::ColorType::Rgb,
        _ => png::ColorType::Rgba,
    };
    Picture::encode(title, size, color, &bytes).ok()
}
