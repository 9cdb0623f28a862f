//! The format table. Vulkan numbers the formats of one bit layout consecutively, so a row here
//! gives the first of them and the numeric types that follow.

use ash::vk::{self, Format as Vk};
use cranepipe_host::sync::Lazy;

use crate::Numeric::{
    Sfloat, SharedExponent, Sint, Snorm, Srgb, Sscaled, Ufloat, Uint, Unorm, Uscaled,
};
use crate::{Channel, Compression, Format, Kind, Numeric};

/// Sorted by Vulkan's number.
static TABLE: Lazy<Vec<Format>> = Lazy::new(|| {
    let mut table = Table::default();
    table.add_colors();
    table.add_depth_and_stencil();
    table.add_compressed();
    table.add_ycbcr();
    let mut formats = table.formats;
    formats.sort_by_key(|format| format.vk);
    for (format, index) in formats.iter_mut().zip(1..=u8::MAX) {
        format.index = index;
    }
    formats
});

impl Format {
    /// The description of `format`, if the driver knows it.
    pub fn of(format: vk::Format) -> Option<&'static Format> {
        let row = TABLE.binary_search_by_key(&format, |row| row.vk).ok()?;
        Some(&TABLE[row])
    }

    /// The format whose `index` this is.
    pub fn from_index(index: u8) -> Option<&'static Format> {
        TABLE.get(usize::from(index).checked_sub(1)?)
    }

    pub fn all() -> &'static [Format] {
        &TABLE
    }

    /// The description of a format that the driver itself names.
    ///
    /// # Panics
    /// If the table lacks it.
    pub fn known(format: vk::Format) -> &'static Format {
        Self::of(format).expect("the format is in the table")
    }
}

const FIXED_POINT: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const BYTES: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
const SHORTS: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Sfloat];
const WORDS: &[Numeric] = &[Uint, Sint, Sfloat];

fn after(first: Vk, steps: usize) -> Vk {
    Vk::from_raw(first.as_raw() + steps as i32)
}

/// Lays out the channels named in `order`, from the least significant bit. `x` is padding.
fn pack(order: &str, widths: &[u32]) -> ([Option<Channel>; 4], u32) {
    let mut channels = [None; 4];
    let mut offset = 0;
    for (name, &bits) in order.chars().zip(widths.iter().cycle()) {
        if let Some(index) = "rgba".find(name) {
            channels[index] = Some(Channel { offset, bits });
        }
        offset += bits;
    }
    (channels, offset / 8)
}

#[derive(Default)]
struct Table {
    formats: Vec<Format>,
}

impl Table {
    fn push(&mut self, vk: Vk, kind: Kind, numeric: Numeric, order: &str, widths: &[u32]) {
        let (channels, bytes) = pack(order, widths);
        self.formats.push(Format { vk, index: 0, kind, numeric, bytes, block: [1, 1], channels });
    }

    fn push_opaque(&mut self, vk: Vk, kind: Kind, numeric: Numeric, bytes: u32, block: [u32; 2]) {
        self.formats.push(Format {
            vk,
            index: 0,
            kind,
            numeric,
            bytes,
            block,
            channels: [None; 4],
        });
    }

