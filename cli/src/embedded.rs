//! The driver's shared library, which build.rs has the linker put inside this program.

#![expect(unsafe_code, reason = "the bytes come from the linker")]

unsafe extern "C" {
    static cranepipe_driver: u8;
    static cranepipe_driver_size: usize;
}

pub fn library() -> &'static [u8] {
    // SAFETY: build.rs defines that many read-only bytes at that symbol.
    unsafe { std::slice::from_raw_parts(&raw const cranepipe_driver, cranepipe_driver_size) }
}
