//! Turns a coordinate into texel indices along one axis, under a sampler's address mode.
//!
//! Every index is in range whatever the coordinate, infinities and NaNs included.

use ash::vk::SamplerAddressMode as Mode;
use cranepipe_ir::{Bool, Float, Int};

/// Positions between texels, and between levels, are rounded to this many bits.
pub(crate) const FRACTION_BITS: u32 = 8;
pub(crate) const FRACTION_STEPS: f32 = (1 << FRACTION_BITS) as f32;

#[derive(Clone, Copy)]
pub(crate) struct Index<'b> {
    pub texel: Int<'b>,
    /// Whether the border colour replaces the texel.
    pub is_border: Option<Bool<'b>>,
}

/// The two texels that a linear filter reads.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'b> {
    pub indices: [Index<'b>; 2],
    /// Its low [`FRACTION_BITS`] are the second texel's weight.
    pub position: Int<'b>,
    /// Whether the second texel follows the first in every lane where it has any weight.
    pub is_adjacent: bool,
}

impl<'b> Pair<'b> {
    /// Whether the texel after the first will do for the second.
    pub fn follows(&self) -> Bool<'b> {
        let [first, second] = self.indices.map(|index| index.texel);
        if self.is_adjacent { first.0.bool(true) } else { second.eq(first + 1) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Axis<'b> {
    pub mode: Mode,
    pub size: Int<'b>,
    pub coordinate: Float<'b>,
    pub is_normalized: bool,
    /// In texels.
    pub offset: Option<Float<'b>>,
}

impl<'b> Axis<'b> {
    fn length(&self) -> Float<'b> {
        self.size.signed_to_f32()
    }

    /// The position in texels. A repeating mode brings it into the first period.
    fn texels(&self) -> Float<'b> {
        let length = self.length();
        if !matches!(self.mode, Mode::REPEAT | Mode::MIRRORED_REPEAT) || !self.is_normalized {
            let scaled =
                if self.is_normalized { self.coordinate * length } else { self.coordinate };
            return self.offset.map_or(scaled, |offset| scaled + offset);
        }
        let periods = if self.mode == Mode::REPEAT { 1.0 } else { 2.0 };
        let reduced = match self.mode {
            Mode::REPEAT => self.coordinate - self.coordinate.floor(),
            _ => (self.coordinate * 0.5).floor().mul_add(-2.0, self.coordinate),
        };
        let Some(offset) = self.offset else { return reduced * length };
        let moved = reduced.mul_add(length, offset);
        let period = length * periods;
        (moved / period).floor().mul_add(-period, moved)
    }

    /// Keeps a position that does not repeat near the image, so that it fits an integer.
    fn confine(&self, texels: Float<'b>) -> Float<'b> {
        match self.mode {
            Mode::REPEAT | Mode::MIRRORED_REPEAT => texels,
            _ => texels.clamp(-(self.length() + 1.0), self.length() + 1.0),
        }
    }

    /// `texel` is at most one step outside the first period.
    fn wrap(&self, texel: Int<'b>) -> Index<'b> {
        let last = self.size - 1;
        // Takes -1 to 0, -2 to 1 and so on.
        let mirrored = || texel ^ texel.signed_shr(31);
        let wrapped = match self.mode {
            Mode::MIRRORED_REPEAT => mirrored().signed_min(self.size + last - texel).signed_max(0),
            Mode::CLAMP_TO_EDGE => texel.signed_max(0),
            Mode::MIRROR_CLAMP_TO_EDGE => mirrored(),
            // The unsigned minimum below takes -1 to the last texel.
            _ => texel,
        };
        Index {
            texel: wrapped.min(last),
            is_border: (self.mode == Mode::CLAMP_TO_BORDER).then(|| texel.gt(last)),
        }
    }

    pub fn nearest(&self) -> Index<'b> {
        let texels = self.texels();
        match self.mode {
            Mode::REPEAT => self.wrap(texels.trunc_to_word()),
            Mode::CLAMP_TO_EDGE => {
                Index { texel: texels.max(0.0).trunc_to_word().min(self.size - 1), is_border: None }
            }
            _ => self.wrap(self.confine(texels).floor().trunc_to_word()),
        }
    }

    /// Lanes that are `nearest` give all the weight to one texel. With `needs_both`, a texel is the
    /// right one even where it has no weight.
    pub fn linear(&self, nearest: Option<Bool<'b>>, needs_both: bool) -> Pair<'b> {
        let mut texels = self.texels();
        if let Some(nearest) = nearest {
            let floor = if self.mode == Mode::REPEAT {
                texels.floor().min(self.length() - 1.0)
            } else {
                texels.floor()
            };
            texels = nearest.select(floor + 0.5, texels);
        }
        let is_adjacent = self.mode == Mode::CLAMP_TO_EDGE && !needs_both;
        let texels =
            if is_adjacent { texels.clamp(0.5, self.length() - 0.5) } else { self.confine(texels) };
        let position = fixed_position(texels);
        let first = position.signed_shr(FRACTION_BITS);
        let plain = |texel| Index { texel, is_border: None };
        let indices = if is_adjacent {
            [plain(first), plain((first + 1).min(self.size - 1))]
        } else if self.mode == Mode::REPEAT {
            let first = self.wrap(first);
            let next = first.texel + 1;
            [first, plain(next.ne(self.size).select(next, 0))]
        } else {
            [self.wrap(first), self.wrap(first + 1)]
        };
        Pair { indices, position, is_adjacent }
    }
}

/// A position in texels, as a fixed-point distance from the first texel's centre.
pub(crate) fn fixed_position(texels: Float<'_>) -> Int<'_> {
    texels.mul_add(FRACTION_STEPS, -FRACTION_STEPS / 2.0).round_to_word()
}
