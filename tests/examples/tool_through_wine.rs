//! Under Wine, stands in for the Linux tool whose name it is given, such as `glslangValidator.exe`.
//!
//! Wine can start a Linux program, but can neither wait for it nor give it pipes. So the streams and the
//! exit status pass through files.

use std::io::{Read, Write};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

/// Takes the folder for the files, the tool and its arguments.
const SCRIPT: &str = r#"folder=$1; shift
"$@" <"$folder/input" >"$folder/output" 2>"$folder/errors"
echo $? >"$folder/unfinished" && mv "$folder/unfinished" "$folder/status""#;

/// Turns an absolute path of Windows into Linux's, where it is the argument or follows `-I`.
fn for_linux(argument: &str) -> Result<String> {
    let (flag, path) = argument.split_at(if argument.starts_with("-I") { 2 } else { 0 });
    Ok(match path.split_once(":\\") {
        Some((drive, rest)) if drive.len() == 1 => {
            let prefix = env::var("WINEPREFIX").context("WINEPREFIX")?;
            format!(
                "{flag}{prefix}/dosdevices/{}:/{}",
                drive.to_lowercase(),
                rest.replace('\\', "/")
            )
        }
        _ => argument.into(),
    })
}

fn main() -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let file = |name| folder.path().join(name);
    let arguments: Vec<_> =
        env::args().skip(1).map(|each| for_linux(&each)).collect::<Result<_>>()?;
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    fs::write(file("input"), input)?;
    fs::write(file("script"), SCRIPT)?;
    let shared = for_linux(&folder.path().to_string_lossy())?;
    // Without its last dot, the name would have `.exe` added.
    Command::new(r"Z:\bin\sh.")
        .args([format!("{shared}/script"), shared])
        .arg(env::current_exe()?.file_stem().context("no name")?)
        .args(arguments)
        .spawn()?;
    while !file("status").exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::io::stdout().write_all(&fs::read(file("output"))?)?;
    std::io::stderr().write_all(&fs::read(file("errors"))?)?;
    Ok(fs::read_to_string(file("status"))?.trim().parse::<u8>()?.into())
}
