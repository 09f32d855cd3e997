//! Gathers the scopes of a topology: those that it writes out, and those that `use` brings in.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use kanga_grammar::{Block, Definition, Item, Shape, Value, Word, same_word};
use kanga_ir::{limits, topology::Scope};
use rustc_hash::FxHashMap;

use super::{
    files::Files,
    flags::Flags,
    items,
    names::repeated,
    preset::{self, PresetUse, ScopeBlocks},
    report::{Checked, Report},
    sections::Keyword,
    words::{self, Vocabulary},
};
use crate::{Diagnostic, Source, Span};

/// These are set on the topology as a whole, and not on an axis.
const PARAMETERS: [&str; 3] = ["startup", "launch", "nccl"];

/// Returns the scopes of a topology that has these items, and its own `faults` block.
pub(super) fn read(
    report: &mut Report,
    files: &mut Files,
    items: Vec<Item>,
    flags: &Flags,
) -> (Scopes, Option<Block>) {
    let mut reader = Reader {
        files,
        flags,
        scopes_by_file: FxHashMap::default(),
    };
    let (scopes, faults) = reader.read(report, items);
    if !scopes.has_errors && !scopes.has_network_of_preset {
        for flag in preset::KEYS.iter().filter_map(|key| flags.find(key)) {
            report.add(flag_without_preset(&flag.key, &scopes));
        }
    }
    (scopes, faults)
}

fn flag_without_preset(key: &Word, scopes: &Scopes) -> Diagnostic {
    let message = format!(
        "`{}` is for the network of a preset, and this topology has none",
        key.text
    );
    let cluster = scopes.blocks.get(&Scope::Cluster);
    let example = match cluster.and_then(|block| block.items.first()) {
        Some(Item::Definition(axis)) if same_word(&key.text, "nodes") => {
            format!("{}.size", axis.name.text)
        }
        _ => "AXIS.KEY".into(),
    };
    let help = format!("set a key of an axis in its place, as `{example}`");
    Diagnostic::error(key.span, message).help(help)
}

/// All that `use` takes from a topology.
#[derive(Clone, Default)]
pub(super) struct Scopes {
    pub blocks: ScopeBlocks,
    /// These are the values of those [`PARAMETERS`] that are given.
    pub parameters: BTreeMap<&'static str, Value>,
    /// After an error, a scope may be missing.
    pub has_errors: bool,
    /// Whether the `cluster` is one that the arguments of a preset have shaped.
    has_network_of_preset: bool,
    /// The longest chain of `use` that starts here has this many links.
    use_depth: usize,
}

struct Reader<'a> {
    files: &'a mut Files,
    flags: &'a Flags,
    /// Each file is read only once. Otherwise a chain of files that each use the next one twice
    /// would take exponential time.
    scopes_by_file: FxHashMap<PathBuf, Scopes>,
}

impl Reader<'_> {
    fn read(&mut self, report: &mut Report, items: Vec<Item>) -> (Scopes, Option<Block>) {
        let mut body = TopologyBody::default();
        let outcome = report.read_all(items, |report, item| match item {
            Item::Use(target) => body.add_used(self.follow(report, &target)?, &target),
            Item::Block(block) => body.add_block(block),
            Item::Definition(definition) if let Some(key) = parameter_key(&definition) => {
                body.add_parameter(key, definition)
            }
            _ => Err(items::misplaced(
                &item,
                "a scope, `use`, `faults`, `startup`, `launch` or `nccl`",
            )),
        });
        body.scopes.has_errors |= outcome.is_none();
        // The topology's own parameters win wherever they stand.
        for (key, own) in body.own_parameters {
            body.scopes.parameters.insert(key, own.value);
        }
        (body.scopes, body.faults)
    }

    /// Returns the scopes of the file or preset that a `use` names.
    fn follow(&mut self, report: &mut Report, target: &Value) -> Checked<Scopes> {
        if let Shape::Quoted(path) = &target.shape {
            return self.follow_path(report, path, target.span);
        }
        let preset_use = PresetUse::read(report, target, self.flags)?;
        let mut scopes = self.read_source(report, preset_use.preset.source());
        if !scopes.has_errors {
            preset_use.shape_network(report, &mut scopes.blocks);
            scopes.has_network_of_preset = scopes.blocks.contains_key(&Scope::Cluster);
        }
        Ok(scopes)
    }

    fn follow_path(&mut self, report: &mut Report, path: &str, span: Span) -> Checked<Scopes> {
        let file = self.files.locate(path, span)?;
        let known = self.scopes_by_file.get(&file.canonical_path);
        let depth_below = known.map_or(0, |scopes| scopes.use_depth);
        if self.files.depth() + depth_below > limits::NESTING {
            let message = format!(
                "`use` goes deeper than the limit of {} levels",
                limits::NESTING
            );
            let help = "use the file that holds the scopes directly";
            return Err(Diagnostic::error(span, message).help(help));
        }
        if let Some(scopes) = known {
            return Ok(scopes.clone());
        }
        let source = self.files.load(&file, span)?;
        let scopes = self.read_source(report, source);
        self.scopes_by_file
            .insert(file.canonical_path, scopes.clone());
        Ok(scopes)
    }

    fn read_source(&mut self, report: &mut Report, source: Source) -> Scopes {
        let sections = self.files.open(report, source);
        let (scopes, _faults) = match sections.and_then(|sections| sections.topology) {
            Some(topology) => self.read(report, topology.items),
            None => (
                Scopes {
                    has_errors: true,
                    ..Scopes::default()
                },
                None,
            ),
        };
        self.files.close();
        scopes
    }
}

