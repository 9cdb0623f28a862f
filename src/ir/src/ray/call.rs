//! The words that a shader of a ray-tracing pipeline shares with those that it calls. They start with a
//! [query](super::query), which a callable shader leaves unused.

/// What a shader asks its pipeline to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShaderCall {
    Trace,
    Callable,
    /// Decide on the candidate that an intersection shader has put among its own caller's words.
    Report,
}

pub const HIT_OFFSET: u32 = super::query::WORDS;
pub const HIT_STRIDE: u32 = HIT_OFFSET + 1;
/// In the table of miss shaders, or of callable ones.
pub const INDEX: u32 = HIT_STRIDE + 1;
/// Where the called shader's data is in its table, in bytes.
pub const RECORD: u32 = INDEX + 1;
/// One of [`verdict`].
pub const VERDICT: u32 = RECORD + 1;
/// For check mode: one of [`fault`], the [`Table`] and the index in it.
pub const FAULT: u32 = VERDICT + 1;
pub const CANDIDATE_ATTRIBUTES: u32 = FAULT + 3;
pub const COMMITTED_ATTRIBUTES: u32 = CANDIDATE_ATTRIBUTES + ATTRIBUTE_BYTES;
pub const PAYLOAD: u32 = COMMITTED_ATTRIBUTES + ATTRIBUTE_BYTES;

/// Each component takes a word however narrow it is, so there is a word for each byte.
pub const ATTRIBUTE_BYTES: u32 = 32;

pub mod verdict {
    pub const IGNORE: u32 = 0;
    pub const ACCEPT: u32 = 1;
    pub const ACCEPT_AND_END: u32 = 2;
}

pub mod fault {
    pub const NONE: u32 = 0;
    pub const STRAY_INDEX: u32 = 1;
    pub const UNKNOWN_HANDLE: u32 = 2;
}

/// The parts of a shader binding table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Generation,
    Miss,
    Hit,
    Callable,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Generation, Self::Miss, Self::Hit, Self::Callable];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Generation => "ray generation",
            Self::Miss => "miss",
            Self::Hit => "hit",
            Self::Callable => "callable",
        }
    }
}
