//! Tests the language, from source text to machines, requests and errors.

mod collectives;
mod connectivity;
mod encodings;
mod errors;
mod files;
mod helpers;
mod jobs;
mod limits;
mod machines;
mod mutation;
mod overrides;
mod presets;
