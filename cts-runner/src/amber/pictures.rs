//! The expected, actual and difference pictures of a failed expectation.

use anyhow::Result;

use super::layout::{Kind, Layout};
use crate::picture::Picture;

pub type Color = [u8; 4];

/// What the expected picture shows where nothing is expected.
pub const UNCHECKED: Color = [0; 4];
const WRONG: Color = [255, 0, 0, 255];

pub struct Pixel {
    pub expected: Color,
    pub actual: Color,
    pub is_wrong: bool,
}

/// How a texel is shown. Depth and stencil are grey, and integers are cut off at 255.
pub fn color(layout: &Layout, texel: &[u8]) -> Color {
    let grey = layout.channel('D').or(layout.channel('S'));
    let byte = |letter| {
        let field = layout.channel(letter).or(grey.filter(|_| letter != 'A'))?;
        let scale = if matches!(field.kind, Kind::Unsigned | Kind::Signed) { 1.0 } else { 255.0 };
        Some((scale * field.normalised(texel)).round() as u8)
    };
    let [red, green, blue] = ['R', 'G', 'B'].map(|letter| byte(letter).unwrap_or(0));
    [red, green, blue, byte('A').unwrap_or(u8::MAX)]
}

/// The difference is the actual picture in dim grey, with the wrong pixels in red.
pub fn comparison(size: [u32; 2], pixel: impl Fn(u32, u32) -> Pixel) -> Result<Vec<Picture>> {
    let mut planes = [("Expected", Vec::new()), ("Actual", Vec::new()), ("Difference", Vec::new())];
    for y in 0..size[1] {
        for x in 0..size[0] {
            let Pixel { expected, actual, is_wrong } = pixel(x, y);
            // Half the mean of the three colour channels.
            let grey = actual[..3].iter().map(|channel| channel / 6).sum();
            let difference = if is_wrong { WRONG } else { [grey, grey, grey, u8::MAX] };
            for ((_, bytes), color) in planes.iter_mut().zip([expected, actual, difference]) {
                bytes.extend(color);
            }
        }
    }
    let encode = |(title, bytes): &(&str, Vec<u8>)| {
        Picture::encode(title, size, png::ColorType::Rgba, bytes)
    };
    planes.iter().map(encode).collect()
}
