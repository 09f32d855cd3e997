//! The words and numbers that logs and tables have in common.

use kanga_ir::{DType, Kind};

use crate::import::excerpt::excerpt;

pub const MICROSECOND: f64 = 1e-6;
pub const MILLISECOND: f64 = 1e-3;

/// Finds a collective by any benchmark's name for it, or by kanga's.
pub fn kind_named(name: &str) -> Option<Kind> {
    match name.to_lowercase().as_str() {
        "allreduce" | "allr" => Some(Kind::AllReduce),
        "allgather" | "allg" => Some(Kind::AllGather),
        "reducescatter" | "redsct" => Some(Kind::ReduceScatter),
        "alltoall" => Some(Kind::AllToAll),
        "sendrecv" => Some(Kind::Permute),
        other => other.parse().ok(),
    }
}

/// Does the same, or fails with the reason why rows of that collective cannot be used.
pub fn known_kind(name: &str) -> Result<Kind, String> {
    kind_named(name).ok_or_else(|| format!("kanga has no collective like {}", excerpt(name)))
}

/// Returns `all_reduce` for `./build/all_reduce_perf` and for `all_reduce_perf_mpi`.
pub fn program_name(word: &str) -> Option<&str> {
    let file = word.rsplit('/').next()?;
    let file = file.strip_suffix("_mpi").unwrap_or(file);
    file.strip_suffix("_perf")
}

/// Returns the size of one element, by nccl-tests' name for its type or by kanga's.
pub fn element_bytes(dtype: &str) -> Option<u64> {
    match dtype {
        "int8" | "uint8" | "char" | "f8e4m3" | "f8e5m2" | "fp8_e4m3" | "fp8_e5m2" => Some(1),
        "half" | "bfloat16" => Some(2),
        "int" | "int32" | "uint32" | "float" => Some(4),
        "int64" | "uint64" | "double" => Some(8),
        _ => Some(dtype.parse::<DType>().ok()?.bytes() as u64),
    }
}

/// Accepts from a picosecond to about a day, so that no ratio of two times overflows.
pub fn is_plausible_time(seconds: f64) -> bool {
    (1e-12..1e5).contains(&seconds)
}