/// The items of one `topology` block that have been read so far.
#[derive(Default)]
struct TopologyBody {
    scopes: Scopes,
    faults: Option<Block>,
    own_scopes: BTreeMap<Scope, Span>,
    own_parameters: BTreeMap<&'static str, Definition>,
    /// This is the `use PRESET(nodes = N)` from which the present `cluster` came, if any.
    sized_preset: Option<Span>,
}

impl TopologyBody {
    fn add_used(&mut self, used: Scopes, target: &Value) -> Checked<()> {
        for (scope, &own) in &self.own_scopes {
            if used.blocks.contains_key(scope) {
                let message = format!("this `use` brings in a second `{scope}`");
                let help = "move `use` up, so that your scope replaces the one that it brings in";
                return Err(repeated(message, target.span, own).help(help));
            }
        }
        if used.blocks.contains_key(&Scope::Cluster) {
            self.check_cluster_is_replaceable(target.span)?;
            self.scopes.has_network_of_preset = used.has_network_of_preset;
            if let Shape::Call(_) = target.shape {
                self.sized_preset = Some(target.span);
            }
        }
        let scopes = &mut self.scopes;
        scopes.blocks.extend(used.blocks);
        scopes.parameters.extend(used.parameters);
        scopes.has_errors |= used.has_errors;
        scopes.use_depth = scopes.use_depth.max(used.use_depth + 1);
        Ok(())
    }

    fn add_block(&mut self, block: Block) -> Checked<()> {
        let keyword = &block.keyword;
        if same_word(&keyword.text, "faults") {
            return items::store_once(&mut self.faults, items::unnamed(block)?);
        }
        let scope = Scope::find(&keyword.text).ok_or_else(|| unknown_block(keyword))?;
        if let Some(first) = self.own_scopes.insert(scope, keyword.span) {
            return Err(items::repeated_block(&block, first));
        }
        if scope == Scope::Cluster {
            self.check_cluster_is_replaceable(keyword.span)?;
            self.scopes.has_network_of_preset = false;
        }
        self.scopes
            .blocks
            .insert(scope, Rc::new(items::unnamed(block)?));
        Ok(())
    }

    fn add_parameter(&mut self, key: &'static str, definition: Definition) -> Checked<()> {
        let span = definition.name.span;
        let Some(first) = self.own_parameters.insert(key, definition) else {
            return Ok(());
        };
        Err(
            repeated(format!("`{key}` is given twice"), span, first.name.span)
                .help("remove one of them"),
        )
    }

    /// `nodes` only sets the size of a preset's `cluster`, so it would be lost without a word.
    fn check_cluster_is_replaceable(&self, new_cluster: Span) -> Checked<()> {
        let Some(span) = self.sized_preset else {
            return Ok(());
        };
        let message = "`nodes` has no effect, as another `cluster` replaces the preset's";
        Err(Diagnostic::error(span, message)
            .label(new_cluster, "this replaces it")
            .help("remove `nodes`, and give the number in that cluster"))
    }
}

fn parameter_key(definition: &Definition) -> Option<&'static str> {
    if !items::is_assignment(definition) {
        return None;
    }
    let mut keys = PARAMETERS.into_iter();
    keys.find(|key| same_word(&definition.name.text, key))
}

fn unknown_block(keyword: &Word) -> Diagnostic {
    if let Some(Keyword::Topology | Keyword::Layout | Keyword::Policy) =
        Keyword::find(&keyword.text)
    {
        let message = format!("`{}` cannot be inside a topology", keyword.text);
        let help = "move it after the topology's closing `}`";
        return Diagnostic::error(keyword.span, message).help(help);
    }
    let mut known = Scope::spellings();
    known.push("faults".into());
    words::unknown("scope", &keyword.text, keyword.span, &known)
}
