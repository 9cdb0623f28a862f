//! Reports what the driver would use on this machine, and whether the loader can open it.

use anyhow::Result;
use cranepipe_codegen::{Architecture, cpu_width, host_width};
use cranepipe_harness::vk;

pub fn print() -> Result<()> {
    println!("cranepipe {}", env!("CARGO_PKG_VERSION"));
    let [used, widest] = [host_width(), cpu_width()].map(|width| width.bytes() * 8);
    let features = match used {
        512 => "AVX-512 F, BW, CD, DQ and VL",
        256 => "AVX2 and FMA",
        _ if Architecture::HOST == Architecture::AArch64 => "NEON",
        _ => "Cranelift's own back end",
    };
    let cap = if used < widest {
        format!("; CRANEPIPE_SIMD caps this CPU's {widest}")
    } else {
        String::new()
    };
    println!("vectors:  {used} bits ({features}){cap}");
    println!("threads:  {}", cranepipe_host::Pool::shared().threads());
    let manifest = crate::unpack::cached_manifest()?;
    println!("manifest: {}", manifest.display());

    let loader = cranepipe_harness::loader_version()?;
    println!("loader:   {} (Vulkan {})", crate::system::loader_path()?, version(loader));
    crate::system::require_selectable()?;
    let gpu = crate::open_driver(manifest)?;
    println!("device:   {} (Vulkan {})", gpu.name(), version(gpu.properties().api_version));
    Ok(())
}

fn version(packed: u32) -> String {
    let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    parts.map(|part| part(packed).to_string()).join(".")
}
