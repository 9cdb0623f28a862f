//! Reads the text files that users write.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Reads a text file, with Unix line ends and no byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        !bytes.contains(&0),
        "{} is not UTF-8 text; if it is UTF-16, save it as UTF-8",
        path.display()
    );
    let text = decode(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Keeps each byte that is not UTF-8 as an [`escape`], so that names which differ only in such
/// bytes stay different.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text
}

/// A byte as a URL writes it.
pub fn escape(byte: u8) -> String {
    format!("%{byte:02X}")
}
