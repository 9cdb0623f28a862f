//! A report as data, which is how the `cranepipe` command learns of it.

use serde::{Deserialize, Serialize};

use crate::{Kind, Party};

/// Names the file to which each report is added, as a line of JSON.
pub const RECORDS_SETTING: &str = "CRANEPIPE_CHECK_RECORDS";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record {
    pub culprit: RecordedParty,
    pub kind: Kind,
    /// As it is printed.
    pub text: String,
    pub other: Option<RecordedParty>,
    pub is_suppressed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordedParty {
    pub file_and_line: Option<(String, u32)>,
    /// A shader's hash, or a command's name.
    pub name: String,
    pub description: String,
}

impl From<&Party> for RecordedParty {
    fn from(party: &Party) -> Self {
        match party {
            Party::Shader(shader, location) => Self {
                file_and_line: location.clone().and_then(|location| location.file_and_line),
                name: shader.hash.to_string(),
                description: shader.to_string(),
            },
            &Party::Command(name) => {
                Self { file_and_line: None, name: name.into(), description: name.into() }
            }
        }
    }
}
