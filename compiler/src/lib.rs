//! Internal to kanga, with no stable API: from source to schedules, with the reasons and the price.
//!
//! [`elaborate`] turns a source into a [`Program`], which a caller can also build directly.
//! [`compile`] builds and proves its schedules, and [`explain`] says why they are as they are.
//! `ARCHITECTURE.md` has a map of the modules.

mod algorithms;
pub mod authored;
mod bands;
mod bound;
mod cascade;
mod cliff;
mod compile;
mod compose;
mod cycles;
mod diagnostic;
mod elaborate;
mod explain;
mod failure;
mod flow;
mod gate;
mod machine;
mod max_flow;
pub mod nccl;
mod outline;
mod plan;
mod planned;
mod policy;
pub mod presets;
mod rails;
mod reach;
mod request;
mod select;
mod settings;
mod shape;
mod sketch;
mod slow_routes;
mod synth;

pub use algorithms::Algorithm;
pub use compile::{Compiled, Options, compile, compile_quietly};
pub use diagnostic::{Diagnostic, Diagnostics, Sources, Span, nearest};
pub use elaborate::{
    disconnected_pair, elaborate, is_general_key, layout_axis_names, policy_of, same_word,
};
pub use explain::{
    BandReport, CallPrice, Curve, Explanation, bounds, curves, explain, explain_briefly,
    explain_stored, price_jobs, times,
};
pub use policy::{Policy, Target};
pub use request::{LayoutAxis, Overrides, Program, Request, Source};
pub use settings::{Level, Limit, Rdh, Select};
