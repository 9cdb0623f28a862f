//! A stand-in for `deqp-vk`, for the runner's tests. A case does what the last part of its name says.
//!
//! It notes each case that it starts in `started.txt`, in the folder given with `--state`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

fn option(name: &str) -> Option<String> {
    std::env::args()
        .find_map(|argument| Some(argument.strip_prefix(name)?.strip_prefix('=')?.into()))
}

fn main() -> Result<()> {
    let state = option("--state").context("no --state")?;
    let state = Path::new(&state);
    let cases = fs::read_to_string(option("--deqp-caselist-file").context("no case list")?)?;
    let mut log = File::create(option("--deqp-log-filename").context("no log")?)?;
    let mut started = File::options().create(true).append(true).open(state.join("started.txt"))?;
    if option("--broken").is_some() {
        anyhow::bail!("cannot find the test data");
    }
    if cases.contains(".poison") {
        std::process::abort();
    }
    println!("dEQP Core stand-in (0x00000000) starting..");
    for case in cases.lines().filter(|case| !case.ends_with(".unknown")) {
        let is_first_run =
            !fs::read_to_string(state.join("started.txt"))?.lines().any(|it| it == case);
        started.write_all(format!("{case}\n").as_bytes())?;
        println!("\nTest case '{case}'..");
        writeln!(log, "#beginTestCaseResult {case}\n<?xml version=\"1.0\"?>\n<TestCaseResult>")?;
        writeln!(log, "<Text>the log of this case &lt;script&gt;</Text>")?;
        let behaviour = case.rsplit('.').next().unwrap_or_default();
        let result = match behaviour {
            "fail" => fail_with_pictures(&mut log)?,
            "skip" => "NotSupported (needs a feature\nover two lines at file.cpp:1)",
            "warn" => "QualityWarning (a little off)",
            "lost" => "DeviceLost (VK_ERROR_DEVICE_LOST)",
            "flake" if is_first_run => "Fail (only the first time)",
            "tainted" if cases.contains(".taint\n") => "Fail (spoilt by an earlier case)",
            "worsen" if is_first_run => "Fail (and worse to come)",
            "crash" | "worsen" => {
                eprintln!("the driver's last words");
                std::process::abort();
            }
            "hang" => loop {
                println!("still busy");
                std::thread::sleep(Duration::from_millis(50));
            },
            "spawn" => {
                // Like a wrapper script, which waits for the program that it has started.
                let mut sleeper = Command::new("sleep").arg("600").spawn()?;
                fs::write(
                    state.join("processes.txt"),
                    format!("{} {}\n", std::process::id(), sleeper.id()),
                )?;
                sleeper.wait()?;
                "Pass (Pass)"
            }
            "cramped" if !state.join("open").exists() => {
                // Taking the folder away stops even root from writing in it, as a full disk would.
                let log_path = option("--deqp-log-filename").context("no log")?;
                fs::remove_dir_all(Path::new(&log_path).parent().context("no folder")?)?;
                "ResourceError (Writing to test log failed)"
            }
            "gate" => {
                while !state.join("open").exists() {
                    std::thread::sleep(Duration::from_millis(10));
                }
                "Pass (Pass)"
            }
            "noise" => {
                std::io::stderr().write_all(b"\xff\xfe no line end")?;
                "Pass (Pass)"
            }
            _ => "Pass (Pass)",
        };
        writeln!(log, "</TestCaseResult>\n#endTestCaseResult")?;
        println!("  {result}");
        match behaviour {
            "lost" => break,
            "aftershock" => std::process::abort(),
            _ => {}
        }
    }
    println!("\nDONE!");
    if cases.contains(".dirty_exit") {
        std::process::abort();
    }
    Ok(())
}

fn fail_with_pictures(log: &mut File) -> Result<&'static str> {
    if option("--deqp-log-images").as_deref() == Some("enable") {
        writeln!(log, "<ImageSet>")?;
        for name in ["Result", "Reference", "ErrorMask"] {
            let shape = r#"Width="1" Height="1" Format="RGB888" CompressionMode="None""#;
            writeln!(log, r#"<Image Name="{name}" {shape}>/wAA</Image>"#)?;
        }
        writeln!(log, "</ImageSet>")?;
    }
    Ok("Fail (got <b> & \"\x1b[31m\" ]]>)")
}