    fn add_colors(&mut self) {
        #[rustfmt::skip]
        let rows: &[(Vk, &[Numeric], &str, &[u32])] = &[
            (Vk::R4G4_UNORM_PACK8, &[Unorm], "gr", &[4]),
            (Vk::R4G4B4A4_UNORM_PACK16, &[Unorm], "abgr", &[4]),
            (Vk::B4G4R4A4_UNORM_PACK16, &[Unorm], "argb", &[4]),
            (Vk::A4R4G4B4_UNORM_PACK16, &[Unorm], "bgra", &[4]),
            (Vk::A4B4G4R4_UNORM_PACK16, &[Unorm], "rgba", &[4]),
            (Vk::R5G6B5_UNORM_PACK16, &[Unorm], "bgr", &[5, 6, 5]),
            (Vk::B5G6R5_UNORM_PACK16, &[Unorm], "rgb", &[5, 6, 5]),
            (Vk::R5G5B5A1_UNORM_PACK16, &[Unorm], "abgr", &[1, 5, 5, 5]),
            (Vk::B5G5R5A1_UNORM_PACK16, &[Unorm], "argb", &[1, 5, 5, 5]),
            (Vk::A1R5G5B5_UNORM_PACK16, &[Unorm], "bgra", &[5, 5, 5, 1]),
            (Vk::A1B5G5R5_UNORM_PACK16_KHR, &[Unorm], "rgba", &[5, 5, 5, 1]),
            (Vk::A8_UNORM_KHR, &[Unorm], "a", &[8]),
            (Vk::R8_UNORM, BYTES, "r", &[8]),
            (Vk::R8G8_UNORM, BYTES, "rg", &[8]),
            (Vk::R8G8B8_UNORM, BYTES, "rgb", &[8]),
            (Vk::B8G8R8_UNORM, BYTES, "bgr", &[8]),
            (Vk::R8G8B8A8_UNORM, BYTES, "rgba", &[8]),
            (Vk::B8G8R8A8_UNORM, BYTES, "bgra", &[8]),
            (Vk::A8B8G8R8_UNORM_PACK32, BYTES, "rgba", &[8]),
            (Vk::A2R10G10B10_UNORM_PACK32, FIXED_POINT, "bgra", &[10, 10, 10, 2]),
            (Vk::A2B10G10R10_UNORM_PACK32, FIXED_POINT, "rgba", &[10, 10, 10, 2]),
            (Vk::R16_UNORM, SHORTS, "r", &[16]),
            (Vk::R16G16_UNORM, SHORTS, "rg", &[16]),
            (Vk::R16G16B16_UNORM, SHORTS, "rgb", &[16]),
            (Vk::R16G16B16A16_UNORM, SHORTS, "rgba", &[16]),
            (Vk::R32_UINT, WORDS, "r", &[32]),
            (Vk::R32G32_UINT, WORDS, "rg", &[32]),
            (Vk::R32G32B32_UINT, WORDS, "rgb", &[32]),
            (Vk::R32G32B32A32_UINT, WORDS, "rgba", &[32]),
            (Vk::R64_UINT, &[Uint, Sint], "r", &[64]),
            (Vk::B10G11R11_UFLOAT_PACK32, &[Ufloat], "rgb", &[11, 11, 10]),
            (Vk::E5B9G9R9_UFLOAT_PACK32, &[SharedExponent], "rgbx", &[9, 9, 9, 5]),
            (Vk::R10X6_UNORM_PACK16, &[Unorm], "xr", &[6, 10]),
            (Vk::R10X6G10X6_UNORM_2PACK16, &[Unorm], "xrxg", &[6, 10]),
            (Vk::R12X4_UNORM_PACK16, &[Unorm], "xr", &[4, 12]),
            (Vk::R12X4G12X4_UNORM_2PACK16, &[Unorm], "xrxg", &[4, 12]),
        ];
        for &(first, numerics, order, widths) in rows {
            for (step, &numeric) in numerics.iter().enumerate() {
                self.push(after(first, step), Kind::Color, numeric, order, widths);
            }
        }
    }

    fn add_depth_and_stencil(&mut self) {
        self.push(Vk::D16_UNORM, Kind::Depth, Unorm, "r", &[16]);
        self.push(Vk::X8_D24_UNORM_PACK32, Kind::Depth, Unorm, "rx", &[24, 8]);
        self.push(Vk::D32_SFLOAT, Kind::Depth, Sfloat, "r", &[32]);
        self.push(Vk::S8_UINT, Kind::Stencil, Uint, "r", &[8]);
        for (vk, depth, numeric, bytes) in [
            (Vk::D16_UNORM_S8_UINT, Vk::D16_UNORM, Unorm, 3),
            (Vk::D24_UNORM_S8_UINT, Vk::X8_D24_UNORM_PACK32, Unorm, 4),
            (Vk::D32_SFLOAT_S8_UINT, Vk::D32_SFLOAT, Sfloat, 5),
        ] {
            self.push_opaque(vk, Kind::DepthStencil { depth }, numeric, bytes, [1, 1]);
        }
    }

    /// Adds a format and its sRGB twin, which decode to four bytes a texel.
    fn push_color_blocks(&mut self, first: Vk, scheme: Compression, bytes: u32, block: [u32; 2]) {
        for (vk, numeric, decoded) in
            [(first, Unorm, Vk::R8G8B8A8_UNORM), (after(first, 1), Srgb, Vk::R8G8B8A8_SRGB)]
        {
            let kind = Kind::Compressed { scheme, decoded };
            self.push_opaque(vk, kind, numeric, bytes, block);
        }
    }

