//! Chooses the vector instructions, once, at run time.

use std::sync::LazyLock;

use fearless_simd::Level;

/// Names a path to use in place of the widest one.
pub const PATH_VARIABLE: &str = "RAREBAG_SIMD";

/// Every path that this CPU can run, by name, the widest first.
pub fn paths() -> Vec<(&'static str, Level)> {
    let mut paths = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        paths.extend(Level::new().as_avx512().map(|token| ("avx512", Level::Avx512(token))));
        paths.extend(Level::new().as_avx2().map(|token| ("avx2", Level::Avx2(token))));
    }
    paths.push(("portable", Level::baseline()));
    paths
}

/// The path in use, for `fearless_simd::dispatch!`.
#[inline]
pub fn level() -> Level {
    *CHOSEN
}

static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
    let (paths, asked) = (paths(), std::env::var(PATH_VARIABLE).unwrap_or_default());
    paths.iter().find(|(name, _)| *name == asked).unwrap_or(&paths[0]).1
});
