//! The kinds of report, and the set of them that the user asks for.

use std::fmt;
use std::str::FromStr;

use cranepipe_host::print_message;
use cranepipe_host::sync::Lazy;
use serde::{Deserialize, Serialize};

/// What a report is about. Settings, suppressions and SARIF know it by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    Descriptor,
    Uninitialised,
    Race,
    Hazard,
    Barrier,
    Limit,
    Division,
    Shift,
    Nan,
    Ray,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::OutOfBounds,
        Self::Descriptor,
        Self::Uninitialised,
        Self::Race,
        Self::Hazard,
        Self::Barrier,
        Self::Limit,
        Self::Division,
        Self::Shift,
        Self::Nan,
        Self::Ray,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::Descriptor => "descriptor",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::Hazard => "hazard",
            Self::Barrier => "barrier",
            Self::Limit => "limit",
            Self::Division => "division",
            Self::Shift => "shift",
            Self::Nan => "nan",
            Self::Ray => "ray",
        }
    }

    pub const fn summary(self) -> &'static str {
        match self {
            Self::OutOfBounds => "An access outside a buffer, an image or an array",
            Self::Descriptor => "A use of a descriptor that is unbound or unwritten",
            Self::Uninitialised => "A read of memory that nothing has written",
            Self::Race => "Invocations touch the same memory, and nothing orders them",
            Self::Hazard => "Commands touch the same memory, and nothing orders them",
            Self::Barrier => "A barrier that only part of a workgroup reaches",
            Self::Limit => "More output than the shader declares, or than the device allows",
            Self::Division => "An integer division by zero, whose result is used",
            Self::Shift => "A shift by the integer's width or more, whose result is used",
            Self::Nan => "An instruction that makes a NaN from operands that are not NaNs",
            Self::Ray => "An invalid ray, or a bad index or record in a shader binding table",
        }
    }

    /// Whether check mode is on and looks for this kind.
    #[inline]
    pub fn is_on(self) -> bool {
        kinds().contains(self)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a kind of report; the kinds are {names}", names = Kind::ALL.map(Kind::name).join(", "))]
pub struct UnknownKind(pub String);

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(word: &str) -> Result<Self, UnknownKind> {
        let name = word.to_ascii_lowercase().replace("uninitialized", "uninitialised");
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or_else(|| UnknownKind(word.into()))
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    const NONE: Self = Self(0);
    const ALL: Self = Self((1 << Kind::ALL.len()) - 1);
    /// A NaN is often meant, or harmless.
    const DEFAULT: Self = Self(Self::ALL.0 & !Self::only(Kind::Nan).0);

    const fn only(kind: Kind) -> Self {
        Self(1 << kind as u32)
    }

    #[inline]
    pub fn contains(self, kind: Kind) -> bool {
        self.0 & Self::only(kind).0 != 0
    }
}

/// A list such as `+nan,-race`, which changes the default set. One that starts without a sign, such as
/// `race,hazard`, starts from nothing. `all` stands for every kind.
impl FromStr for Kinds {
    type Err = UnknownKind;

    fn from_str(list: &str) -> Result<Self, UnknownKind> {
        let mut words = list.split(',').map(str::trim).filter(|word| !word.is_empty()).peekable();
        let changes_default = words.peek().is_none_or(|first| first.starts_with(['+', '-']));
        let mut kinds = if changes_default { Self::DEFAULT } else { Self::NONE };
        for word in words {
            let name = word.strip_prefix(['+', '-']).unwrap_or(word).trim_start();
            let named = if name.eq_ignore_ascii_case("all") {
                Self::ALL
            } else {
                Self::only(name.parse()?)
            };
            kinds.0 = if word.starts_with('-') { kinds.0 & !named.0 } else { kinds.0 | named.0 };
        }
        Ok(kinds)
    }
}

/// What `CRANEPIPE_CHECK_KINDS` asks for, or nothing outside check mode.
#[inline]
pub fn kinds() -> Kinds {
    static KINDS: Lazy<Kinds> = Lazy::new(|| {
        if !crate::enabled() {
            return Kinds::NONE;
        }
        let list = std::env::var_os("CRANEPIPE_CHECK_KINDS").unwrap_or_default();
        list.to_string_lossy().parse().unwrap_or_else(|error| {
            print_message(format_args!("ignoring CRANEPIPE_CHECK_KINDS={list:?}: {error}"));
            Kinds::DEFAULT
        })
    });
    *KINDS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(list: &str) -> Vec<Kind> {
        let kinds: Kinds = list.parse().unwrap();
        Kind::ALL.into_iter().filter(|&kind| kinds.contains(kind)).collect()
    }

    fn all_but(left_out: Kind) -> Vec<Kind> {
        Kind::ALL.into_iter().filter(|&kind| kind != left_out).collect()
    }

    #[test]
    fn signs_change_the_default_and_bare_names_replace_it() {
        assert_eq!(members(""), all_but(Kind::Nan));
        assert_eq!(members(" +NaN , - race,"), all_but(Kind::Race));
        assert_eq!(members("all,-shift"), all_but(Kind::Shift));
        assert_eq!(members("hazard,uninitialized"), [Kind::Uninitialised, Kind::Hazard]);
        assert_eq!(members("-all,+nan"), [Kind::Nan]);
    }

    #[test]
    fn an_unknown_name_gets_the_list_of_kinds() {
        let message = "+nan,-races".parse::<Kinds>().unwrap_err().to_string();
        assert!(message.starts_with("\"races\" is not a kind"), "{message}");
        assert!(Kind::ALL.iter().all(|kind| message.contains(kind.name())), "{message}");
    }
}
