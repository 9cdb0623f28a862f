//! Counts how often each part of a shader runs, for coverage and the profile.
//!
//! Each thread counts in a file of its own that is mapped into memory. So counting needs no atomics, and
//! a process that crashes or is killed loses nothing. The files, and the modules, lie in one folder.

mod book;
mod folder;
mod meters;

use std::iter::once;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cranepipe_host::path_setting;
use cranepipe_host::sync::Lazy;
use cranepipe_ir::{
    Bool, Int, Memory, Op, Shader, ShaderOp, Sharing, Stage, Type, Values, rewrite,
};
use cranepipe_spirv::ShaderIdentity;

use book::{HEADER_WORDS, METER_WORDS, Subject};
pub use folder::{Count, CountedShader, read_folder};

/// Names the folder.
pub const COUNTS_SETTING: &str = "CRANEPIPE_COUNTS";

fn folder() -> Option<&'static Path> {
    static FOLDER: Lazy<Option<PathBuf>> = Lazy::new(|| path_setting(COUNTS_SETTING));
    FOLDER.as_deref()
}

#[inline]
pub fn is_on() -> bool {
    folder().is_some()
}

/// A shader's place in every thread's counts.
#[derive(Clone, Copy)]
pub struct Account(&'static Subject);

impl Account {
    /// Replaces the shader's [`ShaderOp::Count`]s with code. `None` unless counting is on.
    ///
    /// Call it once loops are unrolled, since that lets many of them share a meter.
    pub fn open(shader: &mut Shader, identity: &ShaderIdentity) -> Option<Self> {
        let folder = folder()?;
        let meters = meters::combine(&mut shader.function);
        let subject = Subject::register(folder, identity, meters);
        let stage = shader.stage;
        shader.function = rewrite(&shader.function, |builder, op, args, _| {
            let Op::Shader(ShaderOp::Count(meter)) = op else { return None };
            let fixed_condition = builder.constant_of(args[0]);
            if fixed_condition == Some(0) {
                return Some(Values::new());
            }
            let mut is_counted = Bool(builder, args[0]);
            if stage == Stage::Fragment {
                let is_helper = builder.emit_one(Op::Shader(ShaderOp::IsHelper), &[], Type::Bool);
                is_counted = is_counted & !Bool(builder, is_helper);
            }
            let call = [book::page_of as *const () as u64, std::ptr::from_ref(subject) as u64]
                .map(|address| builder.host_address(address));
            let page = builder.emit_one(Op::CallHost { pure: true }, &call, Type::I64);
            let page = Memory::trusted(Int(builder, page), Sharing::Worker);
            let first_word = HEADER_WORDS + meter as usize * METER_WORDS;
            // Only a branch's ways have conditions, and nothing shows their lanes.
            let lanes = fixed_condition.map(|_| builder.batch_lanes());
            for (word, step) in (first_word..).zip(once(is_counted.count_lanes()).chain(lanes)) {
                let offset = word * size_of::<u64>();
                page.store(offset, &[(page.load_u64(offset) + step.resize(Type::I64)).1]);
            }
            Some(Values::new())
        });
        Some(Self(subject))
    }

    pub fn charge(self, time: Duration) {
        book::charge(self.0, time);
    }
}
