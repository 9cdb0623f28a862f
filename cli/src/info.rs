//! Reports what the driver would use on this machine, and whether the loader can open it.

use anyhow::{Context, Result};
use cranepipe_codegen::{cpu_width, host_width};
use cranepipe_harness::vk;

pub fn print() -> Result<()> {
    println!("cranepipe {}", env!("CARGO_PKG_VERSION"));
    let [used, widest] = [host_width(), cpu_width()].map(|width| width.bytes() * 8);
    let features = match used {
        512 => "AVX-512 F, BW, CD, DQ and VL",
        256 => "AVX2 and FMA",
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
    println!("loader:   {} (Vulkan {})", loader_path()?, version(loader));
    let gpu = crate::open_driver(manifest)?;
    println!("device:   {} (Vulkan {})", gpu.name(), version(gpu.properties().api_version));
    Ok(())
}

fn version(packed: u32) -> String {
    let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    parts.map(|part| part(packed).to_string()).join(".")
}

/// The file that the dynamic linker chose, once the loader is loaded.
fn loader_path() -> Result<String> {
    let maps = std::fs::read("/proc/self/maps").context("cannot read /proc/self/maps")?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.contains("/libvulkan.so"));
    let path = line.and_then(|line| Some(&line[line.find('/')?..]));
    Ok(path.unwrap_or(cranepipe_harness::LOADER_LIBRARY).into())
}
