//! Embeds the driver's shared library in the command.
//!
//! The library does not exist yet when this runs, and never does under `cargo check`, so
//! `include_bytes!` cannot take it. The linker is given an assembly file that includes it.

use std::path::PathBuf;

fn main() {
    let output = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let profile = output.ancestors().nth(3).expect("OUT_DIR is PROFILE/build/PACKAGE/out");
    let library = profile.join("deps/libcranepipe_icd.so");
    let octal: String =
        library.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    let assembly = format!(
        r#"
        .section .rodata.cranepipe_driver, "a"
        .globl cranepipe_driver, cranepipe_driver_size
        .hidden cranepipe_driver, cranepipe_driver_size
        .balign 8
        cranepipe_driver_size: .quad 1f - cranepipe_driver
        cranepipe_driver: .incbin "{octal}"
        1:
        .section .note.GNU-stack, "", %progbits
        "#
    );
    let path = output.join("driver.s");
    std::fs::write(&path, assembly).expect("writing to OUT_DIR");
    println!("cargo::rustc-link-arg={}", path.display());
    println!("cargo::rerun-if-changed=build.rs");
}
