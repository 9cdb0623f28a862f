//! Seeded mutations of scripts and lists: each is accepted or gets an error, and none panics.
//!
//! `CTS_RUNNER_MUTATIONS` sets how many are tried.

use std::path::Path;

use cts_runner::{amber, lists};
use fastrand::Rng;

use crate::support::Folder;

const AWKWARD_WORDS: [&str; 20] = [
    "",
    "0",
    "-1",
    "4294967295",
    "4294967296",
    "0xffffffffffffffff",
    "1e999",
    "nan",
    "END",
    "\\",
    "\"",
    "#",
    "%",
    "\n",
    "é",
    ",",
    "(",
    "mat4x4<double>[]",
    "D24_UNORM_S8_UINT",
    "-170141183460469231731687303715884105728",
];

fn mutations(default: usize) -> usize {
    std::env::var("CTS_RUNNER_MUTATIONS").map_or(default, |count| count.parse().unwrap())
}

fn mutate(text: &str, random: &mut Rng) -> String {
    let mut words: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
    for _ in 0..random.usize(1..4) {
        let [here, there] = [(); 2].map(|()| random.usize(..words.len()));
        match random.u8(..8) {
            0 => words.truncate(here + 1),
            1 => words.swap(here, there),
            2 => words.insert(here, words[there]),
            3 => words[here] = &words[here][..words[here].floor_char_boundary(random.usize(..8))],
            _ => {
                let separator = if words[here].ends_with('\n') { "\n" } else { " " };
                words.splice(here..=here, [random.choice(AWKWARD_WORDS).unwrap(), separator]);
            }
        }
    }
    words.concat()
}

#[test]
fn a_damaged_script_is_parsed_or_refused_with_its_line() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/amber");
    let folders = root.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut scripts: Vec<String> = (folders.flat_map(|folder| folder.read_dir().unwrap()))
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "amber"))
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    scripts.sort();
    let mut random = Rng::with_seed(3);
    let mut accepted = 0;
    let mut refused = 0;
    for script in scripts.iter().cycle().take(mutations(10_000)) {
        match amber::parse(&mutate(script, &mut random)) {
            Ok(_) => accepted += 1,
            Err(error) => {
                assert!(error.to_string().starts_with("line "), "{error:#}");
                refused += 1;
            }
        }
    }
    assert!(accepted > 0 && refused > 0);
}

#[test]
fn a_damaged_list_is_read_or_refused_with_its_name() {
    let texts = [
        "# cases\nTEST: dEQP-VK.a.b\nGROUP: dEQP-VK.c\ndEQP-VK.c.d # why\n",
        "dEQP-VK.a.b , Fail , 0.5\ndEQP-VK.c.d , UnexpectedImprovement(Pass)\n",
    ];
    let folder = Folder::new();
    let paths = [folder.path("list")];
    let mut random = Rng::with_seed(3);
    for text in texts.iter().cycle().take(mutations(1000)) {
        std::fs::write(&paths[0], mutate(text, &mut random)).unwrap();
        let cases = lists::read_cases(&paths);
        for case in cases.iter().flatten() {
            assert!(!case.is_empty() && !case.contains([' ', ',', '\n']), "{case:?}");
        }
        let errors =
            [cases.err(), lists::read_statuses(&paths).err(), lists::read_patterns(&paths).err()];
        for error in errors.into_iter().flatten() {
            assert!(format!("{error:#}").contains("list:"), "{error:#}");
        }
    }
}
