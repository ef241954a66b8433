//! The bytes of whatever crosses a wire. No other module knows of bincode.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most bytes that one value may take.
pub const MAX_BYTES: u64 = 64 << 30;

/// Why bytes are not a value of the type asked for.
#[derive(Debug, thiserror::Error)]
#[error("the bytes cannot be decoded: {0}")]
pub struct DecodeError(String);

/// Encodes a value. Equal values give equal bytes.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, config::legacy()).expect("wire types are plain data")
}

/// Decodes exactly one value.
///
/// # Errors
/// The bytes are cut short, have bytes left over, claim an impossible size, or are of another type.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    const SMALL: usize = 1 << 24;
    const MEDIUM: usize = 1 << 30;
    // bincode reserves whatever a length field claims, up to a limit that is fixed at compile time. Picking the limit
    // by the input's size keeps a few bad bytes from asking for gigabytes.
    match bytes.len() {
        ..=SMALL => decode_within(bytes, config::legacy().with_limit::<SMALL>()),
        length if length <= MEDIUM => decode_within(bytes, config::legacy().with_limit::<MEDIUM>()),
        _ => decode_within(bytes, config::legacy().with_limit::<{ MAX_BYTES as usize }>()),
    }
}

fn decode_within<T: DeserializeOwned>(bytes: &[u8], config: impl Config) -> Result<T, DecodeError> {
    match bincode::serde::decode_from_slice(bytes, config) {
        Ok((value, read)) if read == bytes.len() => Ok(value),
        Ok(_) => Err(DecodeError("some are left over".into())),
        Err(error) => Err(DecodeError(error.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use serde_bytes::ByteBuf;

    use super::*;

    #[test]
    fn a_huge_claimed_length_is_refused() {
        for length in [1 << 25, 1 << 40, u64::MAX] {
            let bytes = length.to_le_bytes();
            assert!(decode::<ByteBuf>(&bytes).is_err());
            assert!(decode::<String>(&bytes).is_err());
            assert!(decode::<Vec<f32>>(&bytes).is_err());
        }
    }

    #[test]
    fn values_on_both_sides_of_a_limit_come_back() {
        for length in [0, (1 << 24) - 8, (1 << 24) - 7] {
            let value = ByteBuf::from(vec![7; length]);
            assert!(decode::<ByteBuf>(&encode(&value)).unwrap() == value);
        }
    }

    #[test]
    fn bytes_left_over_are_refused() {
        assert!(decode::<u32>(&[0; 5]).is_err());
    }
}
