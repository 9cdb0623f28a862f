//! Checks the table against the formats' names, and the codecs against the specification's values.

use ash::vk::{self, Format as Vk, FormatFeatureFlags2 as Feature};

use crate::*;

fn floats(format: Vk, bytes: &[u8]) -> [f32; 4] {
    Format::known(format).decode(bytes).map(f32::from_bits)
}

fn pack(format: Vk, texel: [f32; 4]) -> u128 {
    Format::known(format).pack(texel.map(f32::to_bits))
}

#[test]
fn every_colour_format_has_the_channels_that_its_name_lists() {
    for format in Format::all().iter().filter(|format| format.kind == Kind::Color) {
        let name = format!("{:?}", format.vk);
        let mut parts = name.split('_');
        let layout = parts.next().unwrap();
        let numeric = parts.next().unwrap();
        if format.numeric != Numeric::SharedExponent {
            assert_eq!(format!("{:?}", format.numeric).to_uppercase(), numeric, "{name}");
        }
        // A packed format's name starts from the most significant bit of each unit.
        let unit = name.split_once("PACK").map(|(_, rest)| rest.split('_').next().unwrap());
        let unit: Option<u32> = unit.map(|bits| bits.parse().unwrap());
        let widths = layout.split(char::is_alphabetic).skip(1).map(|bits| bits.parse::<u32>());
        let mut expected = [None; 4];
        let mut position = 0;
        for (letter, bits) in layout.matches(char::is_alphabetic).zip(widths) {
            let bits = bits.unwrap();
            let offset =
                unit.map_or(position, |unit| (position / unit + 1) * unit - position % unit - bits);
            if let Some(index) = "RGBA".find(letter) {
                expected[index] = Some(Channel { offset, bits });
            }
            position += bits;
        }
        assert_eq!((format.channels, format.bytes * 8), (expected, position), "{name}");
        assert_eq!(Format::from_index(format.index), Some(format));
    }
}

#[test]
fn block_and_planar_formats_match_their_names() {
    for format in Format::all() {
        let name = format!("{:?}", format.vk);
        match format.kind {
            Kind::Compressed { scheme: Compression::Astc, .. } => {
                assert!(
                    name.starts_with(&format!("ASTC_{}X{}_", format.block[0], format.block[1]))
                );
            }
            Kind::Planar { planes, chroma_shift: [x, y], .. } => {
                let sampling = ["444", "422", "420"][(x + y) as usize];
                assert!(name.contains(&format!("_{planes}PLANE_{sampling}_")), "{name}");
            }
            _ => {}
        }
        assert_eq!(name.contains("SRGB"), format.numeric == Numeric::Srgb, "{name}");
    }
}

#[test]
fn encoding_undoes_decoding() {
    let is_exact = |format: &&Format| {
        let has_one_encoding = !matches!(format.numeric, Numeric::Snorm | Numeric::SharedExponent);
        format.is_plain() && has_one_encoding && !format.is_64_bit()
    };
    for format in Format::all().iter().filter(is_exact) {
        for channel in format.channels.iter().flatten() {
            for step in 0..=256 {
                let packed = (u128::from(channel.mask()) * step / 256) << channel.offset;
                let texel = format.decode(&packed.to_le_bytes());
                if format.is_integer() || !texel.iter().any(|&bits| f32::from_bits(bits).is_nan()) {
                    assert_eq!(format.pack(texel), packed, "{:?}", format.vk);
                }
            }
        }
    }
}

#[test]
fn rows_give_what_single_texels_do() {
    let bytes: Vec<u8> = (0..16 * 70u32).map(|index| (index * 37 % 120) as u8).collect();
    for format in Format::all().iter().filter(|format| format.is_plain()) {
        let bytes = &bytes[..70 * format.bytes as usize];
        let mut texels = [[0; 4]; 70];
        let mut encoded = vec![0; bytes.len()];
        format.decode_row(bytes, &mut texels);
        format.encode_row(&texels, &mut encoded);
        let size = format.bytes as usize;
        for ((texel, bytes), encoded) in
            texels.iter().zip(bytes.chunks(size)).zip(encoded.chunks(size))
        {
            assert_eq!(*texel, format.decode(bytes), "{:?}", format.vk);
            assert_eq!(encoded, &format.pack(*texel).to_le_bytes()[..size], "{:?}", format.vk);
        }
    }
}

#[test]
fn values_out_of_range_are_clamped() {
    assert_eq!(pack(Vk::R8G8B8A8_UNORM, [-1.0, 2.0, f32::NAN, 0.5]), 0x8000_ff00);
    assert_eq!(pack(Vk::R8G8_SNORM, [-3.0, 3.0, 0.0, 0.0]), 0x7f81);
    assert_eq!(floats(Vk::R8_SNORM, &[0x80]), [-1.0, 0.0, 0.0, 1.0]);
    let packed = pack(Vk::B10G11R11_UFLOAT_PACK32, [1e9, -1.0, f32::INFINITY, 0.0]);
    assert_eq!(
        floats(Vk::B10G11R11_UFLOAT_PACK32, &packed.to_le_bytes()),
        [65024.0, 0.0, f32::INFINITY, 1.0]
    );
    let packed = pack(Vk::E5B9G9R9_UFLOAT_PACK32, [1e9, 256.0, 1.0, 0.0]);
    assert_eq!(
        floats(Vk::E5B9G9R9_UFLOAT_PACK32, &packed.to_le_bytes()),
        [65408.0, 256.0, 0.0, 1.0]
    );
}

