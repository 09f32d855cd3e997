//! Turns XML into an [`Algo`], and makes the checks that need only one element at a time.

use cranelift_entity::PrimaryMap;
use kanga_ir::{Op, Sizes, units::Bytes};
use rustc_hash::FxHashMap;

use super::{
    algo::{
        Action, Algo, Buffer, Dependency, Dialect, Gpu, Placement, Slot, Step, ThreadBlock,
        ThreadBlockId,
    },
    element::{Document, Element, quoted},
    fault::{Class, Fault, Warning},
    limits,
};

/// A `maxBytes` above this is someone's way to write "any size".
const LARGEST_REAL_SIZE: i64 = 1 << 40;
const MAX_NAME_LENGTH: usize = 200;

/// The `load_warnings` are about what kanga can do without, and MSCCL's loaders cannot.
pub fn parse(
    text: &str,
    warnings: &mut Vec<Warning>,
    load_warnings: &mut Vec<Warning>,
) -> Result<Algo, Fault> {
    // XML forbids a zero byte even in a comment, where it should do no more harm than any stray
    // byte.
    if text.contains('\0') {
        return parse(&text.replace('\0', "\u{fffd}"), warnings, load_warnings);
    }
    let document = Document::parse(text)?;
    let root = document.root();
    check_is_algo(root)?;
    let gpu_count = root.number("ngpus")?;
    limits::check("GPUs", gpu_count.into(), limits::GPUS)?;

    let mut parser = Parser {
        algo: header(root, gpu_count, warnings)?,
        gpu_count,
        unknown_element: None,
        unused_attribute: None,
    };
    parser.read_gpus(root)?;
    let counts = parser.algo.steps.values().map(|step| u64::from(step.count));
    limits::check("chunks moved", counts.sum(), limits::CHUNKS)?;
    warnings.extend(parser.unknown_element);
    load_warnings.extend(parser.unused_attribute);
    Ok(parser.algo)
}

fn check_is_algo(root: Element) -> Result<(), Fault> {
    let cause = match root.name() {
        "algo" => return Ok(()),
        "system" => "this XML describes a machine, not a schedule: see `kanga import`".into(),
        other => format!("MSCCL XML starts with <algo>, not <{}>", quoted(other)),
    };
    Err(root.malformed(cause))
}

/// Returns an algorithm that has the root's attributes, and no GPUs yet.
fn header(root: Element, gpu_count: u32, warnings: &mut Vec<Warning>) -> Result<Algo, Fault> {
    let chunks = root.number("nchunksperloop")?;
    if gpu_count == 0 || chunks == 0 {
        return Err(root.malformed("`ngpus` and `nchunksperloop` must be 1 or more"));
    }
    Ok(Algo {
        location: root.location,
        placements: placements(root, warnings)?,
        op: op(root)?,
        name: match root.free_text("name")? {
            "" => "msccl".into(),
            name => name.chars().take(MAX_NAME_LENGTH).collect(),
        },
        dialect: dialect(root),
        collective: root.choice("coll")?,
        protocol: root.choice("proto")?,
        sizes: sizes(root)?,
        channels: root.number("nchannels")?,
        chunks,
        gpus: vec![],
        thread_blocks: PrimaryMap::new(),
        steps: PrimaryMap::new(),
    })
}

fn dialect(root: Element) -> Dialect {
    let mut missing_for_azure = vec!["minBytes", "maxBytes", "outofplace"];
    missing_for_azure.retain(|attribute| root.optional(attribute).is_none());
    Dialect {
        is_microsofts: root.optional("outofplace").is_none(),
        missing_for_azure,
        has_microsofts_reduce_scatter: root.optional("coll") == Some("reduce_scatter"),
        has_name: root.optional("name").is_some(),
    }
}

fn placements(root: Element, warnings: &mut Vec<Warning>) -> Result<Vec<Placement>, Fault> {
    let in_place = root.flag("inplace")?;
    // Only Azure's dialect has `outofplace`, and so only it can claim both placements or neither.
    let out_of_place = match root.optional("outofplace") {
        Some(_) => root.flag("outofplace")?,
        None => !in_place,
    };
    if !in_place && !out_of_place {
        warnings.push(root.location.warning(
            "`inplace` and `outofplace` are both 0, so no call would use this file; \
             it is checked out of place",
        ));
    }
    let mut placements = vec![];
    if out_of_place || !in_place {
        placements.push(Placement::OutOfPlace);
    }
    if in_place {
        placements.push(Placement::InPlace);
    }
    Ok(placements)
}

