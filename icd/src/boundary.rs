//! Turns Rust functions into C entry points: converts their arguments and results, and lets no
//! panic out.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ash::prelude::VkResult;
use ash::vk;

use crate::handle::Handle;

/// A parameter of an entry point that is made from the C argument `Raw`.
pub trait FromC<Raw> {
    /// # Safety
    /// `raw` must be valid, as Vulkan requires of this argument, for as long as the result is used.
    unsafe fn from_c(raw: Raw) -> Self;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(raw: T) -> T {
        raw
    }
}

/// An argument of whatever type C gives it, for an entry point that serves several commands.
pub struct AsIs<Raw>(pub Raw);

impl<Raw> FromC<Raw> for AsIs<Raw> {
    unsafe fn from_c(raw: Raw) -> Self {
        Self(raw)
    }
}

impl FromC<vk::Bool32> for bool {
    unsafe fn from_c(raw: vk::Bool32) -> bool {
        raw != vk::FALSE
    }
}

impl<T> FromC<*const T> for Option<&T> {
    unsafe fn from_c(raw: *const T) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { raw.as_ref() }
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(raw: *const T) -> Self {
        // SAFETY: passed on to the caller.
        required(unsafe { raw.as_ref() })
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(raw: *mut T) -> Self {
        // SAFETY: passed on to the caller.
        required(unsafe { raw.as_mut() })
    }
}

#[inline]
pub fn required<T>(argument: Option<T>) -> T {
    argument.expect("a required pointer or handle is null")
}

/// What an entry point returns, where C expects `Raw`.
pub trait IntoC<Raw> {
    fn into_c(self) -> Raw;
}

impl<T> IntoC<T> for T {
    fn into_c(self) -> T {
        self
    }
}

impl IntoC<vk::Result> for VkResult<()> {
    fn into_c(self) -> vk::Result {
        self.err().unwrap_or(vk::Result::SUCCESS)
    }
}

/// What a command returns after a panic.
pub trait AfterPanic: Sized {
    fn after_panic(poison: &dyn Fn()) -> Self;
}

impl AfterPanic for vk::Result {
    fn after_panic(_: &dyn Fn()) -> Self {
        Self::ERROR_UNKNOWN
    }
}

macro_rules! cannot_report_failure {
    ($($result:ty),*) => {$(
        impl AfterPanic for $result {
            fn after_panic(poison: &dyn Fn()) -> Self {
                poison();
                Self::default()
            }
        }
    )*};
}
cannot_report_failure!((), u32, u64, vk::PFN_vkVoidFunction);

/// A command's first argument. If the command fails and cannot say so, this object says so later.
pub trait Subject: Copy {
    /// # Safety
    /// The handle must be valid or null.
    unsafe fn poison(self) {}
}

impl<T> Subject for *const T {}
impl<T> Subject for *mut T {}
impl Subject for vk::Instance {}
impl Subject for vk::PhysicalDevice {}
impl Subject for vk::Queue {}

impl Subject for vk::Device {
    unsafe fn poison(self) {
        // SAFETY: passed on to the caller.
        if let Some(device) = unsafe { self.try_get() } {
            device.engine.lose("the driver failed in a command that returns no result");
        }
    }
}

impl Subject for vk::CommandBuffer {
    unsafe fn poison(self) {
        // SAFETY: passed on to the caller; a command buffer is externally synchronised.
        if let Some(command_buffer) = unsafe { self.try_get_mut() } {
            command_buffer.fail(vk::Result::ERROR_UNKNOWN);
        }
    }
}

/// Defines, for each number of parameters, a function that takes a command's C type and a closure
/// that captures nothing, and gives a C function of that type that calls the closure.
macro_rules! trampolines {
    ($($name:ident($($argument:ident: $Argument:ident),*);)*) => {$(
        #[allow(clippy::type_complexity)]
        pub const fn $name<First: Subject, $($Argument,)* Raw: AfterPanic, Out: IntoC<Raw>, Body>(
            _: Option<unsafe extern "system" fn(First, $($Argument),*) -> Raw>,
            _: Body,
        ) -> unsafe extern "system" fn()
        where
            Body: Fn(First, $($Argument),*) -> Out + Copy,
        {
            unsafe extern "system" fn entry<First: Subject, $($Argument,)* Raw: AfterPanic, Out: IntoC<Raw>, Body>(
                first: First,
                $($argument: $Argument),*
            ) -> Raw
            where
                Body: Fn(First, $($Argument),*) -> Out,
            {
                // SAFETY: `Body` has no bytes, and we were given a value of it to copy.
                let body: Body = unsafe { std::mem::zeroed() };
                catch_unwind(AssertUnwindSafe(|| body(first, $($argument),*).into_c()))
                    // SAFETY: Vulkan requires a valid first argument.
                    .unwrap_or_else(|_| Raw::after_panic(&|| unsafe { first.poison() }))
            }
            assert!(size_of::<Body>() == 0);
            let entry = entry::<First, $($Argument,)* Raw, Out, Body> as *const ();
            // SAFETY: whoever asks for a command casts it back to its own type before calling it.
            unsafe { std::mem::transmute::<*const (), unsafe extern "system" fn()>(entry) }
        }
    )*};
}

trampolines! {
    arity_1();
    arity_2(b: B);
    arity_3(b: B, c: C);
    arity_4(b: B, c: C, d: D);
    arity_5(b: B, c: C, d: D, e: E);
    arity_6(b: B, c: C, d: D, e: E, f: F);
    arity_7(b: B, c: C, d: D, e: E, f: F, g: G);
    arity_8(b: B, c: C, d: D, e: E, f: F, g: G, h: H);
    arity_10(b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);
    arity_11(b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K);
}

/// The C entry point of type `vk::$pfn`, with so many parameters, that calls `$function`.
macro_rules! entry_point {
    ($pfn:ident, 1, $function:path) => { entry_point!(@ $pfn arity_1 $function, a) };
    ($pfn:ident, 2, $function:path) => { entry_point!(@ $pfn arity_2 $function, a b) };
    ($pfn:ident, 3, $function:path) => { entry_point!(@ $pfn arity_3 $function, a b c) };
    ($pfn:ident, 4, $function:path) => { entry_point!(@ $pfn arity_4 $function, a b c d) };
    ($pfn:ident, 5, $function:path) => { entry_point!(@ $pfn arity_5 $function, a b c d e) };
    ($pfn:ident, 6, $function:path) => { entry_point!(@ $pfn arity_6 $function, a b c d e f) };
    ($pfn:ident, 7, $function:path) => { entry_point!(@ $pfn arity_7 $function, a b c d e f g) };
    ($pfn:ident, 8, $function:path) => { entry_point!(@ $pfn arity_8 $function, a b c d e f g h) };
    ($pfn:ident, 10, $function:path) => { entry_point!(@ $pfn arity_10 $function, a b c d e f g h i j) };
    ($pfn:ident, 11, $function:path) => { entry_point!(@ $pfn arity_11 $function, a b c d e f g h i j k) };
    (@ $pfn:ident $arity:ident $function:path, $($argument:ident)*) => {
        $crate::boundary::$arity(None::<cranepipe_device::registry::vk::$pfn>, |$($argument),*| {
            // SAFETY: the application's call follows Vulkan's rules of valid usage.
            unsafe { $function($($crate::boundary::FromC::from_c($argument)),*) }
        })
    };
}
pub(crate) use entry_point;
