//! Lowers every collective of a schedule, and puts the `.py` file together.

use std::io::{self, Write};

use itertools::Itertools;
use kanga_ir::{Collective, Kind, Proved};
use kanga_support::text::word;

use crate::{
    error::{Budget, Limit, Refusal},
    members::Members,
    names::{function_names, string_literal},
    python, rounds,
};

const OPENING: &str = include_str!("../runtime/opening.py");
/// Each section uses only those before it.
const RUNTIME: [&str; 8] = [
    include_str!("../runtime/tables.py"),
    include_str!("../runtime/axis.py"),
    include_str!("../runtime/arithmetic.py"),
    include_str!("../runtime/wide.py"),
    include_str!("../runtime/chunks.py"),
    include_str!("../runtime/replay.py"),
    include_str!("../runtime/variance.py"),
    include_str!("../runtime/calls.py"),
];

/// Everything that any of the sections imports.
const IMPORTS: &str = "\
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad, batching, mlir
from jax.typing import DTypeLike
from numpy.typing import ArrayLike, NDArray
";

const LOOK_UP_BY_NAME: &str = r#"

def __getattr__(name: str) -> Callable[..., Any]:
    """Finds a collective whose function could not be given its name."""
    if name not in COLLECTIVES or name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return COLLECTIVES[name]
"#;

/// The collectives of a schedule that JAX can run, ready to be written.
pub struct Module<'a> {
    functions: Vec<Function<'a>>,
    warnings: Vec<String>,
}

struct Function<'a> {
    collective: &'a Collective,
    name: String,
    /// The Python text that defines its tables.
    tables: String,
}

impl<'a> Module<'a> {
    pub fn new(proved: &'a Proved) -> Result<Module<'a>, Refusal> {
        let collectives = &proved.collectives;
        let refusal = |index: usize, limit| Refusal {
            collective: collectives[index].name.clone(),
            limit,
        };
        let mut included = vec![];
        let mut warnings = vec![];
        for (index, collective) in collectives.iter().enumerate() {
            if collective.kind == Kind::AllToAllV {
                let name = word(&collective.name);
                let reason = Limit::VaryingCounts;
                warnings.push(format!("collective {name} is left out: {reason}"));
            } else {
                included.push(index);
            }
        }
        if included.is_empty() {
            return Err(refusal(0, Limit::VaryingCounts));
        }

        let names = included.iter().map(|&index| &*collectives[index].name);
        let names = function_names(&names.collect_vec());
        let mut budget = Budget::default();
        let mut functions = vec![];
        for (index, name) in included.into_iter().zip(names) {
            let collective = &collectives[index];
            let members = Members::new(collective);
            let programs = rounds::programs(proved, index, &members, &mut budget);
            let programs = programs.map_err(|limit| refusal(index, limit))?;
            functions.push(Function {
                collective,
                tables: python::tables(collective, &name, proved.ranks, &members, &programs),
                name,
            });
        }
        Ok(Module {
            functions,
            warnings,
        })
    }

    /// Returns a sentence for each collective that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_docstring(out)?;
        writeln!(out, "{IMPORTS}\n{}\n", without_imports(OPENING))?;
        for function in &self.functions {
            let definition = python::function(function.collective, &function.name);
            writeln!(out, "{definition}\n")?;
        }
        self.write_index(out)?;
        for section in RUNTIME {
            write!(out, "\n\n{}", without_imports(section))?;
        }
        writeln!(out, "\n\n# ---- The schedules. ----")?;
        for function in &self.functions {
            write!(out, "\n{}", function.tables)?;
        }
        Ok(())
    }

    fn write_docstring(&self, out: &mut dyn Write) -> io::Result<()> {
        // The command recognises its own files by this first line, and overwrites only those.
        let version = env!("CARGO_PKG_VERSION");
        writeln!(
            out,
            r#""""Collectives for JAX, proved and written by kanga {version}."#
        )?;
        writeln!(out)?;
        for function in &self.functions {
            writeln!(
                out,
                "    {}: {}",
                function.name,
                function.collective.headline()
            )?;
        }
        let first = &self.functions[0].name;
        writeln!(
            out,
            r#"
Call each inside shard_map, on the local array or on a tree of arrays. It moves data by ppermute alone:

    jax.shard_map(lambda x: {first}(x, "i"), mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))

The axis needs a device for each rank, or for each position in a group. This file needs nothing of kanga.
It holds the functions, then the code that carries out a schedule, and then the schedules.
"""
"#
        )
    }

    fn write_index(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "COLLECTIVES: dict[str, Callable[..., Any]] = {{")?;
        for function in &self.functions {
            let key = string_literal(&function.collective.name);
            writeln!(out, "    {key}: {},", function.name)?;
        }
        writeln!(out, "}}")?;
        let is_renamed = |function: &Function| function.name != function.collective.name;
        if self.functions.iter().any(is_renamed) {
            write!(out, "{LOOK_UP_BY_NAME}")?;
        }
        Ok(())
    }
}

/// Returns a file of the runtime from its title on.
fn without_imports(file: &str) -> &str {
    &file[file.find("# ----").expect("a section has a title")..]
}