fn op(root: Element) -> Result<Op, Fault> {
    match root.optional("redop") {
        None | Some("sum" | "nop") => Ok(Op::Sum),
        Some("prod") => Ok(Op::Prod),
        Some("min") => Ok(Op::Min),
        Some("max") => Ok(Op::Max),
        Some(_) => Err(root.wrong_value("redop", "not sum, prod, min or max")),
    }
}

/// Returns `None` if the file is meant for any size. A `maxBytes` of 0 says that too.
fn sizes(root: Element) -> Result<Option<Sizes>, Fault> {
    let bytes = |attribute| match root.optional(attribute) {
        Some(_) => root.integer(attribute),
        None => Ok(0),
    };
    let min = bytes("minBytes")?;
    let max = bytes("maxBytes")?;
    if min < 0 || max < 0 {
        return Err(root.malformed("`minBytes` and `maxBytes` cannot be negative"));
    }
    if max > 0 && min > max {
        return Err(root.malformed("`minBytes` is over `maxBytes`"));
    }
    if max == 0 || max > LARGEST_REAL_SIZE {
        return Ok(None);
    }
    Ok(Some(Sizes {
        min: Bytes(min as u64),
        max: Bytes(max as u64),
    }))
}

struct Parser {
    algo: Algo,
    gpu_count: u32,
    /// Only the first element that MSCCL would pass over gets a warning.
    unknown_element: Option<Warning>,
    /// This is the first attribute that means nothing where it is, and still stops a loader.
    unused_attribute: Option<Warning>,
}

impl Parser {
    /// The `<gpu>` elements may come in any order, but each id must come once.
    fn read_gpus(&mut self, root: Element) -> Result<(), Fault> {
        let count = self.gpu_count;
        let mut gpus: FxHashMap<u32, Gpu> = FxHashMap::default();
        for mut element in self.children_named(root, "gpu") {
            let id = element.number("id")?;
            element.location.gpu = Some(id);
            if id >= count {
                return Err(element.malformed(format!("`ngpus` is only {count}")));
            }
            if let Some(other) = gpus.get(&id) {
                let line = other.location.line;
                return Err(element.malformed(format!("the <gpu> in line {line} has the same id")));
            }
            gpus.insert(id, self.read_gpu(element, id)?);
        }
        for id in 0..count {
            let Some(gpu) = gpus.remove(&id) else {
                return Err(root.malformed(format!("`ngpus` is {count}, but gpu {id} is missing")));
            };
            self.algo.gpus.push(gpu);
        }
        Ok(())
    }

    fn read_gpu(&mut self, element: Element, gpu: u32) -> Result<Gpu, Fault> {
        let declared_chunks = [
            element.number("i_chunks")?,
            element.number("o_chunks")?,
            element.number("s_chunks")?,
        ];
        let mut lines_by_number = FxHashMap::default();
        for mut child in self.children_named(element, "tb") {
            let number = child.number("id")?;
            child.location.thread_block = Some(number);
            if let Some(line) = lines_by_number.insert(number, child.location.line) {
                return Err(child.malformed(format!("the <tb> in line {line} has the same id")));
            }
            self.read_thread_block(child, gpu, number)?;
        }
        Ok(Gpu {
            location: element.location,
            declared_chunks,
        })
    }

    fn read_thread_block(&mut self, element: Element, gpu: u32, number: u32) -> Result<(), Fault> {
        let first_step = self.algo.steps.len() as u32;
        let mut thread_block = ThreadBlock {
            line: element.location.line,
            gpu,
            number,
            send_peer: self.peer(element, "send", gpu)?,
            receive_peer: self.peer(element, "recv", gpu)?,
            channel: 0,
            step_range: first_step..first_step,
        };
        // A thread block with no peer uses no channel, and early tools give -1 for it.
        match element.number("chan") {
            Ok(channel) => thread_block.channel = channel,
            Err(fault) if thread_block.has_peer() => return Err(fault),
            Err(_) => self.note_unused(element, "`chan` from 0 to 31, even with no peer"),
        }
        for mut child in self.children_named(element, "step") {
            let number = child.number("s")?;
            child.location.step = Some(number);
            let step = step(child, self.algo.thread_blocks.next_key(), number)?;
            check_has_peers(child, step.action, &thread_block)?;
            self.check_unused_attributes(child, &step);
            self.algo.steps.push(step);
            thread_block.step_range.end += 1;
        }
        self.algo.thread_blocks.push(thread_block);
        Ok(())
    }

