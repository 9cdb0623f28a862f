//! Writes to standard error and to log files.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::{os, process_id};

/// Writes one line to standard error, under the driver's name.
pub fn print_message(text: impl Display) {
    print_text(&format!("cranepipe: {text}\n"));
}

/// Writes to standard error. Unlike `eprint!`, it survives a closed pipe and a `fork`.
pub fn print_text(text: &str) {
    os::write_to_standard_error(text.as_bytes());
}

/// Adds a line to a file in one write, so that many processes can share the file.
pub fn append_line(path: &Path, line: &str) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())
}

/// Writes a file so that no reader, and no other process that writes it, sees half of it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let thread = std::thread::current().id();
    let unfinished = path.with_extension(format!("{}-{thread:?}.part", process_id()));
    std::fs::write(&unfinished, bytes)?;
    std::fs::rename(unfinished, path)
}

/// Tells Linux `perf` the name of a generated function.
pub fn add_to_perf_map(name: &str, address: u64, size: usize) -> io::Result<()> {
    let line = format!("{address:x} {size:x} {}", name.escape_debug());
    append_line(&os::perf_map_path(process_id()), &line)
}
