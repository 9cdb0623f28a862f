//! `CRANEPIPE_VARY`: other choices, from a seed, for what Vulkan leaves open.

use std::fmt;

use cranepipe_host::sync::Lazy;
use cranepipe_host::{print_message, setting};
use cranepipe_ir::SUBGROUP_SIZES;

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variation {
    seed: u64,
    pub subgroup_size: u32,
    /// Otherwise what has no order of its own is shuffled.
    reverses: bool,
    /// The word that fresh memory holds.
    pub filling: u32,
}

/// A one-to-one map of the numbers below a count, which needs no table.
#[derive(Clone, Copy, Debug)]
pub struct Permutation {
    count: u64,
    step: u64,
    start: u64,
}

/// The choices, which are printed when first asked for.
#[inline]
pub fn variation() -> Option<Variation> {
    static VARIATION: Lazy<Option<Variation>> = Lazy::new(|| {
        let seed = setting("CRANEPIPE_VARY", "a whole number", |text| text.parse().ok())?;
        let variation = Variation::new(seed, chosen_subgroup_size());
        print_message(variation);
        Some(variation)
    });
    *VARIATION
}

/// `CRANEPIPE_SUBGROUP_SIZE`.
pub fn chosen_subgroup_size() -> Option<u32> {
    static CHOSEN: Lazy<Option<u32>> = Lazy::new(|| {
        let parse = |text: &str| text.parse().ok().filter(|size| SUBGROUP_SIZES.contains(size));
        setting("CRANEPIPE_SUBGROUP_SIZE", "4, 8, 16, 32 or 64", parse)
    });
    *CHOSEN
}

impl Variation {
    /// Ten seeds in a row give every pair of a subgroup size and a kind of order.
    fn new(seed: u64, subgroup_size: Option<u32>) -> Self {
        let varied_size = SUBGROUP_SIZES[(seed % SUBGROUP_SIZES.len() as u64) as usize];
        Self {
            seed,
            subgroup_size: subgroup_size.unwrap_or(varied_size),
            reverses: seed % 2 == 1,
            filling: fastrand::Rng::with_seed(seed).u32(1..),
        }
    }

    /// The result depends only on the seed and the length, so threads that record commands cannot change it.
    pub fn reorder<T>(self, items: &mut [T]) {
        match self.reverses {
            true => items.reverse(),
            false => fastrand::Rng::with_seed(self.seed ^ items.len() as u64).shuffle(items),
        }
    }

    pub fn permutation(self, count: u64) -> Permutation {
        let count = count.max(1);
        if self.reverses {
            return Permutation { count, step: count - 1, start: count - 1 };
        }
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut step = random.u64(1..=count);
        while num_integer::gcd(step, count) != 1 {
            step = step % count + 1;
        }
        Permutation { count, step, start: random.u64(..count) }
    }
}

impl Permutation {
    pub fn at(self, index: u64) -> u64 {
        let position = u128::from(index) * u128::from(self.step) + u128::from(self.start);
        (position % u128::from(self.count)) as u64
    }
}

impl fmt::Display for Variation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.reverses { "reversed" } else { "shuffled" };
        let filling = if Kind::Uninitialised.is_on() { crate::UNWRITTEN } else { self.filling };
        write!(
            formatter,
            "vary {}: subgroups of {}, workgroups and unordered commands {order}, fresh memory {filling:#010x}",
            self.seed, self.subgroup_size
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permutation_visits_every_number_once() {
        for (seed, count) in (0..20).flat_map(|seed| (1..40).map(move |count| (seed, count))) {
            let permutation = Variation::new(seed, None).permutation(count);
            let mut visited: Vec<_> = (0..count).map(|index| permutation.at(index)).collect();
            visited.sort_unstable();
            assert_eq!(visited, (0..count).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
