//! A finished report of any kind, and its way to the user.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cranepipe_host::sync::{Lazy, Mutex, PerProcess};
use cranepipe_host::{append_line, path_setting, print_message, print_text};
use cranepipe_spirv::{Location, OneLine, ShaderIdentity};

use crate::{Kind, RECORDS_SETTING, Record, Suppressions};

pub const SUPPRESSIONS_SETTING: &str = "CRANEPIPE_CHECK_SUPPRESSIONS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    Fault,
    /// From `debugPrintfEXT`.
    Print,
}

/// Passes a message to the program's debug messengers.
pub type Sender = dyn Fn(Message, &str) + Send + Sync;

/// Something that has a part in a fault.
#[derive(Clone, Debug)]
pub enum Party {
    /// A shader, and its instruction if that is known.
    Shader(Arc<ShaderIdentity>, Option<Location>),
    /// A command that runs no shader, by a name such as `vkCmdCopyBuffer`, which is the same in every run.
    Command(&'static str),
}

impl Party {
    pub const RENDER_PASS: &str = "render-pass";

    /// Equal for the same instruction or kind of command.
    fn key(&self) -> (String, Option<u32>) {
        match self {
            Self::Shader(shader, location) => {
                (shader.to_string(), location.as_ref().map(|location| location.offset))
            }
            &Self::Command(name) => (name.into(), None),
        }
    }
}

/// It prints as one line: the culprit's location, the description, each party's shader, and the kind.
#[derive(Clone, Debug)]
pub struct Report {
    pub kind: Kind,
    /// What went wrong, when and how often. It names any party that is a command.
    pub description: String,
    /// What a suppression must match, and where a code host shows the report. Of two commands, it is the later.
    pub culprit: Party,
    /// The other side of a race or a hazard.
    pub other: Option<Party>,
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = match &self.culprit {
            Party::Shader(shader, Some(location)) => {
                format!("{location}: {}; {}", self.description, shader.in_full())
            }
            Party::Shader(shader, None) => format!("{}; {}", self.description, shader.in_full()),
            Party::Command(_) => self.description.clone(),
        };
        match &self.other {
            Some(Party::Shader(shader, Some(location))) => {
                line += &format!("; the other access is at {location} in {shader}");
            }
            Some(Party::Shader(shader, None)) => {
                line += &format!("; the other access is in {shader}");
            }
            Some(Party::Command(_)) | None => {}
        }
        write!(formatter, "{} [{}]", OneLine(&line), self.kind)
    }
}

/// A file with a malformed line suppresses nothing.
pub(crate) fn suppressions() -> &'static Suppressions {
    static SUPPRESSIONS: Lazy<Suppressions> = Lazy::new(|| {
        let read = path_setting(SUPPRESSIONS_SETTING).map(|path| Suppressions::read(&path));
        read.transpose().map(Option::unwrap_or_default).unwrap_or_else(|faults| {
            for fault in faults.lines() {
                print_message(format_args!("ignoring {SUPPRESSIONS_SETTING}: {fault}"));
            }
            Suppressions::default()
        })
    });
    &SUPPRESSIONS
}

impl Report {
    /// As [`Self::publish`], unless there has been a report of this kind on the same parties.
    pub(crate) fn publish_once(&self, send: Option<&Sender>) {
        type Key = (Kind, (String, Option<u32>), Option<(String, Option<u32>)>);
        static PUBLISHED: PerProcess<Mutex<BTreeSet<Key>>> = PerProcess::new(Mutex::default);
        let key = (self.kind, self.culprit.key(), self.other.as_ref().map(Party::key));
        if PUBLISHED.lock().insert(key) {
            self.publish(send);
        }
    }

    /// Sends it wherever reports go, unless the user has turned it off. The caller holds no lock, since
    /// `send` calls the program.
    pub(crate) fn publish(&self, send: Option<&Sender>) {
        if !self.kind.is_on() {
            return;
        }
        let mut record = Record {
            culprit: (&self.culprit).into(),
            kind: self.kind,
            text: self.to_string(),
            other: self.other.as_ref().map(Into::into),
            is_suppressed: false,
        };
        record.is_suppressed = suppressions().covers(&record);
        log(RECORDS_SETTING, &serde_json::to_string(&record).expect("a record is plain data"));
        if !record.is_suppressed {
            print_text(&format!("cranepipe: check: {}\n", record.text));
            log("CRANEPIPE_CHECK_LOG", &record.text);
            if let Some(send) = send {
                send(Message::Fault, &record.text);
            }
        }
    }
}

fn log(setting: &str, line: &str) {
    if let Some(path) = path_setting(setting)
        && let Err(error) = append_line(&path, line)
    {
        print_message(format_args!("check: cannot write to {setting}: {error}"));
    }
}
