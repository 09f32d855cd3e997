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
        Priorities, Spec,
        spec::{FixedOrder, MeshRole, Need, TreeOrder},
    },
    reach::Reach,
    shape::Shape,
};

/// A plain mesh on more ranks than this is too large for the cascade to build.
const MAX_MESH_RANKS: usize = 256;

pub struct Gate<'a> {
    pub kind: Kind,
    pub op: Op,
    pub order: Order,
    /// Whether partial sums must stay in f32.
    pub accumulates: bool,
    pub policy: &'a Policy,
    pub reach: &'a Reach,
    /// If this is false, no size is too large or too small.
    pub limits_size: bool,
}

/// One verdict for every algorithm.
#[derive(Clone, Debug)]
pub struct Verdicts(Vec<Verdict>);

impl Gate<'_> {
    /// An algorithm is legal when it is legal for each group, at that group's size. The widest of the
    /// `groups` comes first.
    pub fn verdicts(&self, groups: &[(&Shape, Bytes)]) -> Verdicts {
        let verdict = |&algorithm: &Algorithm| {
            let (widest, size) = groups[0];
            self.judge(algorithm, widest, size)?;
            // Tiers fit any group, and a lone member only copies its input.
            if algorithm.spec().tiers().is_none() {
                for &(shape, size) in groups[1..].iter().filter(|(shape, _)| shape.ranks > 1) {
                    self.judge(algorithm, shape, size)?;
                }
            }
            Ok(())
        };
        Verdicts(Algorithm::VARIANTS.iter().map(verdict).collect())
    }

    /// The checks go from those that nothing lifts to those that only bind the cascade.
    fn judge(&self, algorithm: Algorithm, shape: &Shape, size: Bytes) -> Verdict {
        let spec = algorithm.spec();
        let has_the_collective = spec.collectives.contains(&self.kind);
        require(has_the_collective, Refusal::Collective(self.kind))?;
        if self.kind.is_pairwise() && spec.is_a_mesh() {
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
        let sums_as_a_tree = self.order == Order::Tree && self.kind.reduces();
        if sums_as_a_tree {
            match spec.tree_order {
                TreeOrder::Yes => {}
                TreeOrder::No => return Err(Refusal::TreeOrder),
                TreeOrder::WithAligned(scope) => needs::check_aligned(scope, shape)?,
                // The cascade asks for it when it has found nothing else.
                TreeOrder::LastResort if self.policy.is_by_cascade() => {}
                TreeOrder::LastResort => return self.check_not_disabled(algorithm, shape),
            }
        }
        for &need in spec.needs {
            // The pairwise sum may not fit the nodes, and then groups have to ignore them.
            let is_waived = sums_as_a_tree && need == Need::OneNodeOrOneRankOnEach;
            if !is_waived {
                needs::check(need, shape)?;
            }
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
        for &need in spec.needs {
            needs::check_for_cascade(need, shape, size)?;
        }
        match spec.mesh_role {
            MeshRole::FormOfMesh => self.check_peers_of_mesh(spec, shape, size)?,
            MeshRole::StandsInForMesh => self.check_mesh_is_unfit(shape, size)?,
            MeshRole::Unrelated | MeshRole::ReliesOnMesh => {}
        }
        if self.limits_size {
            self.check_size(algorithm, size)?;
        }
        Ok(())
    }

    fn check_size(&self, algorithm: Algorithm, size: Bytes) -> Verdict {
        for &limit in algorithm.spec().size_limits {
            let value = Bytes(self.policy.limit(limit, self.reach));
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
            MeshRole::ReliesOnMesh | MeshRole::StandsInForMesh | MeshRole::FormOfMesh => {
                check(Algorithm::Mesh)
            }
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
        let value = self.policy.limit(Limit::MeshMaxNodes, self.reach);
        let is_within = nodes as u64 <= value;
        require(is_within, Refusal::TooManyNodes { nodes, value })
    }

    /// A user who sets a limit of the mesh has said where it should serve.
    fn check_peers_of_mesh(&self, spec: &Spec, shape: &Shape, size: Bytes) -> Verdict {
        let limits = [Limit::MeshMax, Limit::MeshMaxNodes];
        let is_set_by_user = limits.iter().any(|it| self.policy.limits.contains_key(it));
        // A size at which a plain mesh is fit again says nothing for the one that goes through proxies.
        let has_proxies = spec.needs.contains(&Need::OnePod);
        let is_too_wide =
            (self.reach.mesh_is_too_wide_up_to).is_some_and(|it| size <= it || has_proxies);
        require(
            is_set_by_user || !is_too_wide,
            Refusal::TooManyPeers(shape.ranks - 1),
        )
    }

    fn check_mesh_is_unfit(&self, shape: &Shape, size: Bytes) -> Verdict {
        if self.reach.has_natural_groups {
            return Ok(());
        }
        // Where there are axes to go by, they make better groups, unless they cut across the pairwise sum.
        let may_cut_across = self.order == Order::Tree && !shape.ranks.is_power_of_two();
        require(
            !shape.has_several_axes || may_cut_across,
            Refusal::AxesSuffice,
        )?;
        let is_fit = self.check_reach_of_mesh(shape).is_ok()
            && self
                .check_peers_of_mesh(Algorithm::Mesh.spec(), shape, size)
                .is_ok()
            && shape.ranks <= MAX_MESH_RANKS;
        require(!is_fit, Refusal::MeshSuffices)
    }
}

impl Verdicts {
    pub fn is_legal(&self, algorithm: Algorithm) -> bool {
        self[algorithm].is_ok()
    }

    pub fn allow(&mut self, algorithm: Algorithm) {
        self.0[algorithm as usize] = Ok(());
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
