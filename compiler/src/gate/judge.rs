//! Holds an algorithm's spec against a group, a size and a policy.

use std::ops::Index;

use kanga_ir::{Kind, Op, Order, Protocol, units::Bytes};
use strum::VariantArray;

use super::{
    needs,
    refusal::{Refusal, Verdict, require},
};
use crate::{
    Algorithm, Limit, Policy, Rdh, Select, Target,
    algorithms::{
        Priorities,
        spec::{FixedOrder, MeshRole, Need},
    },
    shape::Shape,
};

pub struct Gate<'a> {
    pub kind: Kind,
    pub op: Op,
    pub order: Order,
    /// Whether partial sums must stay in f32.
    pub accumulates: bool,
    pub policy: &'a Policy,
}

/// One verdict for every algorithm.
#[derive(Clone, Debug)]
pub struct Verdicts(Vec<Verdict>);

impl Gate<'_> {
    /// An algorithm is legal when it is legal for each group, at that group's size.
    pub fn verdicts(&self, groups: &[(&Shape, Bytes)]) -> Verdicts {
        let verdict = |&algorithm: &Algorithm| {
            let mut groups = groups.iter();
            groups.try_for_each(|&(shape, size)| self.judge(algorithm, shape, size))
        };
        Verdicts(Algorithm::VARIANTS.iter().map(verdict).collect())
    }

    /// Returns the sizes at which the verdict on `algorithm` can change.
    pub fn size_limits(
        &self,
        algorithm: Algorithm,
        shape: &Shape,
    ) -> impl Iterator<Item = (Limit, Bytes)> {
        algorithm.spec().size_limits.iter().map(|&limit| {
            let value = self.policy.limit(limit).map_or(shape.tree_crossover, Bytes);
            (limit, value)
        })
    }

    /// The checks go from those that nothing lifts to those that only bind the cascade.
    fn judge(&self, algorithm: Algorithm, shape: &Shape, size: Bytes) -> Verdict {
        let spec = algorithm.spec();
        let has_the_collective = spec.collectives.contains(&self.kind);
        require(has_the_collective, Refusal::Collective(self.kind))?;
        if self.kind.is_pairwise() {
            return Ok(());
        }

        if spec.uses_a_switch() {
            self.check_switch_can_serve(shape)?;
        }
        if self.order == Order::Fixed && self.kind.reduces() {
            match spec.fixed_order {
                FixedOrder::Yes => {}
                FixedOrder::No => return Err(Refusal::FixedOrder),
                FixedOrder::OnlyAsHub => require(self.policy.rdh == Rdh::Hub, Refusal::FixedOrder)?,
                FixedOrder::LastResort => return self.check_not_disabled(algorithm, shape),
            }
        }
        if self.order == Order::Tree && self.kind.reduces() {
            match algorithm {
                Algorithm::SingleStepMesh => {}
                Algorithm::Mesh => return self.check_not_disabled(algorithm, shape),
                _ => return Err(Refusal::TreeOrder),
            }
        }
        for &need in spec.needs {
            needs::check(need, shape)?;
        }
        self.check_not_disabled(algorithm, shape)?;
        if self.policy.algorithm == Some(algorithm) {
            return Ok(());
        }

        if spec.mesh_role == MeshRole::FormOfMesh {
            self.check_reach_of_mesh(shape)?;
        }
        if self.policy.select == Select::Cost {
            return Ok(());
        }

        let is_in_cascade = algorithm.priorities().collective != Priorities::NEVER;
        require(is_in_cascade, Refusal::NotInCascade)?;
        let is_on = !spec.is_off_by_default || self.policy.is_enabled(algorithm, shape.level());
        require(is_on, Refusal::Off(shape.level()))?;
        for (limit, value) in self.size_limits(algorithm, shape) {
            if limit == Limit::RdhMin {
                require(size > value, Refusal::TooSmall { size, limit, value })?;
            } else {
                require(size <= value, Refusal::TooLarge { size, limit, value })?;
            }
        }
        Ok(())
    }

    fn check_switch_can_serve(&self, shape: &Shape) -> Verdict {
        needs::check(Need::ReducingSwitch, shape)?;
        if self.kind.reduces() {
            require(self.order == Order::Any, Refusal::OrderOfSwitch)?;
            require(!self.accumulates, Refusal::AccumulatorInSwitch)?;
            require(self.op != Op::Prod, Refusal::ProductInSwitch)?;
        }
        let protocol = self.policy.protocol.unwrap_or_default();
        require(protocol == Protocol::Simple, Refusal::ProtocolInSwitch)?;
        match self.policy.target {
            None | Some(Target::Cpu) => Ok(()),
            Some(target @ (Target::Cuda | Target::Jax)) => Err(Refusal::Target(target)),
        }
    }

    fn check_not_disabled(&self, algorithm: Algorithm, shape: &Shape) -> Verdict {
        let level = shape.level();
        let check = |algorithm| {
            let is_disabled = self.policy.is_disabled(algorithm, level);
            require(!is_disabled, Refusal::Disabled { algorithm, level })
        };
        check(algorithm)?;
        match algorithm.spec().mesh_role {
            MeshRole::Unrelated => Ok(()),
            MeshRole::ReliesOnMesh | MeshRole::FormOfMesh => check(Algorithm::Mesh),
        }
    }

    /// A mesh sends a message to every peer, which only a few nodes can afford over a network.
    fn check_reach_of_mesh(&self, shape: &Shape) -> Verdict {
        if shape.is_in_one_pod {
            return Ok(());
        }
        let per_node = shape.most_per_node;
        require(per_node == 1, Refusal::TooWide(per_node))?;
        let nodes = shape.nodes;
        let value = self.policy.limit(Limit::MeshMaxNodes).unwrap_or_default();
        let is_within = nodes as u64 <= value;
        require(is_within, Refusal::TooManyNodes { nodes, value })
    }
}

impl Verdicts {
    pub fn is_legal(&self, algorithm: Algorithm) -> bool {
        self[algorithm].is_ok()
    }

    pub fn refuse(&mut self, algorithm: Algorithm, refusal: Refusal) {
        self.0[algorithm as usize] = Err(refusal);
    }
}

impl Index<Algorithm> for Verdicts {
    type Output = Verdict;

    fn index(&self, algorithm: Algorithm) -> &Verdict {
        &self.0[algorithm as usize]
    }
}
