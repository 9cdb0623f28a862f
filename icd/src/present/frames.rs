//! Saves presented frames as PNG files, as `CRANEPIPE_FRAMES` and `CRANEPIPE_FRAME_LIST` ask.

use std::fs;
use std::io::{self, BufWriter};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use cranepipe_host::sync::Lazy;
use cranepipe_host::{path_setting, setting};
use cranepipe_memory::MemoryRange;

use super::pixels::{PixelLayout, Shape, convert};

struct Request {
    folder: PathBuf,
    /// `None` means every frame.
    chosen: Option<Vec<RangeInclusive<u64>>>,
}

static REQUEST: Lazy<Option<Request>> = Lazy::new(|| {
    let folder = path_setting("CRANEPIPE_FRAMES")?;
    let valid = "frame numbers and ranges, such as 0,10-20,100-";
    Some(Request { folder, chosen: setting("CRANEPIPE_FRAME_LIST", valid, parse_list) })
});

fn parse_list(text: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let number = |text: &str| text.trim().parse().ok();
    let range = |item: &str| match item.trim().split_once('-') {
        None => Some(number(item)?..=number(item)?),
        Some((first, "")) => Some(number(first)?..=u64::MAX),
        Some((first, last)) => {
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        }
    };
    text.split(',').map(range).collect()
}

/// Counts a frame, and reads it only if it is to be saved.
pub(super) fn save_if_chosen(memory: &MemoryRange, shape: &Shape) {
    static PRESENTED: AtomicU64 = AtomicU64::new(0);
    let Some(Request { folder, chosen }) = &*REQUEST else { return };
    let number = PRESENTED.fetch_add(1, Ordering::Relaxed);
    if chosen.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&number))) {
        let path = folder.join(format!("frame-{number:06}.png"));
        if let Err(error) =
            fs::create_dir_all(folder).and_then(|()| write_png(&path, memory, shape))
        {
            cranepipe_host::print_message(format_args!("cannot write {}: {error}", path.display()));
        }
    }
}

/// Writes under another name first, so that a program that is killed leaves no broken picture.
fn write_png(path: &Path, memory: &MemoryRange, shape: &Shape) -> io::Result<()> {
    let rgba = PixelLayout::of_format(vk::Format::R8G8B8A8_UNORM).expect("a layout of four bytes");
    let opaque = Shape { layout: shape.layout.opaque(), ..*shape };
    let mut pixels = Vec::new();
    convert(memory, &opaque, &rgba, |_, row| pixels.extend_from_slice(row));

    let partial = path.with_extension("partial");
    let file = BufWriter::new(fs::File::create(&partial)?);
    let mut encoder = png::Encoder::new(file, shape.extent.width, shape.extent.height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    fs::rename(partial, path)
}

#[cfg(test)]
mod tests {
    use super::parse_list;

    #[test]
    fn a_list_has_numbers_and_ranges_with_or_without_an_end() {
        assert_eq!(parse_list("3, 10 - 20,7- "), Some(vec![3..=3, 10..=20, 7..=u64::MAX]));
        for bad in ["x", "1,", "5-2", "-3", "1-2-3"] {
            assert_eq!(parse_list(bad), None, "{bad}");
        }
    }
}
