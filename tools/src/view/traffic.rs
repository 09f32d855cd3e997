//! Finds the transfers of each step of a band, and the sums and multicasts in switches.
//!
//! Schedules are periodic: all 2,046 steps of a ring of 1,024 ranks have the same transfers. So
//! steps with equal transfers are kept once, and everything later is done once for each.

use itertools::{Itertools, iproduct};
use kanga_ir::{
    Band, Collective, Rank,
    cost::{ChunkShares, SwitchOperation, Transfer},
    topology::SwitchRole,
};
use rustc_hash::FxHashMap;

use super::{
    carrier::{Carrier, Flow},
    limits::{Error, NumberBudget},
    scene::Scene,
};

/// The page describes a step with this many numbers for each pair of ranks and for each rank.
const NUMBERS_PER_PAIR: usize = 2;
const NUMBERS_PER_RANK: usize = 5;

pub struct Traffic {
    pub distinct_steps: Vec<StepTraffic>,
    /// For each step of the band, this is its index in `distinct_steps`.
    pub order: Vec<usize>,
}

pub struct StepTraffic {
    /// There is one for each remote source of each instruction. They are sorted by receiver, and
    /// then by sender.
    pub transfers: Vec<Transfer>,
    pub switch_operations: Vec<SwitchOperation>,
}

/// All that one rank reads from another in one step. These transfers share a route and an arrow.
pub struct PairTraffic<'a> {
    pub from: Rank,
    pub to: Rank,
    pub transfers: &'a [Transfer],
}

/// A transfer in a form that can be sorted and hashed, which a float cannot.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct TransferKey {
    to: Rank,
    from: Rank,
    share_bits: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SwitchKey {
    role: SwitchRole,
    root: Rank,
    leaves: Vec<Rank>,
    share_bits: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct StepKey {
    transfers: Vec<TransferKey>,
    switch_operations: Vec<SwitchKey>,
}

impl Traffic {
    pub fn new(
        scene: &Scene,
        collective: &Collective,
        band: &Band,
        budget: &mut NumberBudget,
    ) -> Result<Traffic, Error> {
        let shares = ChunkShares::new(collective, band);
        let mut indices = FxHashMap::<StepKey, usize>::default();
        let mut distinct_steps = vec![];
        let mut order = vec![];
        for (step_index, step) in band.steps.iter().enumerate() {
            let mut keys = Vec::with_capacity(step.len());
            keys.extend(shares.transfers(step_index).map(TransferKey::new));
            keys.sort_unstable();
            let switch_operations = shares.switch_operations(step_index);
            let key = StepKey {
                transfers: keys,
                switch_operations: switch_operations
                    .iter()
                    .map(SwitchKey::new)
                    .sorted()
                    .collect(),
            };
            if let Some(&index) = indices.get(&key) {
                order.push(index);
                continue;
            }

            let transfers = key.transfers.iter().map(TransferKey::transfer).collect();
            let traffic = StepTraffic {
                transfers,
                switch_operations,
            };
            budget.spend(NUMBERS_PER_PAIR * traffic.flows().count())?;
            budget.spend(NUMBERS_PER_RANK * scene.ranks + scene.wires.all.len())?;
            indices.insert(key, distinct_steps.len());
            order.push(distinct_steps.len());
            distinct_steps.push(traffic);
        }
        Ok(Traffic {
            distinct_steps,
            order,
        })
    }
}

impl StepTraffic {
    pub fn pairs(&self) -> impl Iterator<Item = PairTraffic<'_>> {
        let same_ranks = |a: &Transfer, b: &Transfer| a.from == b.from && a.to == b.to;
        self.transfers
            .chunk_by(same_ranks)
            .map(|transfers| PairTraffic {
                from: transfers[0].from,
                to: transfers[0].to,
                transfers,
            })
    }

    /// Returns each pair of ranks between which data goes, in the order of their carriers.
    pub fn flows(&self) -> impl Iterator<Item = Flow> {
        let plain = self.pairs().map(|pair| Flow {
            carrier: Carrier::Plain,
            to: pair.to,
            from: pair.from,
        });
        let mut in_switch = vec![];
        for operation in &self.switch_operations {
            let carrier = operation.role.into();
            for (&from, &to) in iproduct!(operation.senders(), receivers_of(operation)) {
                if from != to {
                    in_switch.push(Flow { carrier, to, from });
                }
            }
        }
        plain.chain(in_switch.into_iter().sorted().dedup())
    }

    /// A sum or a multicast counts as one transfer, as it is one message.
    pub fn transfer_count(&self) -> usize {
        self.transfers.len() + self.switch_operations.len()
    }

    pub fn count_in_switch(&self, role: SwitchRole) -> usize {
        let operations = self.switch_operations.iter();
        operations.filter(|it| it.role == role).count()
    }

    /// Returns what each rank sends, as a part of the call's size.
    pub fn shares_sent(&self, ranks: usize) -> Vec<f64> {
        self.shares_by(ranks, |transfer| transfer.from, SwitchOperation::senders)
    }

    /// Returns what each rank receives, as a part of the call's size.
    pub fn shares_received(&self, ranks: usize) -> Vec<f64> {
        self.shares_by(ranks, |transfer| transfer.to, receivers_of)
    }

    fn shares_by(
        &self,
        ranks: usize,
        rank_of: impl Fn(&Transfer) -> Rank,
        ranks_of: impl Fn(&SwitchOperation) -> &[Rank],
    ) -> Vec<f64> {
        let mut shares = vec![0.0; ranks];
        for transfer in &self.transfers {
            shares[rank_of(transfer).0 as usize] += transfer.share;
        }
        for operation in &self.switch_operations {
            for rank in ranks_of(operation) {
                shares[rank.0 as usize] += operation.share;
            }
        }
        shares
    }
}

/// Returns the ranks that each receive [`SwitchOperation::share`].
pub fn receivers_of(operation: &SwitchOperation) -> &[Rank] {
    match operation.role {
        SwitchRole::Sum => std::slice::from_ref(&operation.root),
        SwitchRole::Multicast => &operation.leaves,
    }
}

impl SwitchKey {
    fn new(operation: &SwitchOperation) -> SwitchKey {
        SwitchKey {
            role: operation.role,
            root: operation.root,
            leaves: operation.leaves.iter().copied().sorted().collect(),
            share_bits: operation.share.to_bits(),
        }
    }
}

impl TransferKey {
    fn new(transfer: Transfer) -> TransferKey {
        TransferKey {
            to: transfer.to,
            from: transfer.from,
            share_bits: transfer.share.to_bits(),
        }
    }

    fn transfer(&self) -> Transfer {
        Transfer {
            from: self.from,
            to: self.to,
            share: f64::from_bits(self.share_bits),
        }
    }
}
