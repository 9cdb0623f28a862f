//! Runs one script from its file to its outcome.

use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::commands::Failures;
use super::engine::Engine;
use super::error::{CannotRun, Unsupported};
use super::script::Line;
use super::settings::Settings;
use super::{parse, requirements};
use crate::picture::Picture;
use crate::text::read_text;

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Pass,
    Skip(String),
    Fail { messages: Vec<String>, pictures: Vec<Picture> },
}

/// `log` gets each line that the script asks to have printed. An error is the machine's fault.
pub fn run(path: &Path, settings: &Settings, log: &dyn Fn(&str)) -> Result<Outcome> {
    let mut failures = Failures::default();
    if let Err(error) = execute(path, settings, log, &mut failures) {
        if error.is::<CannotRun>() {
            bail!(causes(&error));
        } else if error.is::<Unsupported>() && failures.errors.is_empty() {
            return Ok(Outcome::Skip(causes(&error)));
        }
        failures.errors.push(error);
    }
    if failures.errors.is_empty() {
        return Ok(Outcome::Pass);
    }
    let describe = |error: &anyhow::Error| match error.downcast_ref() {
        Some(Line(line)) => format!("{}:{line}: {}", path.display(), causes(error)),
        None => format!("{}: {}", path.display(), causes(error)),
    };
    let messages = failures.errors.iter().map(describe).collect();
    Ok(Outcome::Fail { messages, pictures: failures.pictures })
}

/// The error without its line.
fn causes(error: &anyhow::Error) -> String {
    let lines = usize::from(error.is::<Line>());
    let causes = error.chain().skip(lines);
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn execute(
    path: &Path,
    settings: &Settings,
    log: &dyn Fn(&str),
    failures: &mut Failures,
) -> Result<()> {
    let text = read_text(path)?;
    if parse::is_vkscript(&text) {
        return Err(Unsupported::because("it is in the older VkScript format"));
    }
    let script = parse::parse(&text)?;
    let gpu = requirements::open_device(&script, settings.validation_layer)?;
    let messages = gpu.messages();
    let folder = path.parent().unwrap_or(Path::new(""));
    let result = Engine::new(gpu, &script, folder, settings, log)
        .and_then(|mut engine| engine.run(&script.commands, failures));
    failures.errors.extend(messages.take().into_iter().map(anyhow::Error::msg));
    result
}
