//! Parquet's mix of repeated and bit-packed dictionary indices.

/// Eight indices of 32 bits, and the bytes that a last eight-byte load may touch.
const WINDOW: usize = 40;

/// Fills `out` with the dictionary's entries at the indices in `data`. `None` if the data is damaged.
pub(super) fn decode<T: Copy>(mut data: &[u8], width: usize, dictionary: &[T], mut out: &mut [T]) -> Option<()> {
    if width > 32 {
        return None;
    }
    while !out.is_empty() {
        let header = varint(&mut data)?;
        let count = header >> 1;
        if header & 1 == 0 {
            let index = data.split_off(..width.div_ceil(8))?.iter().rfold(0, |index, &byte| index << 8 | byte as usize);
            out.split_off_mut(..count.min(out.len()))?.fill(*dictionary.get(index)?);
            continue;
        }
        let run = out.split_off_mut(..count.saturating_mul(8).min(out.len()))?;
        let bytes = (run.len() * width).div_ceil(8);
        // A width known to the compiler turns each index into a load, a shift and a mask.
        macro_rules! unpack_by_width {
            ($($known:literal)*) => {
                match width {
                    $($known => unpack(data, $known, dictionary, run),)*
                    _ => unpack(data, width, dictionary, run),
                }
            };
        }
        unpack_by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18)?;
        data.split_off(..bytes)?;
    }
    Some(())
}

fn varint(data: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *data.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[inline(always)]
fn unpack<T: Copy>(data: &[u8], width: usize, dictionary: &[T], out: &mut [T]) -> Option<()> {
    let (groups, rest) = out.as_chunks_mut::<8>();
    let mut padded = [0; WINDOW];
    for (number, group) in groups.iter_mut().enumerate() {
        let window = window(data.get(number * width..)?, &mut padded);
        for (at, slot) in group.iter_mut().enumerate() {
            *slot = *dictionary.get(index(window, at, width))?;
        }
    }
    if !rest.is_empty() {
        let window = window(data.get(groups.len() * width..)?, &mut padded);
        for (at, slot) in rest.iter_mut().enumerate() {
            *slot = *dictionary.get(index(window, at, width))?;
        }
    }
    Some(())
}

#[inline(always)]
fn window<'a>(data: &'a [u8], padded: &'a mut [u8; WINDOW]) -> &'a [u8; WINDOW] {
    data.first_chunk().unwrap_or_else(|| {
        padded[..data.len()].copy_from_slice(data);
        padded
    })
}

#[inline(always)]
fn index(window: &[u8; WINDOW], at: usize, width: usize) -> usize {
    let bit = at * width;
    let word = u64::from_le_bytes(window[bit / 8..][..8].try_into().expect("eight bytes"));
    (word >> (bit % 8) & ((1 << width) - 1)) as usize
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn packed_indices_come_back(width in 0..=32_usize, indices in vec(0..200_usize, 1..60)) {
            let indices: Vec<usize> = indices.iter().map(|index| index % (1 << width)).collect();
            let mut data = vec![0; 1 + (indices.len() * width).div_ceil(8)];
            data[0] = (indices.len().div_ceil(8) << 1 | 1) as u8;
            for bit in 0..indices.len() * width {
                data[1 + bit / 8] |= ((indices[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
            }
            let mut out = vec![0; indices.len()];
            prop_assert_eq!(decode(&data, width, &Vec::from_iter(0..200), &mut out), Some(()));
            prop_assert_eq!(out, indices);
        }

        #[test]
        fn any_bytes_give_entries_or_a_refusal(data in vec(any::<u8>(), 0..80), width in 0..40_usize, count in 0..300_usize) {
            let mut out = vec![0; count];
            if decode(&data, width, &[7, 8, 9], &mut out).is_some() {
                prop_assert!(out.iter().all(|entry| (7..=9).contains(entry)));
            }
        }
    }
}