    /// A loader reads every attribute of a step before it looks at the step's type.
    fn check_unused_attributes(&mut self, element: Element, step: &Step) {
        for (slot, buffer, offset) in [
            (step.source, "srcbuf", "srcoff"),
            (step.destination, "dstbuf", "dstoff"),
        ] {
            if slot.is_some() {
                continue;
            }
            if element.choice::<Buffer>(buffer).is_err() {
                self.note_unused(element, &format!("`{buffer}` of i, o or s in every step"));
            }
            if element.optional(offset).is_none() {
                self.note_unused(element, &format!("`{offset}` in every step"));
            }
        }
        if step.action == Action::Nop && element.optional("cnt").is_none() {
            self.note_unused(element, "`cnt` in every step");
        }
        if step.dependency.is_none() && element.optional("deps").is_none() {
            self.note_unused(element, "`deps` in every step");
        }
    }

    fn note_unused(&mut self, element: Element, requirement: &str) {
        if self.unused_attribute.is_none() {
            let cause = format!("MSCCL refuses this, as its loaders need a {requirement}");
            self.unused_attribute = Some(element.location.warning(cause));
        }
    }

    fn peer(&self, element: Element, attribute: &str, gpu: u32) -> Result<Option<u32>, Fault> {
        let cause = match element.number_or_none(attribute)? {
            Some(peer) if peer == gpu => {
                format!("`{attribute}` is {peer}, which is this GPU itself")
            }
            Some(peer) if peer >= self.gpu_count => {
                format!("`{attribute}` is {peer}, and there is no such GPU")
            }
            peer => return Ok(peer),
        };
        Err(element.location.fault(Class::Mismatch, cause))
    }

    /// Passes over any other children, as MSCCL does, but notes them for a warning.
    fn children_named<'a>(
        &mut self,
        parent: Element<'a>,
        name: &'static str,
    ) -> impl Iterator<Item = Element<'a>> + use<'a> {
        if self.unknown_element.is_none()
            && let Some(other) = parent.children().find(|child| child.name() != name)
        {
            let other_name = quoted(other.name());
            let cause = format!("<{other_name}> is passed over, as MSCCL reads only <{name}> here");
            self.unknown_element = Some(other.location.warning(cause));
        }
        parent.children().filter(move |child| child.name() == name)
    }
}

fn step(element: Element, thread_block: ThreadBlockId, number: u32) -> Result<Step, Fault> {
    if element.optional("type") == Some("ra") {
        let cause =
            "`ra` adds residuals from outside the collective, so its result cannot be judged";
        return Err(element.location.fault(Class::NotProved, cause));
    }
    let action: Action = element.choice("type")?;
    // Generators leave any value in the attributes that an action does not use, so those are not
    // read.
    let count = match action {
        Action::Nop => 0,
        _ => element.number("cnt")?,
    };
    if count == 0 && (action.sends() || action.receives()) {
        let cause = "`cnt` is 0, but a message has 1 chunk or more";
        return Err(element.location.fault(Class::Mismatch, cause));
    }
    let mut source = None;
    if action.has_source() {
        source = Some(slot(element, "srcbuf", "srcoff")?);
    }
    let mut destination = None;
    if action.has_destination() {
        destination = Some(slot(element, "dstbuf", "dstoff")?);
    }
    Ok(Step {
        line: element.location.line,
        thread_block,
        number,
        action,
        source,
        destination,
        count,
        dependency: dependency(element)?,
        signals: element.flag("hasdep")?,
    })
}

fn slot(element: Element, buffer_attribute: &str, offset_attribute: &str) -> Result<Slot, Fault> {
    Ok(Slot {
        buffer: element.choice(buffer_attribute)?,
        offset: element.number(offset_attribute)?,
    })
}

fn dependency(element: Element) -> Result<Option<Dependency>, Fault> {
    if element.integer("depid")? < 0 {
        return Ok(None);
    }
    Ok(Some(Dependency {
        block_number: element.number("depid")?,
        position: element.number("deps")?,
    }))
}

fn check_has_peers(
    element: Element,
    action: Action,
    thread_block: &ThreadBlock,
) -> Result<(), Fault> {
    let attribute = if action.sends() && thread_block.send_peer.is_none() {
        "send"
    } else if action.receives() && thread_block.receive_peer.is_none() {
        "recv"
    } else {
        return Ok(());
    };
    let cause = format!("`{action}` needs a peer, but its block has {attribute}=\"-1\"");
    Err(element.location.fault(Class::Mismatch, cause))
}
