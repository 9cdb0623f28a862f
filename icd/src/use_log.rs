//! Tells `cranepipe run --check` whether any process below it used the driver.

use cranepipe_host::{append_line, path_setting, print_message};

const VARIABLE: &str = "CRANEPIPE_CHECK_USE_LOG";

/// The lines of the log, which the command knows too.
pub const DEVICE_MADE: &str = "device";
pub const PASSED_OVER: &str = "passed over by wgpu";

/// Does nothing outside check mode, where a device checks nothing.
pub fn add(line: &str) {
    if cranepipe_shader::check::enabled()
        && let Some(path) = path_setting(VARIABLE)
        && let Err(error) = append_line(&path, line)
    {
        print_message(format_args!("cannot write to {VARIABLE}: {error}"));
    }
}
