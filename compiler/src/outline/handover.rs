//! The step in which a cell's agents get data from the members that are on no rail, or give it to them.

use std::rc::Rc;

use kanga_ir::{Kind, Step};

use super::division::Division;
use crate::compose::{Composer, Emit, Steps, Task};

pub struct Handover(pub Rc<Division>);

impl Composer for Handover {
    fn chunks(&self, kind: Kind) -> usize {
        self.0.pieces(kind)
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let step = out.at(0);
        match task.kind {
            Kind::Broadcast => self.scatter_from_root(task, step),
            Kind::Reduce => self.gather_at_root(task, step),
            Kind::AllReduce => self.share_result(task, step),
            _ => self.exchange_blocks(task, step),
        }
    }
}

impl Handover {
    fn scatter_from_root(&self, task: &Task, step: &mut Step) {
        let Handover(division) = self;
        let everything = task.block(0);
        step.copy(&everything, task.output(task.root), task.input(task.root));
        for (rail, piece) in everything.pieces(division.rails).iter().enumerate() {
            let agent = division.agent(division.root_cell, rail);
            if agent != task.root {
                step.copy(piece, task.output(agent), task.input(task.root));
            }
        }
    }

    fn gather_at_root(&self, task: &Task, step: &mut Step) {
        let Handover(division) = self;
        for (rail, piece) in task.block(0).pieces(division.rails).iter().enumerate() {
            let agent = division.agent(division.root_cell, rail);
            step.copy(piece, task.output(task.root), task.input(agent));
        }
    }

    /// Every agent has the whole result already.
    fn share_result(&self, task: &Task, step: &mut Step) {
        let Handover(division) = self;
        let everything = task.block(0);
        for cell in 0..division.cells.len() {
            let agents = (0..division.rails).map(|rail| division.agent(cell, rail));
            for agent in agents.clone() {
                step.copy(&everything, task.output(agent), task.input(agent));
            }
            for (spare, agent) in division.spares(cell).into_iter().zip(agents.cycle()) {
                step.copy(&everything, task.output(spare), task.input(agent));
            }
        }
    }

    /// A spare member's block travels in pieces, one on each rail.
    fn exchange_blocks(&self, task: &Task, step: &mut Step) {
        let Handover(division) = self;
        for cell in 0..division.cells.len() {
            let spares = division.spares(cell);
            for &member in &division.cells[cell].members {
                let block = task.block(member);
                if !spares.contains(&member) {
                    step.copy(&block, task.output(member), task.input(member));
                    continue;
                }
                for (rail, piece) in block.pieces(division.rails).iter().enumerate() {
                    let agent = division.agent(cell, rail);
                    if task.kind == Kind::AllGather {
                        step.copy(piece, task.output(agent), task.input(member));
                    } else {
                        step.copy(piece, task.output(member), task.input(agent));
                    }
                }
            }
        }
    }
}
