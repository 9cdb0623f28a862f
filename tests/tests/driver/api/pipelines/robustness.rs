//! Check mode reports a stray access unless the device, the pipeline or the stage defines it.

use vk::PipelineRobustnessBufferBehaviorEXT as Buffers;
use vk::PipelineRobustnessImageBehaviorEXT as Images;

use super::*;

/// Reads past the end of each kind of resource.
const STRAY_READS: &str = "#version 450
    layout(constant_id = 0) const uint CASE = 0;
    layout(binding = 0) buffer Storage { uint result; uint words[]; } storageBlock;
    layout(binding = 1) uniform Uniform { uvec4 vectors[8]; } uniformBlocks[1];
    layout(binding = 2, r32ui) uniform uimageBuffer storageTexels;
    layout(binding = 3) uniform usamplerBuffer uniformTexels;
    layout(binding = 4, r32ui) uniform uimage2D picture;
    void main() {
        storageBlock.result = CASE + storageBlock.words[20] + uniformBlocks[0].vectors[7].x
            + imageLoad(storageTexels, 20).x + texelFetch(uniformTexels, 20).x
            + imageLoad(picture, ivec2(20)).x;
    }";
const STORAGE: &[&str] = &["storageBlock", "storageTexels"];
const UNIFORM: &[&str] = &["uniformBlocks", "uniformTexels"];
const IMAGES: &[&str] = &["picture"];
const ALL: &[&[&str]] = &[STORAGE, UNIFORM, IMAGES];
const SEPARATOR: &str = "-- end of case --\n";

fn bindings(gpu: &Gpu) -> Vec<Binding> {
    use vk::DescriptorType as Type;
    let buffer = gpu.buffer(16).unwrap();
    let texels = Resource::TexelBuffer(buffer.view(vk::Format::R32_UINT).unwrap());
    let image = gpu.image(&ImageDescription::new(vk::Format::R32_UINT, 1, 1)).unwrap();
    vec![
        Binding::storage_buffer(0, &buffer),
        Binding::uniform_buffer(1, &buffer),
        Binding::new(2, Type::STORAGE_TEXEL_BUFFER, texels.clone()),
        Binding::new(3, Type::UNIFORM_TEXEL_BUFFER, texels),
        Binding::storage_image(4, &image.view().unwrap()),
    ]
}

/// Runs each case in each stage, and checks which resources are reported.
#[track_caller]
fn assert_reports(has_robust_device: bool, cases: &[(Ask, &[&[&str]])]) {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_CHECK", 1), || {
        let extensions = vec![ash::ext::pipeline_robustness::NAME.into()];
        let gpu =
            gpu_with(Options { robustness: has_robust_device, extensions, ..Options::default() });
        for stage in STAGES {
            // A place in a shader is reported once, so each case has a shader of its own.
            for (number, &(ask, _)) in (0u32..).zip(cases) {
                let shader = glsl(stage, STRAY_READS).with_constant(0, number);
                let job = Job::new(&gpu, shader, &bindings(&gpu));
                job.run(&job.create_one(vk::PipelineCache::null(), ask).unwrap()).unwrap();
                eprint!("{SEPARATOR}");
            }
        }
    });
    let outputs: Vec<_> = stderr.split_terminator(SEPARATOR).collect();
    assert_eq!(outputs.len(), STAGES.len() * cases.len());
    for (index, (output, (_, expected))) in outputs.iter().zip(cases.iter().cycle()).enumerate() {
        let mut reported = ALL.concat();
        reported.retain(|name| output.contains(&format!("`{name}`")));
        assert_eq!(reported, expected.concat(), "run {index}:\n{output}");
    }
}

fn for_pipeline(robustness: Robustness) -> Ask {
    Ask { robustness: Some(robustness), ..Ask::default() }
}

fn everything(buffers: Buffers, images: Images) -> Robustness {
    Robustness::default().storage_buffers(buffers).uniform_buffers(buffers).images(images)
}

#[test]
fn a_pipeline_defines_each_kind_of_access_apart() {
    let none = Robustness::default();
    assert_reports(
        false,
        &[
            (for_pipeline(none), ALL),
            (for_pipeline(none.storage_buffers(Buffers::ROBUST_BUFFER_ACCESS)), &[UNIFORM, IMAGES]),
            (
                for_pipeline(none.uniform_buffers(Buffers::ROBUST_BUFFER_ACCESS_2)),
                &[STORAGE, IMAGES],
            ),
            (for_pipeline(none.images(Images::ROBUST_IMAGE_ACCESS)), &[STORAGE, UNIFORM]),
        ],
    );
}

#[test]
fn a_pipeline_can_give_up_what_its_device_defines() {
    let none = Robustness::default();
    assert_reports(
        true,
        &[
            (for_pipeline(none), &[]),
            (for_pipeline(none.storage_buffers(Buffers::DISABLED)), &[STORAGE]),
            (for_pipeline(none.uniform_buffers(Buffers::DISABLED)), &[UNIFORM]),
            (for_pipeline(none.images(Images::DISABLED)), &[IMAGES]),
        ],
    );
}

#[test]
fn a_stage_overrides_its_pipeline_for_itself_alone() {
    let robust = everything(Buffers::ROBUST_BUFFER_ACCESS_2, Images::ROBUST_IMAGE_ACCESS_2);
    let fragile = everything(Buffers::DISABLED, Images::DISABLED);
    let ask = |pipeline, stage_robustness| Ask { stage_robustness, ..for_pipeline(pipeline) };
    assert_reports(
        false,
        &[
            (ask(fragile, [None, Some(robust)]), &[]),
            (ask(robust, [None, Some(fragile)]), ALL),
            (ask(robust, [None, Some(Robustness::default())]), ALL),
            (ask(fragile, [Some(robust), None]), ALL),
        ],
    );
}
