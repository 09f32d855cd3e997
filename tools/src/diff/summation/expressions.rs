//! Finds the expression that each output chunk holds, in a form in which equal means the same bits.
//!
//! This is value numbering by hash-consing. An instruction's fold is a chain of operations on two
//! values each. Each of those is commutative, since a NaN always comes out canonical, so its
//! operands are sorted. Thus `a + b + c` in one instruction equals `c + (b + a)` in two. That is not
//! so in f16 and bf16, where an instruction sums in f32 and ends by rounding. Where their
//! partial sums stay in f32, only the last instruction rounds.

use kanga_ir::{Band, Collective, DType, Kind, Rank, prove::Folds};
use rustc_hash::FxHashMap;

/// Equal expressions have equal numbers, in all bands of both sides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expression(u32);

#[derive(PartialEq, Eq, Hash)]
enum Node {
    /// The input of the member with this group rank.
    Input(u32),
    /// The operand with the lower number comes first.
    Combine(Expression, Expression),
    Round(Expression),
}

#[derive(Default)]
pub struct ExpressionTable(FxHashMap<Node, Expression>);

/// One block of one rank's output.
pub struct OutputBlock {
    pub rank: Rank,
    pub chunk_count: u64,
    /// The size of a call is this many blocks.
    pub blocks_per_size: u64,
    /// They cover the block from its start, and neighbours have different expressions.
    pub segments: Vec<Segment>,
}

/// Consecutive chunks that hold the same expression.
pub struct Segment {
    /// The first chunk after the segment, counted from the start of the block.
    pub end: u64,
    pub expression: Expression,
}

impl ExpressionTable {
    pub fn output_blocks(
        &mut self,
        collective: &Collective,
        band: &Band,
        ranks_may_disagree: bool,
    ) -> Vec<OutputBlock> {
        let folds = Folds::new(collective, band);
        let expressions = self.number_trees(&folds, collective);
        let is_wide = collective.wide_type().is_some();
        // The prover has shown that the members of an all-reduce agree, so one can stand for all.
        let members_agree = collective.kind == Kind::AllReduce && !ranks_may_disagree;

        let mut blocks = vec![];
        for (group_index, group) in collective.groups.iter().enumerate() {
            let distinct_members = if members_agree { &group[..1] } else { group };
            for (group_rank, &rank) in distinct_members.iter().enumerate() {
                for block in collective.output_blocks(group.len(), group_rank).iter() {
                    let start = block * band.chunks;
                    let mut output = OutputBlock {
                        rank,
                        chunk_count: band.chunks,
                        blocks_per_size: collective.kind.blocks_per_size(group.len()),
                        segments: vec![],
                    };
                    for (chunks, tree) in
                        folds.output(group_index, rank, start..start + band.chunks)
                    {
                        let mut expression = expressions[tree];
                        if is_wide && group.len() > 1 {
                            expression = self.intern(Node::Round(expression));
                        }
                        output.extend_to(chunks.end - start, expression);
                    }
                    blocks.push(output);
                }
            }
        }
        blocks
    }

    /// Returns the expression of each of the prover's trees. A tree's operands come before it.
    fn number_trees(&mut self, folds: &Folds, collective: &Collective) -> Vec<Expression> {
        let is_half_float = matches!(collective.dtype, DType::F16 | DType::Bf16);
        let rounds_each_instruction = is_half_float && collective.wide_type().is_none();
        let mut expressions: Vec<Expression> = vec![];
        for (tree, mut operands) in (0..).zip(folds.trees()) {
            let Some(first) = operands.next() else {
                expressions.push(self.intern(Node::Input(tree)));
                continue;
            };
            let mut sum = expressions[first];
            for operand in operands {
                let next = expressions[operand];
                sum = self.intern(Node::Combine(sum.min(next), sum.max(next)));
            }
            if rounds_each_instruction {
                sum = self.intern(Node::Round(sum));
            }
            expressions.push(sum);
        }
        expressions
    }

    fn intern(&mut self, node: Node) -> Expression {
        let next_number = u32::try_from(self.0.len()).expect("the table is smaller than 64 GiB");
        *self.0.entry(node).or_insert(Expression(next_number))
    }
}

impl OutputBlock {
    fn extend_to(&mut self, end: u64, expression: Expression) {
        match self.segments.last_mut() {
            Some(last) if last.expression == expression => last.end = end,
            _ => self.segments.push(Segment { end, expression }),
        }
    }
}
