//! Prints lines for the user.

use std::io::Write;

/// Prints a line. A reader that has gone, such as `head`, is no reason to lose a run.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line));
}

pub fn complain(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Replaces the characters that drive a terminal, and those that XML cannot hold.
pub fn printable(text: &str) -> String {
    let is_barred = |letter: char| match letter {
        '\n' | '\t' => false,
        _ => letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
    };
    text.replace(is_barred, "\u{fffd}")
}
