//! Runs a test's body with and without tuned code, and makes sure which of the two ran.

use cranepipe_tests::*;

// What `CRANEPIPE_DEBUG=stats` calls each kind of tuned code.
pub const TUNED_COMPUTE: &str = "tuned compute code";
pub const PRIVATE_TALLIES: &str = "tuned compute code with private tallies";
pub const TUNED_QUADS: &str = "tuned fragment code for quads";
pub const TUNED_BLOCKS: &str = "tuned fragment code for blocks";
const ALL_TUNED: [&str; 4] = [TUNED_COMPUTE, PRIVATE_TALLIES, TUNED_QUADS, TUNED_BLOCKS];

fn runs(statistics: &str, code: &str) -> u64 {
    let ending = format!(" runs  {code}");
    let count = statistics.lines().find_map(|line| line.strip_suffix(&ending)?.trim().parse().ok());
    count.unwrap_or_else(|| panic!("no count for {code} in {statistics}"))
}

/// Checks that `body` gives the same bytes untuned and tuned, at each width and with several numbers of
/// threads, and that each kind of code in `expected` ran whenever it was tuned.
#[track_caller]
pub fn assert_tuning_keeps_the_bits(expected: &[&str], body: impl FnOnce() -> Vec<u8>) {
    let mut settings = Vec::new();
    for each in widths_and_threads() {
        settings.push(each.clone().variable("CRANEPIPE_DEBUG", "stats,untuned"));
        settings.push(each.variable("CRANEPIPE_DEBUG", "stats,tuned"));
    }
    let outcomes = in_children(&settings, body);
    assert_same_bytes(&settings, &outcomes);
    for [untuned, tuned] in outcomes.as_chunks().0 {
        for code in ALL_TUNED {
            assert_eq!(runs(&untuned.stderr, code), 0, "{code} ran:\n{}", untuned.stderr);
        }
        for code in expected {
            assert!(runs(&tuned.stderr, code) > 0, "no {code} ran:\n{}", tuned.stderr);
        }
    }
}

#[test]
fn a_fragment_shader_is_tuned_unasked_once_it_has_shaded_enough() {
    let settings = Settings::default().threads(1).variable("CRANEPIPE_DEBUG", "stats");
    let statistics = in_child(settings, || {
        let text = "#version 450
            layout(location = 0) out vec4 color;
            void main() { color = gl_FragCoord; }";
        let picture = gpu().shade(&glsl(FRAGMENT, text), [640, 512], &[]);
        for (x, y, pixel) in picture.enumerate() {
            assert_eq!(pixel[..2], [x as f32 + 0.5, y as f32 + 0.5]);
        }
    });
    assert!(runs(&statistics, "general fragment code") > 0, "{statistics}");
    assert!(runs(&statistics, TUNED_BLOCKS) > 0, "{statistics}");
}
