//! Writes a timeline in the JSON trace event format, which Perfetto opens.
//!
//! The slices of one thread must not overlap. So each rank is a process, with one thread for its
//! call, one for each peer that it reads from, and one for each tree in a switch whose root it is.
//! The critical path is a process of its own.
//!
//! A trace can have millions of events, so they are formatted straight into the output.

use std::{
    collections::hash_map::Entry,
    fmt::{self, Display},
    io::{self, Write},
};

use kanga_ir::{Rank, topology::SwitchRole};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::simulation::{Simulation, Transfer};

/// To Perfetto, process 0 and thread 0 mean the idle task.
const CRITICAL_PATH: u32 = 1;

/// `name` labels each rank's call.
pub fn write(name: &str, simulation: &Simulation, out: &mut dyn Write) -> io::Result<()> {
    write_all(&[(name, simulation)], out)
}

/// Writes calls that were played at once, each with its name and on threads of its own.
pub fn write_all(calls: &[(&str, &Simulation)], out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let members = calls.iter().flat_map(|(_, simulation)| &simulation.members);
    let last_rank = members.map(|member| member.rank).max().unwrap_or(Rank(0));
    let mut events = EventWriter {
        out,
        separator: "",
        processes: FxHashSet::default(),
        next_thread: process_of(last_rank) + 1,
        thread_prefix: String::new(),
    };
    for &(name, simulation) in calls {
        if calls.len() > 1 {
            events.thread_prefix = format!("{name}: ");
        }
        write_critical_path(simulation, &mut events)?;
        write_calls(name, simulation, &mut events)?;
        write_transfers(simulation, &mut events)?;
    }
    writeln!(out, "\n]}}")
}

fn write_critical_path(simulation: &Simulation, events: &mut EventWriter) -> io::Result<()> {
    let track = events.open_track(CRITICAL_PATH, "critical path", "transfers")?;
    for transfer in &simulation.critical_path {
        events.transfer(track, transfer.ends().join(" to "), transfer)?;
    }
    Ok(())
}

fn write_calls(name: &str, simulation: &Simulation, events: &mut EventWriter) -> io::Result<()> {
    // The name is the user's, so it needs escaping.
    let quoted_name = Value::from(name).to_string();
    for member in &simulation.members {
        let track = events.open_track(process_of(member.rank), member.rank, "call")?;
        if member.start > 0.0 {
            events.slice(track, r#""late""#, 0.0, member.start, "")?;
        }
        events.slice(track, &quoted_name, member.start, member.finish, "")?;
    }
    Ok(())
}

fn write_transfers(simulation: &Simulation, events: &mut EventWriter) -> io::Result<()> {
    let mut tracks = FxHashMap::default();
    for transfer in &simulation.transfers {
        let track = match tracks.entry(transfer.connection) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(vacant) => {
                let name = match transfer.in_switch {
                    None => &format!("from {}", transfer.from),
                    Some(SwitchRole::Sum) => "sums in switch",
                    Some(SwitchRole::Multicast) => "multicasts in switch",
                };
                *vacant.insert(events.open_track(process_of(transfer.to), transfer.to, name)?)
            }
        };
        events.transfer(track, format_args!("step {}", transfer.step), transfer)?;
    }
    Ok(())
}

fn process_of(rank: Rank) -> u32 {
    CRITICAL_PATH + 1 + rank.0
}

#[derive(Clone, Copy)]
struct Track {
    process: u32,
    thread: u32,
}

struct EventWriter<'a> {
    out: &'a mut dyn Write,
    /// What goes before the next event.
    separator: &'static str,
    /// These have a thread already.
    processes: FxHashSet<u32>,
    next_thread: u32,
    /// Where there are several calls, the name of a thread starts with that of its call.
    thread_prefix: String,
}

impl EventWriter<'_> {
    /// Adds a thread to a process. The first thread of a process has the number of the process.
    fn open_track(
        &mut self,
        process: u32,
        process_name: impl Display,
        name: &str,
    ) -> io::Result<Track> {
        let mut track = Track {
            process,
            thread: process,
        };
        if self.processes.insert(process) {
            self.name_process(track, process_name)?;
        } else {
            track.thread = self.next_thread;
            self.next_thread += 1;
        }
        let quoted_name = Value::from(format!("{}{name}", self.thread_prefix));
        self.metadata(
            track,
            "thread_name",
            format_args!(r#""name":{quoted_name}"#),
        )?;
        Ok(track)
    }

    fn name_process(&mut self, track: Track, name: impl Display) -> io::Result<()> {
        self.metadata(track, "process_name", format_args!(r#""name":"{name}""#))?;
        let index = track.process;
        self.metadata(
            track,
            "process_sort_index",
            format_args!(r#""sort_index":{index}"#),
        )
    }

    fn metadata(&mut self, track: Track, kind: &str, argument: fmt::Arguments) -> io::Result<()> {
        self.event(
            track,
            format_args!(r#""ph":"M","name":"{kind}","args":{{{argument}}}"#),
        )
    }

    fn transfer(
        &mut self,
        track: Track,
        name: impl Display,
        transfer: &Transfer,
    ) -> io::Result<()> {
        let Transfer { step, bytes, .. } = transfer;
        let sharing = Nanoseconds::from_seconds(transfer.sharing());
        let mut messages = String::new();
        if transfer.messages > 0.0 {
            let time = Nanoseconds::from_seconds(transfer.messages);
            messages = format!(r#","messages_us":{time}"#);
        }
        let arguments = format_args!(
            r#","args":{{"step":{step},"bytes":{bytes:.0},"sharing_us":{sharing}{messages}}}"#
        );
        let quoted_name = format_args!(r#""{name}""#);
        self.slice(track, quoted_name, transfer.start, transfer.end, arguments)
    }

    fn slice(
        &mut self,
        track: Track,
        quoted_name: impl Display,
        start: f64,
        end: f64,
        more_fields: impl Display,
    ) -> io::Result<()> {
        // Perfetto counts whole nanoseconds. Rounding the ends, and not the length, keeps
        // neighbouring slices from overlapping.
        let start = Nanoseconds::from_seconds(start);
        let length = Nanoseconds(Nanoseconds::from_seconds(end).0 - start.0);
        let fields = format_args!(
            r#""ph":"X","name":{quoted_name},"ts":{start},"dur":{length}{more_fields}"#
        );
        self.event(track, fields)
    }

    fn event(&mut self, track: Track, fields: fmt::Arguments) -> io::Result<()> {
        let Track { process, thread } = track;
        writeln!(self.out, "{}", self.separator)?;
        self.separator = ",";
        write!(self.out, r#"{{"pid":{process},"tid":{thread},{fields}}}"#)
    }
}

/// This prints as microseconds, which are the format's unit.
struct Nanoseconds(u64);

impl Nanoseconds {
    fn from_seconds(seconds: f64) -> Nanoseconds {
        Nanoseconds((seconds * 1e9).round() as u64)
    }
}

impl Display for Nanoseconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