    fn add_compressed(&mut self) {
        use Compression::*;
        for (first, scheme, bytes) in [
            (Vk::BC1_RGB_UNORM_BLOCK, Bc1 { alpha: false }, 8),
            (Vk::BC1_RGBA_UNORM_BLOCK, Bc1 { alpha: true }, 8),
            (Vk::BC2_UNORM_BLOCK, Bc2, 16),
            (Vk::BC3_UNORM_BLOCK, Bc3, 16),
            (Vk::BC7_UNORM_BLOCK, Bc7, 16),
            (Vk::ETC2_R8G8B8_UNORM_BLOCK, Etc2Rgb, 8),
            (Vk::ETC2_R8G8B8A1_UNORM_BLOCK, Etc2PunchThrough, 8),
            (Vk::ETC2_R8G8B8A8_UNORM_BLOCK, Etc2Rgba, 16),
        ] {
            self.push_color_blocks(first, scheme, bytes, [4, 4]);
        }
        for (step, signed, numeric, float) in [(0, false, Unorm, Ufloat), (1, true, Snorm, Sfloat)]
        {
            let red = after(Vk::R16_UNORM, step);
            let red_green = after(Vk::R16G16_UNORM, step);
            #[rustfmt::skip]
            let rows = [
                (Vk::BC4_UNORM_BLOCK, Bc4 { signed }, red, numeric, 8),
                (Vk::BC5_UNORM_BLOCK, Bc5 { signed }, red_green, numeric, 16),
                (Vk::BC6H_UFLOAT_BLOCK, Bc6h { signed }, Vk::R16G16B16A16_SFLOAT, float, 16),
                (Vk::EAC_R11_UNORM_BLOCK, EacR { signed }, red, numeric, 8),
                (Vk::EAC_R11G11_UNORM_BLOCK, EacRg { signed }, red_green, numeric, 16),
            ];
            for (first, scheme, decoded, numeric, bytes) in rows {
                let kind = Kind::Compressed { scheme, decoded };
                self.push_opaque(after(first, step), kind, numeric, bytes, [4, 4]);
            }
        }
        #[rustfmt::skip]
        let footprints = [
            [4, 4], [5, 4], [5, 5], [6, 5], [6, 6], [8, 5], [8, 6], [8, 8],
            [10, 5], [10, 6], [10, 8], [10, 10], [12, 10], [12, 12],
        ];
        for (step, block) in footprints.into_iter().enumerate() {
            self.push_color_blocks(after(Vk::ASTC_4X4_UNORM_BLOCK, 2 * step), Astc, 16, block);
        }
    }

    fn add_ycbcr(&mut self) {
        #[rustfmt::skip]
        let depths = [
            (8, Vk::G8B8G8R8_422_UNORM, Vk::G8_B8R8_2PLANE_444_UNORM, Vk::R8_UNORM, Vk::R8G8_UNORM),
            (10, Vk::G10X6B10X6G10X6R10X6_422_UNORM_4PACK16, Vk::G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16,
                Vk::R10X6_UNORM_PACK16, Vk::R10X6G10X6_UNORM_2PACK16),
            (12, Vk::G12X4B12X4G12X4R12X4_422_UNORM_4PACK16, Vk::G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16,
                Vk::R12X4_UNORM_PACK16, Vk::R12X4G12X4_UNORM_2PACK16),
            (16, Vk::G16B16G16R16_422_UNORM, Vk::G16_B16R16_2PLANE_444_UNORM, Vk::R16_UNORM, Vk::R16G16_UNORM),
        ];
        for (bits, first, two_plane_444, luma, pair) in depths {
            // Each sample takes a slot of one or two bytes, and lies in its highest bits.
            let stride = u32::next_power_of_two(bits);
            let slot = |index: u32| Channel { offset: (index + 1) * stride - bits, bits };
            // The slots of the two interleaved orders, GBGR and BGRG.
            for (step, [red, green, blue, second]) in
                [[3, 0, 1, 2], [2, 1, 0, 3]].into_iter().enumerate()
            {
                self.formats.push(Format {
                    vk: after(first, step),
                    index: 0,
                    kind: Kind::Interleaved { second_green: slot(second) },
                    numeric: Unorm,
                    bytes: 4 * stride / 8,
                    block: [2, 1],
                    channels: [Some(slot(red)), Some(slot(green)), Some(slot(blue)), None],
                });
            }
            for (vk, planes, chroma_shift) in [
                (after(first, 2), 3, [1, 1]),
                (after(first, 3), 2, [1, 1]),
                (after(first, 4), 3, [1, 0]),
                (after(first, 5), 2, [1, 0]),
                (after(first, 6), 3, [0, 0]),
                (two_plane_444, 2, [0, 0]),
            ] {
                let kind = Kind::Planar {
                    luma,
                    chroma: if planes == 2 { pair } else { luma },
                    planes,
                    chroma_shift,
                };
                self.push_opaque(vk, kind, Unorm, 3 * stride / 8, [1, 1]);
            }
        }
    }
}
