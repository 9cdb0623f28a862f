//! The texels of a 2D image that was read back.

use bytemuck::Pod;
use cranepipe_harness::Image;

/// Rows of pixels from the top, such as `[u8; 4]` for RGBA8 or `f32` for depth.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture<T> {
    pub width: u32,
    pub height: u32,
    pub pixels: Vec<T>,
}

impl<T: Pod> Picture<T> {
    /// Reads the first level's colour or depth.
    #[track_caller]
    pub fn read(image: &Image) -> Self {
        let [width, height, _] = image.description().extent;
        Self { width, height, pixels: image.read().expect("reading the image") }
    }

    /// Reads each layer of the first level's colour or depth.
    #[track_caller]
    pub fn read_layers(image: &Image) -> Vec<Self> {
        let Self { width, height, pixels } = Self::read(image);
        let layers = pixels.chunks((width * height) as usize);
        layers.map(|layer| Self { width, height, pixels: layer.to_vec() }).collect()
    }

    #[track_caller]
    pub fn at(&self, x: u32, y: u32) -> T {
        assert!(x < self.width && y < self.height, "({x}, {y}) is outside the picture");
        self.pixels[(y * self.width + x) as usize]
    }

    /// Every pixel as `(x, y, value)`.
    pub fn enumerate(&self) -> impl Iterator<Item = (u32, u32, T)> {
        (0..)
            .zip(&self.pixels)
            .map(|(index, &pixel)| (index % self.width, index / self.width, pixel))
    }
}
