//! Averages squares of four texels with linear byte channels, as making mipmaps does.

use crate::resolve_planes::average_words;
use crate::rows::Row;
use cranepipe_raster::InstructionSet;

/// Writes as many of `width` texels as lie in all three ranges. It works on the images' own memory,
/// so that the arithmetic is hidden in the wait for it.
pub(crate) fn halve_rows(
    upper: Row<'_>,
    lower: Row<'_>,
    halved: Row<'_>,
    width: usize,
    size: usize,
) {
    let texels = |(memory, start): Row<'_>| memory.size().saturating_sub(start) as usize / size;
    let width = width.min(texels(halved)).min(texels(upper).min(texels(lower)) / 2);
    let rows =
        [upper, lower, halved].map(|(memory, start)| memory.as_ptr().wrapping_add(start as usize));
    InstructionSet::host().vectorise(
        #[inline(always)]
        // SAFETY: `width` was clamped to the ranges.
        || unsafe {
            match size {
                1 => halve(rows, width, average_bytes::<1>),
                2 => halve(rows, width, average_bytes::<2>),
                3 => halve(rows, width, average_bytes::<3>),
                4 => halve(rows, width, average_words::<4>),
                _ => unreachable!("a texel has at most four channels"),
            }
        },
    );
}

/// # Safety
/// The last row must hold `width` texels, and the others twice as many.
#[inline(always)]
unsafe fn halve<T: Copy>(rows: [*mut u8; 3], width: usize, average: impl Fn([T; 4]) -> T) {
    let [upper, lower, halved] = rows.map(<*mut u8>::cast::<T>);
    for column in 0..width {
        // SAFETY: promised by the caller.
        unsafe {
            let read = |row: *mut T, side: usize| row.add(2 * column + side).read_unaligned();
            let square = [read(upper, 0), read(upper, 1), read(lower, 0), read(lower, 1)];
            halved.add(column).write_unaligned(average(square));
        }
    }
}

#[inline(always)]
fn average_bytes<const SIZE: usize>(square: [[u8; SIZE]; 4]) -> [u8; SIZE] {
    std::array::from_fn(|channel| {
        let sum: u16 = square.iter().map(|texel| u16::from(texel[channel])).sum();
        // Adding half of the divisor rounds to the nearest.
        ((sum + 2) / 4) as u8
    })
}

#[cfg(test)]
mod tests {
    use cranepipe_memory::MemoryRange;

    use super::*;

    #[test]
    fn a_row_is_halved_up_to_the_end_of_its_memory() {
        let source = MemoryRange::allocate(2048).unwrap();
        let bytes: Vec<u8> = (0..2048u32).map(|index| (index * index / 7) as u8).collect();
        source.write_bytes(0, &bytes);
        for size in 1..=4 {
            for (readable, writable) in
                [(2048, 512), (1001 + 151 * size, 512), (2048, 3 + 70 * size)]
            {
                let whole = MemoryRange::allocate(512).unwrap();
                let from = source.slice(0, readable as u64);
                let to = whole.slice(0, writable as u64);
                halve_rows((&from, 1), (&from, 1001), (&to, 3), 99, size);
                let width = 99.min((readable - 1001) / size / 2).min((writable - 3) / size);
                let mut expected = [0; 512];
                for (index, byte) in expected[3..][..width * size].iter_mut().enumerate() {
                    let corner = 1 + index + index / size * size;
                    let square = [0, size, 1000, 1000 + size].map(|step| bytes[corner + step]);
                    *byte = (square.map(f32::from).iter().sum::<f32>() / 4.0).round() as u8;
                }
                assert_eq!(whole.read::<[u8; 512]>(0), expected, "{size} bytes");
            }
        }
    }
}
