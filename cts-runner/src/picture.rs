//! A picture that explains a result.

use base64::Engine;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    pub title: String,
    /// A PNG file in Base64.
    pub png: String,
}

impl Picture {
    /// Encodes rows of 8-bit pixels.
    pub fn encode(
        title: &str,
        [width, height]: [u32; 2],
        color: png::ColorType,
        pixels: &[u8],
    ) -> anyhow::Result<Self> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(color);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        writer.finish()?;
        Ok(Self { title: title.to_owned(), png: base64::prelude::BASE64_STANDARD.encode(file) })
    }
}
