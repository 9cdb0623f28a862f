//! The device of one test, which fails the test on any message from the validation layer.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use cranepipe_harness::{
    Attachment, Binding, Gpu, GraphicsState, ImageDescription, MessageLog, Options, Shader,
    built_driver_manifest, has_usable_loader, vk,
};

use crate::{FULL_SCREEN_VERTEX, Picture, VERTEX, glsl};

/// The manifest of the driver under test.
pub fn manifest() -> &'static Path {
    static MANIFEST: LazyLock<PathBuf> =
        LazyLock::new(|| match std::env::var_os("CRANEPIPE_TEST_ICD") {
            Some(path) => path.into(),
            None if cfg!(feature = "driver") => built_driver_manifest().expect("the driver"),
            None => panic!("without the `driver` feature, CRANEPIPE_TEST_ICD must name a manifest"),
        });
    &MANIFEST
}

/// A new device under the validation layer.
#[track_caller]
pub fn gpu() -> TestGpu {
    gpu_with(Options { validation: true, ..Options::default() })
}

/// A new device for a test that is invalid on purpose, or uses what is newer than the layer.
#[track_caller]
pub fn gpu_without_validation() -> TestGpu {
    gpu_with(Options::default())
}

/// A new device of the driver under test, whatever manifest the options name.
#[track_caller]
pub fn gpu_with(options: Options) -> TestGpu {
    // Layers need a loader, which Windows may lack or keep from choosing the driver.
    let validation = options.validation && (cfg!(unix) || has_usable_loader());
    let options = Options { manifest: Some(manifest().into()), validation, ..options };
    let gpu = Gpu::open(&options).expect("opening the driver");
    TestGpu { _check: SilenceCheck(gpu.messages()), gpu }
}

/// A [`Gpu`] that panics when dropped if the validation layer has spoken.
pub struct TestGpu {
    // Dropped first, so that the check sees what the device's destruction raises.
    gpu: Gpu,
    _check: SilenceCheck,
}

struct SilenceCheck(Arc<MessageLog>);

impl Drop for SilenceCheck {
    fn drop(&mut self) {
        let messages = self.0.take();
        for message in &messages {
            eprintln!("{message}\n");
        }
        assert!(
            messages.is_empty() || std::thread::panicking(),
            "the validation layer raised {} messages",
            messages.len()
        );
    }
}

impl Deref for TestGpu {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpu
    }
}

/// The contents of a buffer: a vector or an array of plain data.
pub trait Data {
    fn bytes(&mut self) -> &mut [u8];
}

impl<T: Pod> Data for Vec<T> {
    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl<T: Pod, const N: usize> Data for [T; N] {
    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl TestGpu {
    /// Dispatches `groups` with `data` as the storage buffers 0, 1, 2... of set 0, and copies
    /// each back: `gpu.compute(&shader, [4, 1, 1], &mut [&mut inputs, &mut outputs])`.
    #[track_caller]
    pub fn compute(&self, shader: &Shader, groups: [u32; 3], data: &mut [&mut dyn Data]) {
        let buffers: Vec<_> =
            data.iter_mut().map(|each| self.buffer_with(each.bytes()).expect("a buffer")).collect();
        let bindings: Vec<_> = (0..)
            .zip(&buffers)
            .map(|(number, buffer)| Binding::storage_buffer(number, buffer))
            .collect();
        self.dispatch(shader, groups, &bindings);
        for (each, buffer) in data.iter_mut().zip(&buffers) {
            each.bytes().copy_from_slice(&buffer.read::<u8>());
        }
    }

    /// Dispatches `groups` with any bindings as set 0.
    #[track_caller]
    pub fn dispatch(&self, shader: &Shader, groups: [u32; 3], bindings: &[Binding]) {
        let set = self.descriptor_set(bindings).expect("a descriptor set");
        let pipeline = self.compute_pipeline(shader, &[&set]).expect("a compute pipeline");
        self.run(|commands| {
            commands.bind(&pipeline, &[&set]);
            commands.dispatch(groups);
        })
        .expect("the dispatch");
    }

    /// Draws `vertex_count` vertices, with no vertex buffer, onto a new image cleared to zero.
    /// `bindings` are set 0, and `adjust` may change the fixed-function state.
    #[track_caller]
    pub fn draw<T: Pod>(
        &self,
        target: &ImageDescription,
        shaders: &[Shader],
        bindings: &[Binding],
        vertex_count: u32,
        adjust: impl FnOnce(&mut GraphicsState),
    ) -> Picture<T> {
        let image = self.image(target).expect("a colour target");
        let view = image.view().expect("a view");
        let pass = self.pass(&[Attachment::clear(&view, [0.0; 4])], None).expect("a pass");
        let set = self.descriptor_set(bindings).expect("a descriptor set");
        let mut state = GraphicsState::new(&pass);
        adjust(&mut state);
        let pipeline =
            self.graphics_pipeline(&pass, shaders, &[&set], &state).expect("a graphics pipeline");
        self.run(|commands| {
            commands.render(&pass, |commands| {
                commands.bind(&pipeline, &[&set]);
                commands.draw(0..vertex_count, 0..1);
            });
        })
        .expect("the draw");
        Picture::read(&image)
    }

    /// Runs a fragment shader, after [`FULL_SCREEN_VERTEX`], on every pixel of an RGBA32F image.
    #[track_caller]
    pub fn shade(
        &self,
        fragment: &Shader,
        [width, height]: [u32; 2],
        bindings: &[Binding],
    ) -> Picture<[f32; 4]> {
        let target = ImageDescription::new(vk::Format::R32G32B32A32_SFLOAT, width, height);
        let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), fragment.clone()];
        self.draw(&target, &shaders, bindings, 3, |_| {})
    }
}
