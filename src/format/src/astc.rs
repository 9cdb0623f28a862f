//! Decodes an ASTC block in the LDR profile. The decoder crate trusts its input, so this finds the
//! blocks and partitions that must give the error colour.

/// Magenta, which is the same in RGBA and BGRA.
const ERROR_COLOR: u32 = 0xffff_00ff;
const HDR_ENDPOINT_MODES: [u32; 6] = [2, 3, 7, 11, 14, 15];
/// Where the colour data of a block with one partition starts.
const UNPARTITIONED_COLORS: u32 = 17;
/// Where the colour data of a block with several partitions starts.
const PARTITIONED_COLORS: u32 = 29;

/// The low nine bits of a block that is all one colour, a "void extent".
const VOID_EXTENT_MODE: u32 = 0x1fc;

// A block beyond any of these limits is illegal.
const MOST_WEIGHTS: u32 = 64;
const WEIGHT_BITS: std::ops::RangeInclusive<u32> = 24..=96;
const MOST_COLOR_VALUES: u32 = 18;

/// Bit positions are those of the Khronos Data Format Specification's chapter on ASTC.
#[derive(Clone, Copy)]
struct Block(u128);

impl Block {
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) as u32 & ((1 << count) - 1)
    }

    fn is_void_extent(self) -> bool {
        self.bits(0, 9) == VOID_EXTENT_MODE
    }

    fn is_legal_void_extent(self) -> bool {
        let [low_s, high_s, low_t, high_t] = [12, 25, 38, 51].map(|first| self.bits(first, 13));
        let is_unbounded = low_s & high_s & low_t & high_t == 0x1fff;
        // The HDR bit, then two reserved ones.
        self.bits(9, 3) == 0b110 && (is_unbounded || (low_s < high_s && low_t < high_t))
    }

    /// The weight grid's size, its planes and the index of its range, unless the mode is reserved.
    fn weight_grid(self) -> Option<([u32; 2], u32, u32)> {
        // The specification's table of block modes calls these fields A and B. Each arm is a row.
        let a = self.bits(5, 2);
        let b = self.bits(7, 2);
        let mut is_precise = self.bits(9, 1);
        let mut is_dual = self.bits(10, 1);
        let is_compact = self.bits(0, 2) != 0;
        let size = match (is_compact, self.bits(2, 2), b) {
            (true, 0, _) => [b + 4, a + 2],
            (true, 1, _) => [b + 8, a + 2],
            (true, 2, _) => [a + 2, b + 8],
            (true, _, 0 | 1) => [a + 2, b + 6],
            (true, _, _) => [b, a + 2],
            (false, 0, _) => return None,
            (false, _, 0) => [12, a + 2],
            (false, _, 1) => [a + 2, 12],
            (false, _, 2) => {
                // This layout uses the bits of both flags for the height.
                is_precise = 0;
                is_dual = 0;
                [a + 6, self.bits(9, 2) + 6]
            }
            (false, _, _) => *[[6, 10], [10, 6]].get(a as usize)?,
        };
        let range = self.bits(if is_compact { 0 } else { 2 }, 2) << 1 | self.bits(4, 1);
        // Ranges are numbered from two, and the precise flag selects a second set of six.
        Some((size, 1 + is_dual, range - 2 + 6 * is_precise))
    }

    /// The endpoint mode of each partition, unless the block is illegal.
    fn endpoint_modes(self, footprint: [u32; 2]) -> Option<([u32; 4], usize)> {
        /// Fifteenths of a bit for a weight in each range: a trit takes 8/5 bits and a quint 7/3.
        const WEIGHT_SIZES: [u32; 12] = [15, 24, 30, 35, 39, 45, 50, 54, 60, 65, 69, 75];
        let ([width, height], planes, range) = self.weight_grid()?;
        let weights = width * height * planes;
        let weight_bits = (weights * WEIGHT_SIZES[range as usize]).div_ceil(15);
        let partitions = self.bits(11, 2) + 1;
        let fits = width <= footprint[0] && height <= footprint[1] && weights <= MOST_WEIGHTS;
        if !fits || !WEIGHT_BITS.contains(&weight_bits) || (partitions, planes) == (4, 2) {
            return None;
        }
        let (modes, other_bits) = match (partitions, self.bits(23, 2)) {
            (1, _) => ([self.bits(13, 4); 4], UNPARTITIONED_COLORS),
            (_, 0) => ([self.bits(25, 4); 4], PARTITIONED_COLORS),
            (_, class) => {
                // Each partition has a bit that raises its class and two bits of mode. Four of
                // these bits are in the header, and the rest lie just below the weights.
                let extra = 3 * partitions - 4;
                let field = self.bits(25, 4) | self.bits(128 - weight_bits - extra, extra) << 4;
                let mode = |index: u32| {
                    let own_class = class - 1 + (field >> index & 1);
                    let within_class = field >> (partitions + 2 * index) & 3;
                    own_class << 2 | within_class
                };
                ([0, 1, 2, 3].map(mode), PARTITIONED_COLORS + extra)
            }
        };
        let values: u32 = modes[..partitions as usize].iter().map(|mode| 2 * (mode / 4 + 1)).sum();
        // The coarsest range for colours takes 13/5 bits a value. A second plane names its channel.
        let least_color_bits = (13 * values).div_ceil(5);
        let plane_selector_bits = 2 * (planes - 1);
        let needed = weight_bits + other_bits + plane_selector_bits + least_color_bits;
        (values <= MOST_COLOR_VALUES && needed <= 128).then_some((modes, partitions as usize))
    }

    /// A block with the same partitions, which is white in those that are `marked` and else black.
    fn marking(self, marked: impl Iterator<Item = bool>) -> Self {
        /// A 4x4 grid of two-bit weights, which leaves eight bits for each luminance endpoint.
        const MODE: u128 = 0x42;
        let white = |(index, is_marked): (u32, bool)| {
            (u128::from(is_marked) * 0xffff) << (PARTITIONED_COLORS + 16 * index)
        };
        let partition_count_and_pattern = u128::from(self.bits(11, 12)) << 11;
        let endpoints: u128 = (0..).zip(marked).map(white).sum();
        Self(MODE | partition_count_and_pattern | endpoints)
    }

    fn decode(self, [width, height]: [u32; 2], texels: &mut [u32]) {
        texture2ddecoder::decode_astc_block(
            &self.0.to_le_bytes(),
            width as usize,
            height as usize,
            texels,
        );
    }
}

/// Fills `texels`, which has the footprint's area, with BGRA.
pub(crate) fn decode(block: &[u8], footprint: [u32; 2], texels: &mut [u32]) {
    let block = Block(u128::from_le_bytes(bytemuck::pod_read_unaligned(block)));
    if block.is_void_extent() && block.is_legal_void_extent() {
        return block.decode(footprint, texels);
    }
    let Some((modes, partitions)) = block.endpoint_modes(footprint) else {
        return texels.fill(ERROR_COLOR);
    };
    let is_hdr = modes[..partitions].iter().map(|mode| HDR_ENDPOINT_MODES.contains(mode));
    let hdr_partitions = is_hdr.clone().filter(|&is_hdr| is_hdr).count();
    if hdr_partitions == partitions {
        return texels.fill(ERROR_COLOR);
    }
    block.decode(footprint, texels);
    if hdr_partitions > 0 {
        let mut marks: crate::DecodedBlock = [0; _];
        block.marking(is_hdr).decode(footprint, &mut marks);
        for (texel, _) in texels.iter_mut().zip(marks).filter(|&(_, mark)| mark == u32::MAX) {
            *texel = ERROR_COLOR;
        }
    }
}
