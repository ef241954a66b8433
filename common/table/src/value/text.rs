//! When two pieces of text are the same thing, and when one is nothing.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

/// Cuts the spaces, and the padding of fixed-width exports, from both ends.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    if let [b'!'..=b'~', .., b'!'..=b'~'] = text.as_bytes() {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'))
}

/// Gives composed accents, and plain forms of full-width characters and special spaces.
pub(crate) fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text) }
}

/// What identifies a level: the text without stray spaces, letter case or Unicode variation.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    let text = trim(text);
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        text.into()
    } else {
        normalize(text).to_lowercase().into()
    }
}

/// A looser identity, under which `3.0` is `003`, `TRUE` is `1` and `yes.` and `Y` are `yes`: what re-saving and
/// typing do to a code.
pub(crate) fn loosen(text: &str) -> String {
    let folded = fold(text);
    let core = folded.strip_suffix('.').filter(|core| !core.is_empty()).unwrap_or(&folded);
    match (core, core.replace(',', ".").parse::<f64>()) {
        ("true", _) => "1".to_owned(),
        ("false", _) => "0".to_owned(),
        ("y", _) => "yes".to_owned(),
        ("n", _) => "no".to_owned(),
        // A double tells longer codes apart no more.
        (_, Ok(number)) if number.abs() < 1e15 => (number + 0.0).to_string(),
        _ => core.to_owned(),
    }
}

/// What identifies a column: `Card Type` is `card_type`.
pub(crate) fn name_key(name: &str) -> String {
    fold(name).chars().filter(|&c| !c.is_whitespace() && c != '_' && c != '-').collect()
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// The spellings of a missing value in any column, in lower case.
pub(crate) const MISSING: [&str; 11] = ["", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "nat", "(null)"];

/// Whether trimmed text spells a missing value in any column.
pub(crate) fn is_missing(text: &str) -> bool {
    text.len() <= 6 && is_one_of(text, &MISSING)
}

/// Whether trimmed text spells a missing number or date. Among words, these may be real levels.
pub(crate) fn is_missing_quantity(text: &str) -> bool {
    let words = ["none", "nil", "missing", "n.a.", "-", "--", "–", "—", ".", "inf", "infinity", "unknown"];
    is_missing(text) || is_one_of(text, &words) || is_one_of(text, &["+inf", "-inf", "-infinity", "-nan"])
}

/// A word's hash as a whole number that a double holds exactly, or NaN if the word is missing.
pub(crate) fn hash_word(word: &str) -> f64 {
    let word = trim(word);
    if is_missing(word) { f64::NAN } else { (xxhash_rust::xxh3::xxh3_64(word.as_bytes()) >> 11) as i64 as f64 }
}

/// Whether a spreadsheet would run `text`, once any leading apostrophes are gone.
fn hides_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Whether `text` must be written behind an apostrophe, so that a spreadsheet shows it and does not run it.
pub(crate) fn needs_escape(text: &str) -> bool {
    let is_number = || text.ends_with(|c: char| c.is_ascii_digit()) && text.replace(',', ".").parse::<f64>().is_ok();
    hides_formula(text) && !is_number()
}

/// Takes off the apostrophe that [`needs_escape`] asks for.
#[inline]
pub(crate) fn unescape(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| hides_formula(rest)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_level_fold_together() {
        assert_eq!(fold(" Sa\u{303}o\u{a0}Paulo\0"), fold("SÃO PAULO"));
        assert_eq!(fold("ＯＫ"), "ok");
        assert_eq!([loosen("003"), loosen("3.0"), loosen("3,0")], ["3"; 3]);
        assert_ne!(loosen("12345678901234567"), loosen("12345678901234568"));
    }

    proptest! {
        #[test]
        fn escaping_is_undone(text in "['=+@a1.\t-]{0,5}") {
            let written = if needs_escape(&text) { format!("'{text}") } else { text.clone() };
            prop_assert!(!written.starts_with(['=', '@', '\t']));
            prop_assert_eq!(unescape(&written), text);
        }
    }
}
