//! Calls each of a user's algorithms for every group and channel that it is to serve.

use kanga_ir::{Collective, Kind, Rank, topology::Scope};
use kanga_support::{ErrorKind, text::word};
use rustc_hash::FxHashMap;

use super::{
    declaration::Declaration,
    group::{Group, Wiring},
    mistake::Mistake,
};
use crate::{Program, Request, cycles, machine::Machine};

/// All that a program's algorithms have done. It needs the user's code no more.
pub struct Recorded {
    /// There is a list for each request of the program.
    pub(super) by_request: Vec<Vec<Recording>>,
}

/// What one algorithm has done for one collective.
pub struct Recording {
    pub declaration: Declaration,
    /// Groups that look alike to the algorithm share one call.
    pub calls: Vec<Group>,
    /// For each group, this has the index of each channel's call.
    pub channels: Vec<Vec<usize>>,
}

/// `call` runs the algorithm with the given index on a group, and hands the group back.
pub fn run<E: From<Mistake>>(
    program: &Program,
    declarations: &[Declaration],
    call: &mut dyn FnMut(usize, Group) -> Result<Group, E>,
) -> Result<Recorded, E> {
    for declaration in declarations {
        check_declaration(program, declaration)?;
    }
    let mut machine = Machine::new(&program.topology);
    let mut by_request = vec![];
    for request in &program.requests {
        let mut recordings = vec![];
        for (index, declaration) in declarations.iter().enumerate() {
            if declaration.kind == request.collective.kind {
                let call = &mut |group| call(index, group);
                recordings.push(record(&mut machine, request, declaration, call)?);
            }
        }
        by_request.push(recordings);
    }
    Ok(Recorded { by_request })
}

fn check_declaration(program: &Program, declaration: &Declaration) -> Result<(), Mistake> {
    let Declaration { kind, line, .. } = declaration;
    let name = word(&declaration.name);
    let mut requests = program.requests.iter();
    let cause = if !requests.any(|request| request.collective.kind == *kind) {
        format!(
            "{name} is an algorithm for {kind}, but the source has no such collective: \
             add a line such as `collective mine = {kind}()`"
        )
    } else if !declaration.takes(declaration.min_bytes) {
        format!("the range of sizes of {name} runs backwards")
    } else if *kind == Kind::AllToAllV && !declaration.takes_every_size() {
        format!("{name} must serve every size, as the ranks of {kind} do not agree on one")
    } else {
        return Ok(());
    };
    Err(Mistake::at(line, ErrorKind::InvalidArgument, cause))
}

fn record<E>(
    machine: &mut Machine,
    request: &Request,
    declaration: &Declaration,
    call: &mut dyn FnMut(Group) -> Result<Group, E>,
) -> Result<Recording, E> {
    let mut recording = Recording {
        declaration: declaration.clone(),
        calls: vec![],
        channels: vec![],
    };
    let mut template = request.collective.without_bands();
    template.groups.clear();
    template.ranks_may_differ = declaration.ranks_may_differ;

    let mut known: FxHashMap<Wiring, usize> = FxHashMap::default();
    for members in &request.collective.groups {
        let nodes = machine.split_by(Scope::Node, members);
        let rings = cycles::through_ranks(machine, members, request.policy.channels);
        let mut channels = vec![];
        for (channel, ring) in rings.into_iter().enumerate() {
            let wiring = Wiring {
                nodes: nodes.clone(),
                ring,
                channel,
            };
            if !known.contains_key(&wiring) {
                let collective = on_positions(&template, members.len());
                known.insert(wiring.clone(), recording.calls.len());
                recording
                    .calls
                    .push(call(Group::new(collective, wiring.clone()))?);
            }
            let index = known[&wiring];
            channels.push(index);
            // Further channels would only repeat an algorithm that does not follow the links.
            if request.policy.channels.is_none() && !recording.calls[channels[0]].uses_ring {
                break;
            }
        }
        recording.channels.push(channels);
    }
    Ok(recording)
}

fn on_positions(template: &Collective, size: usize) -> Collective {
    Collective {
        groups: vec![(0..size as u32).map(Rank).collect()],
        ..template.clone()
    }
}
