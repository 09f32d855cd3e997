//! Tests `kanga import` on small files of each kind.
//!
//! Whatever is imported must compile, and is then judged by the routes that it gives.

mod amd;
mod encodings;
mod formats;
mod hostile;
mod hwloc;
mod machine;
mod nccl;
mod nccl_log;
mod nccl_xml;
mod neuron;
mod slurm;
mod slurm_yaml;
mod smi;
