//! Embeds the driver's shared library in the command.
//!
//! The library does not exist yet when this runs, and never does under `cargo check`, so
//! `include_bytes!` cannot take it. The linker is given an assembly file that includes it.

use std::path::PathBuf;

fn main() {
    let output = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let profile = output.ancestors().nth(3).expect("OUT_DIR is PROFILE/build/PACKAGE/out");
    let is_windows = std::env::var_os("CARGO_CFG_WINDOWS").is_some();
    assert!(
        std::env::var("CARGO_CFG_TARGET_ENV").as_deref() != Ok("msvc"),
        "MSVC's linker takes no assembly: build the command for x86_64-pc-windows-gnu"
    );
    let (file, start, end) = match is_windows {
        true => ("cranepipe_icd.dll", r#".section .rdata, "dr""#, ""),
        false => (
            "libcranepipe_icd.so",
            r#".section .rodata.cranepipe_driver, "a"
            .hidden cranepipe_driver, cranepipe_driver_size"#,
            r#".section .note.GNU-stack, "", %progbits"#,
        ),
    };
    let library = profile.join("deps").join(file);
    let octal: String =
        library.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    let assembly = format!(
        r#"
        {start}
        .globl cranepipe_driver, cranepipe_driver_size
        .balign 8
        cranepipe_driver_size: .quad 1f - cranepipe_driver
        cranepipe_driver: .incbin "{octal}"
        1:
        {end}
        "#
    );
    let path = output.join("driver.s");
    std::fs::write(&path, assembly).expect("writing to OUT_DIR");
    println!("cargo::rustc-link-arg={}", path.display());
    println!("cargo::rerun-if-changed=build.rs");
}
