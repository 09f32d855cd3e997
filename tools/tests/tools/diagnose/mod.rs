//! Tests diagnoses of made-up clusters, whose faults are known.

mod cluster;
mod failures;
mod model;
mod speeds;
