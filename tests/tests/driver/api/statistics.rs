//! What `CRANEPIPE_DEBUG=stats` prints at exit.

use super::*;

#[test]
fn each_kind_of_work_is_charged_to_its_activity() {
    let report = in_child(Settings::default().variable("CRANEPIPE_DEBUG", "stats"), || {
        let gpu = gpu();
        let adder = Adder::new(&gpu);
        let filled = gpu.buffer(1 << 20).unwrap();
        gpu.run(|commands| {
            adder.add(commands, 1);
            let (device, handle) = commands.raw();
            // SAFETY: the buffer outlives the work.
            unsafe { device.cmd_fill_buffer(handle, filled.raw(), 0, vk::WHOLE_SIZE, 7) };
        })
        .unwrap();
        let text = "#version 450
            layout(location = 0) out vec4 color;
            void main() { color = sin(gl_FragCoord); }";
        gpu.shade(&glsl(FRAGMENT, text), [128, 128], &[]);
    });
    for activity in ["compiling", "compute", "vertex work", "rasterising", "shading", "transfers"] {
        let ending = format!(" ms  {activity}");
        let time = report.lines().find_map(|line| line.strip_suffix(&ending));
        assert!(time.is_some_and(|time| time.trim() != "0.000"), "no {activity} in {report}");
    }
}