#[test]
fn srgb_encoding_picks_the_nearest_code() {
    for step in 0..=10_000 {
        let linear = f64::from(step) / 10_000.0;
        let encoded = if linear <= 0.003_130_8 {
            linear * 12.92
        } else {
            1.055 * linear.powf(1.0 / 2.4) - 0.055
        };
        assert!((f64::from(srgb::tables().to_code(linear as f32)) - encoded * 255.0).abs() < 0.501);
    }
}

#[test]
fn eac_keeps_all_eleven_bits() {
    // Base 100, multiplier zero, the first table; index 0 is -3, and index 7 in the first texel 14.
    let mut decoded: DecodedBlock = [0; _];
    Format::known(Vk::EAC_R11_UNORM_BLOCK)
        .decode_block(&[100, 0, 0xe0, 0, 0, 0, 0, 0], &mut decoded);
    let values: &[u16] = bytemuck::cast_slice(&decoded);
    assert_eq!([values[0] >> 5, values[1] >> 5], [804 + 14, 804 - 3]);
}

#[test]
fn illegal_astc_blocks_and_hdr_partitions_are_magenta() {
    const MAGENTA: u32 = 0xffff_00ff;
    let colors = |block: u128| {
        let mut decoded: DecodedBlock = [0; _];
        Format::known(Vk::ASTC_6X6_UNORM_BLOCK).decode_block(&block.to_le_bytes(), &mut decoded);
        Vec::from_iter(std::collections::BTreeSet::from_iter(decoded[..36].iter().copied()))
    };
    let red_void_extent = 0xffff_0000_0000_ffff_ffff_ffff_ffff_fdfc;
    assert_eq!(colors(red_void_extent), [0xff00_00ff]);
    assert_eq!(colors(red_void_extent | 1 << 9), [MAGENTA]);
    assert_eq!(colors(0), [MAGENTA]);
    // Two partitions with modes of their own, all zeros: luminance, and then HDR luminance.
    let partitioned = 0x42 | 1 << 11 | 5 << 13 | 1 << 23;
    assert_eq!(colors(partitioned), [0xff00_0000]);
    assert_eq!(colors(partitioned | 1 << 95), [0xff00_0000, MAGENTA]);
}

#[test]
fn any_bytes_decode_as_a_block() {
    let mut random = fastrand::Rng::with_seed(1);
    for format in Format::all().iter().filter(|format| format.is_compressed()) {
        for _ in 0..500 {
            let block = &random.u128(..).to_le_bytes()[..format.bytes as usize];
            let mut first: DecodedBlock = [0; _];
            let mut second: DecodedBlock = [u32::MAX; _];
            format.decode_block(block, &mut first);
            format.decode_block(block, &mut second);
            let words = (format.block[0] * format.block[1] * format.decoded().bytes / 4) as usize;
            assert_eq!(first[..words], second[..words], "{:?} leaves texels unwritten", format.vk);
        }
    }
}

#[test]
fn levels_and_planes_do_not_overlap() {
    for format in Format::all() {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let flags = vk::ImageCreateFlags::MUTABLE_FORMAT;
        let shape = ImageShape {
            format,
            extent: [130, 34, 1],
            levels: 8,
            layers: 3,
            samples: 4,
            is_volume: false,
            usage,
            flags,
        };
        let layout = shape.layout().unwrap();
        let mut end = 0;
        for plane in &layout.planes {
            for level in &plane.levels {
                assert!(plane.offset + level.offset >= end);
                let [x, y] = [level.width, level.height]
                    .map(|size| size.next_multiple_of(ATTACHMENT_PADDING));
                end = plane.offset + level.texel_offset(x, y - 1, 2, 3);
            }
            assert!(end + PLANE_PADDING as usize <= plane.offset + plane.size);
        }
        assert!(ImageShape { extent: [16384; 3], ..shape }.layout().is_none());
    }
}

#[test]
fn the_formats_that_vulkan_requires_have_their_features() {
    let has = |format, features| Features::of(format).optimal.contains(features);
    let filtered = Feature::SAMPLED_IMAGE_FILTER_LINEAR | Feature::BLIT_SRC;
    for format in
        [Vk::R5G6B5_UNORM_PACK16, Vk::B8G8R8A8_SRGB, Vk::A2B10G10R10_UNORM_PACK32, Vk::R16_SFLOAT]
    {
        assert!(has(format, filtered | Feature::COLOR_ATTACHMENT_BLEND | Feature::BLIT_DST));
    }
    assert!(has(Vk::E5B9G9R9_UFLOAT_PACK32, filtered) && has(Vk::ETC2_R8G8B8_SRGB_BLOCK, filtered));
    assert!(has(Vk::R32_SINT, Feature::STORAGE_IMAGE_ATOMIC));
    assert!(has(Vk::D16_UNORM, Feature::DEPTH_STENCIL_ATTACHMENT | Feature::SAMPLED_IMAGE));
    assert!(Features::of(Vk::R32G32B32_SFLOAT).buffer.contains(Feature::VERTEX_BUFFER));
    assert_eq!(Features::of(Vk::PVRTC1_2BPP_UNORM_BLOCK_IMG), Features::default());
}

#[test]
fn a_format_that_generated_code_cannot_encode_is_not_written() {
    let written = Feature::STORAGE_IMAGE | Feature::COLOR_ATTACHMENT;
    for format in [Vk::E5B9G9R9_UFLOAT_PACK32, Vk::R8G8B8A8_USCALED, Vk::R8G8B8_UNORM] {
        let features = Features::of(format);
        assert!(!(features.optimal | features.linear).intersects(written), "{format:?}");
    }
}
