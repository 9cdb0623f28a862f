//! What a pipeline cache holds serves another process, and the feedback about it is true.

use std::path::PathBuf;

use super::*;
use crate::api::code_holds;
use crate::api::pipeline_cache::{HEADER_SIZE, cache, data};

fn refusing() -> Ask {
    Ask { flags: REFUSE, ..Ask::default() }
}

/// `None` for a pipeline that was refused.
fn hits(made: Vec<Option<Made>>) -> Vec<Option<bool>> {
    made.iter().map(|made| made.as_ref().map(|made| made.is_cache_hit)).collect()
}

/// Where one child leaves files for the next.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        Self(build_folder().unwrap().join(format!("{name}-{}", std::process::id())))
    }

    fn settings(&self) -> Settings {
        Settings::default().variable("SHARED_FOLDER", self.0.display())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // It is not there if no child got as far as using it.
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

fn shared_file(name: &str) -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("SHARED_FOLDER").unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// A constant that can be picked out in a stage's machine code.
fn telltale(stage: vk::ShaderStageFlags) -> u32 {
    0x5eed_c000 + stage.as_raw()
}

/// Makes and runs a pipeline of each kind, and checks where its code came from.
fn use_cache(gpu: &Gpu, cache: vk::PipelineCache, ask: Ask, expects_hit: bool) {
    for stage in STAGES {
        let (job, result) = Textured::new(stage).job(gpu, telltale(stage));
        let made = job.create_one(cache, ask).expect("no refusal");
        assert_eq!(made.is_cache_hit, expects_hit, "{stage:?}");
        job.run(&made).unwrap();
        assert_eq!(result.read::<u32>(), Textured::result(telltale(stage)), "{stage:?}");
    }
}

#[test]
fn code_that_uses_tables_textures_and_checks_runs_in_a_later_process() {
    let folder = Folder::new("later-process");
    let plain = folder.settings();
    let mut kinds: Vec<_> = widths().map(|width| plain.clone().width(width)).collect();
    kinds.push(plain.variable("CRANEPIPE_CHECK", 1));
    let each_twice: Vec<_> = kinds.into_iter().flat_map(|kind| [kind.clone(), kind]).collect();
    let outcomes = in_children(&each_twice, || {
        let is_checked = std::env::var_os("CRANEPIPE_CHECK").is_some();
        let gpu = gpu_with(Options { robustness: !is_checked, ..Options::default() });
        let path = shared_file("cache");
        let Ok(saved) = std::fs::read(&path) else {
            let cache = cache(&gpu, &[]);
            use_cache(&gpu, cache.raw(), Ask::default(), false);
            std::fs::write(path, data(&gpu, &cache)).unwrap();
            return data(&gpu, &cache);
        };
        std::fs::remove_file(path).unwrap();
        // Nor may the code depend on what else its process has compiled.
        let (other, _) = Textured::new(COMPUTE).job(&gpu, 1);
        other.create_one(vk::PipelineCache::null(), Ask::default()).unwrap();
        let cache = cache(&gpu, &saved);
        use_cache(&gpu, cache.raw(), refusing(), true);
        data(&gpu, &cache)
    });
    for [first, second] in outcomes.as_chunks().0 {
        for stage in STAGES {
            assert!(code_holds(&first.bytes, telltale(stage)), "no code was saved for {stage:?}");
        }
        assert!(first.bytes == second.bytes, "the second process added to the cache");
        assert_eq!(first.stderr, second.stderr);
    }
    let reports = &outcomes.last().unwrap().stderr;
    assert_eq!(reports.matches("out-of-bounds read at byte 16").count(), STAGES.len(), "{reports}");
}

#[test]
fn code_that_is_in_memory_needs_no_compiling_and_is_no_hit_until_the_cache_has_it() {
    let gpu = gpu();
    for stage in STAGES {
        let (job, _) = Textured::new(stage).job(&gpu, 0x1111);
        let no_cache = vk::PipelineCache::null();
        let cache = cache(&gpu, &[]);
        let hit = |cache, ask| job.create_one(cache, ask).map(|made| made.is_cache_hit);
        assert_eq!(hit(no_cache, refusing()), None);
        assert_eq!(hit(cache.raw(), refusing()), None);
        assert_eq!(data(&gpu, &cache).len(), HEADER_SIZE);
        assert_eq!(hit(no_cache, Ask::default()), Some(false));
        assert_eq!(hit(no_cache, refusing()), Some(false));
        assert_eq!(hit(cache.raw(), refusing()), Some(false));
        assert_eq!(hit(cache.raw(), refusing()), Some(true));
    }
}

#[test]
fn duplicates_within_one_call_get_the_same_answers_every_time() {
    let gpu = gpu();
    let plain = Ask::default();
    for stage in STAGES {
        let cache = cache(&gpu, &[]);
        let (job, _) = Textured::new(stage).job(&gpu, 0x2222);
        assert_eq!(hits(job.create(cache.raw(), &[plain; 8])), [Some(false); 8]);
        assert_eq!(hits(job.create(cache.raw(), &[plain; 8])), [Some(true); 8]);

        let (job, _) = Textured::new(stage).job(&gpu, 0x3333);
        let asks = [refusing(), plain, refusing()];
        assert_eq!(hits(job.create(cache.raw(), &asks)), [None, Some(false), Some(true)]);

        let (job, _) = Textured::new(stage).job(&gpu, 0x4444);
        let flags = REFUSE | vk::PipelineCreateFlags::EARLY_RETURN_ON_FAILURE;
        assert_eq!(hits(job.create(cache.raw(), &[Ask { flags, ..plain }, plain])), [None, None]);
    }
}

#[test]
fn a_pipeline_that_compiles_at_its_first_draw_is_never_a_hit() {
    let gpu = gpu();
    let cache = cache(&gpu, &[]);
    let (job, _) = Textured::new(FRAGMENT).job(&gpu, 0x5555);
    let ask = Ask { dynamic: &[vk::DynamicState::DEPTH_TEST_ENABLE], ..Ask::default() };
    let asks = [ask, ask, Ask { flags: REFUSE, ..ask }];
    assert_eq!(hits(job.create(cache.raw(), &asks)), [Some(false), Some(false), None]);
}

/// Writes a copy of the loaded driver that differs only in the linker's build ID.
fn write_other_build() {
    /// What comes just before the ID: its note's type and owner, or the start of the PE header.
    const TAG: &[u8] = if cfg!(windows) { b"PE\0\0" } else { b"\x03\0\0\0GNU\0" };
    /// The PE header's time stamp follows the machine and the number of sections.
    const SKIPPED: usize = if cfg!(windows) { 4 } else { 0 };
    let mut bytes = std::fs::read(library_of(manifest()).unwrap()).unwrap();
    let tag = bytes.windows(TAG.len()).position(|window| window == TAG).unwrap();
    bytes[tag + TAG.len() + SKIPPED] ^= 1;
    let copy = shared_file(&format!("other{}", std::env::consts::DLL_SUFFIX));
    std::fs::write(&copy, bytes).unwrap();
    std::fs::write(shared_file("other.json"), driver_manifest(copy.to_str().unwrap())).unwrap();
}

#[test]
fn code_from_another_build_is_ignored_even_under_this_builds_header() {
    let folder = Folder::new("other-build");
    let this_build = folder.settings();
    let other_manifest = folder.0.join("other.json");
    let other_build = this_build.clone().variable("CRANEPIPE_TEST_ICD", other_manifest.display());
    in_children(&[this_build, other_build], || {
        let gpu = gpu_without_validation();
        let empty = cache(&gpu, &[]);
        let header = data(&gpu, &empty);
        let Ok(foreign) = std::fs::read(shared_file("cache")) else {
            use_cache(&gpu, empty.raw(), Ask::default(), false);
            std::fs::write(shared_file("cache"), data(&gpu, &empty)).unwrap();
            write_other_build();
            return Vec::new();
        };
        assert_ne!(header, foreign[..HEADER_SIZE]);
        let disguised = [&header, &foreign[HEADER_SIZE..]].concat();
        for saved in [foreign, disguised] {
            let cache = cache(&gpu, &saved);
            assert_eq!(data(&gpu, &cache), header);
            use_cache(&gpu, cache.raw(), Ask::default(), false);
        }
        Vec::new()
    });
}
