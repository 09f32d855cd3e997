//! The types of a JSON file. They are kept apart from the inner types, so that those can change
//! while stored files keep their meaning.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{SeqAccess, Visitor},
};
use smallvec::SmallVec;

use crate::{
    Accumulate, Band, Buffer, Collective, Counts, DType, Kind, Op, Order, Place, Protocol, Rank,
    ReadError, Run, Schedule, Sizes, Step,
    file_format::build_topology,
    topology::{Axis, Fault, Generation, TopologySpec},
    units::{Bytes, Latency},
};

/// The fields that every version of the format has.
#[derive(Deserialize)]
pub struct Header {
    pub format: Option<String>,
    pub version: Option<u64>,
    pub requires: Option<Vec<String>>,
}

/// A whole file. It repeats the fields of [`Header`], because `#[serde(flatten)]` would buffer
/// every unknown field.
#[derive(Deserialize)]
pub struct File {
    format: Option<String>,
    version: Option<u64>,
    requires: Option<Vec<String>>,
    ranks: u32,
    topology: Option<FileTopology>,
    collectives: Vec<FileCollective>,
}

impl File {
    pub fn header(&self) -> Header {
        Header {
            format: self.format.clone(),
            version: self.version,
            requires: self.requires.clone(),
        }
    }

    pub fn into_schedule(self) -> Result<Schedule, ReadError> {
        let spec = self.topology.and_then(FileTopology::into_spec);
        Ok(Schedule {
            ranks: self.ranks,
            topology: build_topology(spec)?,
            collectives: self.collectives.into_iter().map(Collective::from).collect(),
        })
    }
}

#[derive(Deserialize)]
struct FileTopology {
    #[serde(default)]
    name: String,
    #[serde(default)]
    startup_ps: Latency,
    #[serde(default)]
    launch_ps: Latency,
    nccl: Option<Generation>,
    axes: Option<Vec<Axis>>,
    #[serde(default)]
    faults: Vec<Fault>,
}

impl FileTopology {
    /// A topology without `axes` describes no machine, and counts as none.
    fn into_spec(self) -> Option<TopologySpec> {
        Some(TopologySpec {
            name: self.name,
            startup: self.startup_ps,
            launch: self.launch_ps,
            nccl: self.nccl,
            axes: self.axes?,
            faults: self.faults,
        })
    }
}

#[derive(Deserialize)]
struct FileCollective {
    name: String,
    kind: Kind,
    dtype: DType,
    op: Option<Op>,
    order: Option<Order>,
    accumulate: Option<Accumulate>,
    ranks_may_differ: Option<bool>,
    root: Option<usize>,
    pairs: Option<Vec<(usize, usize)>>,
    counts: Option<Vec<Vec<f64>>>,
    sizes: Option<Sizes>,
    groups: Vec<Vec<Rank>>,
    bands: Vec<FileBand>,
}

/// A root, pairs or counts that the kind of collective lacks are passed over, like unknown fields.
impl From<FileCollective> for Collective {
    fn from(file: FileCollective) -> Collective {
        let root = match file.root {
            Some(root) if file.kind.has_root() => root,
            _ => 0,
        };
        let pairs = match file.pairs {
            Some(pairs) if file.kind == Kind::Permute => pairs,
            _ => vec![],
        };
        let counts = match file.counts {
            Some(rows) if file.kind == Kind::AllToAllV => Some(Counts::new(rows)),
            _ => None,
        };
        Collective {
            name: file.name,
            kind: file.kind,
            dtype: file.dtype,
            op: file.op.unwrap_or(Op::Sum),
            order: file.order.unwrap_or(Order::Any),
            accumulate: file.accumulate.unwrap_or_default(),
            ranks_may_differ: file.ranks_may_differ.unwrap_or(false),
            root,
            pairs,
            counts,
            sizes: file.sizes,
            groups: file.groups,
            bands: file.bands.into_iter().map(Band::from).collect(),
        }
    }
}

#[derive(Deserialize)]
struct FileBand {
    max_bytes: Option<Bytes>,
    algorithm: String,
    protocol: Option<Protocol>,
    chunks: u64,
    steps: Vec<FileStep>,
}

impl From<FileBand> for Band {
    fn from(file: FileBand) -> Band {
        Band {
            max_bytes: file.max_bytes,
            algorithm: file.algorithm,
            protocol: file.protocol.unwrap_or_default(),
            chunks: file.chunks,
            steps: file.steps.into_iter().map(|FileStep(step)| step).collect(),
        }
    }
}

/// A step has a visitor of its own, so that each instruction goes straight into its flat arrays.
struct FileStep(Step);

impl<'de> Deserialize<'de> for FileStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FileStep, D::Error> {
        deserializer.deserialize_seq(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = FileStep;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a step: a list of instructions")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut instructions: A) -> Result<FileStep, A::Error> {
        let mut step = Step::default();
        while let Some(instruction) = instructions.next_element()? {
            let FileInstruction {
                chunks,
                to,
                from,
                in_switch,
            } = instruction;
            let chunks: SmallVec<[Run; 2]> = chunks.into_iter().map(|FileRun(run)| run).collect();
            step.push(&chunks, to_place(to), from.into_iter().map(to_place));
            if in_switch {
                step.mark_last_in_switch();
            }
        }
        Ok(FileStep(step))
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an instruction, with `chunks`, `to` and `from`")]
struct FileInstruction {
    chunks: SmallVec<[FileRun; 2]>,
    to: FilePlace,
    from: SmallVec<[FilePlace; 4]>,
    #[serde(default)]
    in_switch: bool,
}

type FilePlace = (Rank, FileBuffer);

fn to_place((rank, FileBuffer(buffer)): FilePlace) -> Place {
    rank.at(buffer)
}

#[derive(Deserialize)]
#[serde(try_from = "SmallVec<[u64; 4]>")]
struct FileRun(Run);

impl TryFrom<SmallVec<[u64; 4]>> for FileRun {
    type Error = &'static str;

    fn try_from(numbers: SmallVec<[u64; 4]>) -> Result<FileRun, &'static str> {
        match numbers[..] {
            [start, length] if length > 0 => Ok(FileRun(Run::new(start, length))),
            [start, length, stride, repeats] if length > 0 && stride > 0 && repeats > 0 => {
                Ok(FileRun(Run::as_written(start, length, stride, repeats)))
            }
            _ => Err(
                "a run of chunks is [start, length] or [start, length, stride, repeats], \
                 all but the start above 0",
            ),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "BufferName")]
struct FileBuffer(Buffer);

/// The name is borrowed from the file, which saves an allocation for every source.
#[derive(Deserialize)]
struct BufferName<'a>(#[serde(borrow)] Cow<'a, str>);

impl TryFrom<BufferName<'_>> for FileBuffer {
    type Error = String;

    fn try_from(BufferName(name): BufferName) -> Result<FileBuffer, String> {
        name.parse().map(FileBuffer)
    }
}
