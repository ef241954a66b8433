//! An amount of memory.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// An amount of memory. `1G` is a thousand million bytes, and `1GiB` is 2³⁰.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memory(u64);

impl Memory {
    /// The least that may be asked for. The program alone takes half of it.
    pub const LEAST: Self = Self(50_000_000);

    /// So many bytes.
    pub const fn of_bytes(bytes: u64) -> Self {
        Self(bytes)
    }

    /// The machine's memory, or its container's limit if that is lower.
    pub fn of_machine() -> Self {
        static LIMIT: LazyLock<u64> = LazyLock::new(|| machine_limit().filter(|&limit| limit > 0).unwrap_or(u64::MAX));
        Self(*LIMIT)
    }

    /// The amount in bytes.
    pub const fn bytes(self) -> u64 {
        self.0
    }

    /// Refuses to hold `bytes` beside the program, if they do not fit. `why` says why they would have to be held.
    pub(crate) fn check(self, why: &str, bytes: u64) -> Result<(), String> {
        let needed = Self(bytes.saturating_add(Self::LEAST.0 / 2));
        if needed <= self {
            return Ok(());
        }
        Err(format!("{why}, which needs about {needed} of memory, and the ceiling is {self}; raise --memory"))
    }
}

fn machine_limit() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, [Pid::from_u32(std::process::id())]);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&own),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let limits = system.process(own[0]).and_then(Process::cgroup_limits).or_else(|| system.cgroup_limits());
    Some(limits.map_or(system.total_memory(), |limits| limits.total_memory))
}

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.trim().parse::<ByteSize>().ok().map(|size| Self(size.as_u64()));
        size.filter(|&size| size >= Self::LEAST)
            .ok_or_else(|| format!("write a size of {} or more with its unit, as in 500M or 2G", Self::LEAST))
    }
}

/// Rounds up, so that an amount that is said to be needed is enough.
impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.div_ceil(1_000_000) {
            megabytes @ ..1000 => write!(out, "{megabytes}M"),
            megabytes => write!(out, "{}G", megabytes.div_ceil(100) as f64 / 10.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them_and_printed_as_they_are_read() {
        for (text, bytes) in [("2G", 2_000_000_000), ("1.5 gb", 1_500_000_000), ("512MiB", 512 << 20)] {
            let size: Memory = text.parse().unwrap();
            assert_eq!(size.bytes(), bytes);
            assert!(size.to_string().parse::<Memory>().unwrap() >= size);
        }
        for text in ["", "512", "-1G", "1K", "lots"] {
            assert!(text.parse::<Memory>().is_err(), "{text}");
        }
    }
}
