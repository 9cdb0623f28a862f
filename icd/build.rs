//! Keeps the library loaded once it has been opened. On Windows, `cranepipe_host::stay_loaded` does.

fn main() {
    // Rust's standard library makes a thread-local key that it never deletes, so each reload would
    // leak one, and a thread that exits later would call a destructor that is no longer mapped.
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
