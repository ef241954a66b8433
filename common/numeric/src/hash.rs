//! Keyed hashes and seeded generators. Every draw in a job comes from here, so it repeats anywhere.

use rand::SeedableRng;

/// The one generator in use. It is named because `rand`'s defaults may change between releases.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A generator started from `seed`.
pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// Hashes `value` under `key`, with SplitMix64's finaliser. Also derives one seed from another.
#[inline(always)]
pub fn keyed(key: u64, value: u64) -> u64 {
    let mut x = key.wrapping_add(value.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A cell's bits, the same for every NaN and for both zeros.
#[inline(always)]
pub fn bits(cell: f32) -> u32 {
    if cell.is_nan() { u32::MAX } else { (cell + 0.0).to_bits() }
}

/// Maps a hash to `[0, 1)`.
#[inline(always)]
pub fn unit(hash: u64) -> f64 {
    (hash >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// Maps a hash to `0..bound`.
#[inline(always)]
pub fn below(hash: u64, bound: usize) -> usize {
    ((u128::from(hash) * bound as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn keyed_follows_the_published_splitmix_sequence() {
        assert_eq!([keyed(0, 0), keyed(0, 1)], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }

    #[test]
    fn the_generator_is_xoshiro_seeded_by_splitmix() {
        let (first, last) = (keyed(0, 0), keyed(0, 3));
        assert_eq!(rng(0).random::<u64>(), first.wrapping_add(last).rotate_left(23).wrapping_add(first));
    }
}
