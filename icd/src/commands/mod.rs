//! Finds commands by name.

mod descriptor_buffer;
mod instance;
mod memory;
mod objects;
mod presentation;
mod rays;
mod recording;

use std::ffi::{CStr, c_char};

use ash::vk;
use cranepipe_host::sync::Lazy;
use rustc_hash::FxHashMap;

use crate::api::device::Device;
use crate::pointers::string;

/// What a command takes as its first parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Global,
    Instance,
    PhysicalDevice,
    Device,
}

/// What gives a command one of its names. An extension's vendor is the name's suffix.
enum Provider {
    Version(u32),
    Extension(&'static CStr),
}

impl Provider {
    fn suffix(&self) -> &'static [u8] {
        match self {
            Self::Version(_) => b"",
            Self::Extension(name) => &name.to_bytes()["VK_".len().."VK_KHR".len()],
        }
    }

    fn is_enabled_on(&self, device: &Device) -> bool {
        match self {
            Self::Version(version) => device.api_version >= *version,
            Self::Extension(name) => device.extensions.contains(name),
        }
    }
}

struct Command {
    /// The name of its C type, such as `PFN_vkCmdDraw`.
    c_type: &'static str,
    entry_point: unsafe extern "system" fn(),
}

struct Group {
    level: Level,
    providers: &'static [Provider],
    commands: &'static [Command],
}

/// Lists groups as `Level [providers] { C type / number of parameters => function, }`. The compiler
/// checks each function against its C type.
macro_rules! command_groups {
    ($(
        $(#[$platform:meta])?
        $level:ident [$($providers:tt)*] { $($c_type:ident / $arity:tt => $function:path,)* }
    )*) => {
        // Some entry points are safe functions.
        #[allow(unused_unsafe)]
        pub(super) static GROUPS: &[super::Group] = &[$($(#[$platform])? super::Group {
            level: super::Level::$level,
            providers: command_groups!(@providers $($providers)*),
            commands: &[$(super::Command {
                c_type: stringify!($c_type),
                entry_point: entry_point!($c_type, $arity, $function),
            }),*],
        }),*];
    };
    (@providers $(($major:literal, $minor:literal))? $(,)? $($vendor:ident::$extension:ident),*) => {
        &[
            $(super::Provider::Version(ash::vk::make_api_version(0, $major, $minor, 0)),)?
            $(super::Provider::Extension(cranepipe_device::registry::$vendor::$extension::NAME),)*
        ]
    };
}
use command_groups;

fn split_suffix(name: &[u8]) -> (&[u8], &[u8]) {
    let has_suffix = name.ends_with(b"KHR") || name.ends_with(b"EXT");
    name.split_at(name.len() - if has_suffix { "KHR".len() } else { 0 })
}

/// The command called `name`, if its level is wanted and something that is enabled provides it.
unsafe fn find(
    name: *const c_char,
    wants: impl Fn(Level) -> bool,
    is_enabled: impl Fn(&Provider) -> bool,
) -> vk::PFN_vkVoidFunction {
    static BY_STEM: Lazy<FxHashMap<&[u8], (&Group, &Command)>> = Lazy::new(|| {
        let groups = [
            instance::GROUPS,
            memory::GROUPS,
            objects::GROUPS,
            recording::GROUPS,
            presentation::GROUPS,
            descriptor_buffer::GROUPS,
            rays::GROUPS,
        ]
        .into_iter()
        .flatten();
        let commands =
            groups.flat_map(|group| group.commands.iter().map(move |command| (group, command)));
        let stem = |command: &Command| split_suffix(&command.c_type.as_bytes()["PFN_".len()..]).0;
        commands.map(|(group, command)| (stem(command), (group, command))).collect()
    });
    // SAFETY: passed on to the caller.
    let (stem, suffix) = split_suffix(unsafe { string(name) }.to_bytes());
    let (group, command) = BY_STEM.get(stem)?;
    // A vendor's command has one name, whichever extension provides it.
    let is_vendors = stem.ends_with(b"NV") && suffix.is_empty();
    let provides =
        |provider: &Provider| (is_vendors || provider.suffix() == suffix) && is_enabled(provider);
    (wants(group.level) && group.providers.iter().any(provides)).then_some(command.entry_point)
}

/// With an instance, this gives every command, since some programs use the driver with no loader.
///
/// # Safety
/// As for the others here, `name` must be null or a C string.
pub unsafe fn instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let wants = |level| instance != vk::Instance::null() || level == Level::Global;
    // SAFETY: passed on to the caller.
    unsafe { find(name, wants, |_| true) }
}

pub unsafe fn physical_device_proc_addr(name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: passed on to the caller.
    unsafe { find(name, |level| level == Level::PhysicalDevice, |_| true) }
}

unsafe fn device_proc_addr(device: &Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: passed on to the caller.
    unsafe { find(name, |level| level == Level::Device, |provider| provider.is_enabled_on(device)) }
}
