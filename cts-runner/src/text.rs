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
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
