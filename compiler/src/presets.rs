//! Lists the machines that are built in, which a source takes with `use NAME`.
//!
//! A preset is an ordinary source in `compiler/presets`. To add one, write the file and name it in
//! [`all`].

use kanga_grammar::same_word;

use crate::Source;

/// The source of one machine.
///
/// Its first line is a comment that gives its title. Its `cluster` holds one axis of size 1, which
/// describes the machine's network ports, and which `use NAME(nodes = N)` resizes.
#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../presets/", $name, ".kanga")) }),*]
    };
}

pub fn all() -> &'static [Preset] {
    presets![
        "dgx1_v100",
        "dgx_a100",
        "dgx_h100",
        "dgx_h200",
        "dgx_b200",
        "gh200",
        "gb200_nvl72",
        "gb300_nvl72",
        "dgx_spark",
        "mi300x",
        "trn1",
        "trn2",
        "trn2_ultraserver",
        "inf2",
        "torus3d"
    ]
}

/// As with the language's other words, case, `_` and `-` do not matter.
pub fn find(name: &str) -> Option<Preset> {
    all()
        .iter()
        .copied()
        .find(|preset| same_word(preset.name, name))
}

impl Preset {
    /// Returns the comment in the first line.
    pub fn title(self) -> &'static str {
        self.text
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("# ")
    }

    pub(crate) fn source(self) -> Source {
        Source {
            name: format!("<preset {}>", self.name),
            path: None,
            bytes: self.text.into(),
        }
    }
}
