//! Turns the written collectives into requests to the compiler.
//!
//! Settings come in three layers, and each beats the one before: the file's `policy`, the
//! collective's own arguments, and the command line.

use itertools::Itertools;
use kanga_grammar::Word;
use kanga_ir::{Accumulate, Collective, Counts, DType, Kind, Rank};
use kanga_support::figures::{counted, grouped};
use rustc_hash::FxHashMap;

use super::{
    collectives::WrittenCollective,
    groups::Grouper,
    names::repeated,
    report::{Checked, Report},
    settings::{Position, Settings},
};
use crate::{Diagnostic, Policy, Request, Span};

/// This limits the members of all collectives together. Each member costs memory from here on,
/// however short the source that asks for it.
const MAX_MEMBERS: u64 = 1 << 25;

pub(super) fn build(
    report: &mut Report,
    collectives: &[WrittenCollective],
    policy: &Settings,
    flags: &Settings,
    mut grouper: Grouper,
) -> Vec<Request> {
    if let Err(error) = check_member_total(collectives, flags, &grouper) {
        report.add(error);
        return vec![];
    }
    let file_policy = policy.apply_to(Policy::default());
    let mut requests = vec![];
    report.read_each(collectives, |report, written| {
        let flags = written.flags.as_ref().unwrap_or(flags);
        if let Some(collective) = build_collective(report, written, flags, &mut grouper) {
            let own = &written.settings;
            requests.push(Request {
                collective,
                policy: flags.apply_to(own.apply_to(file_policy.clone())),
                calls: flags.calls.or(own.calls),
                span: written.name.span,
                algorithm_span: flags.algorithm.or(own.algorithm).map(|(_, span)| span),
            });
        }
        Ok(())
    });
    requests
}

fn check_member_total(
    collectives: &[WrittenCollective],
    flags: &Settings,
    grouper: &Grouper,
) -> Checked<()> {
    let mut total = 0;
    for written in collectives {
        let flags = written.flags.as_ref().unwrap_or(flags);
        let members = flags.members.as_ref().or(written.settings.members.as_ref());
        total += grouper.max_member_count(members);
        if total > MAX_MEMBERS {
            let limit = grouped(MAX_MEMBERS);
            let message =
                format!("with this one, the collectives have over {limit} members in all");
            let help = "take one at a time, with `--collective NAME`";
            return Err(Diagnostic::error(written.name.span, message).help(help));
        }
    }
    Ok(())
}

/// A flag applies only to the kinds of collective that take it.
fn build_collective(
    report: &mut Report,
    written: &WrittenCollective,
    flags: &Settings,
    grouper: &mut Grouper,
) -> Option<Collective> {
    let name = written.name;
    let kind = written.kind;
    let own = &written.settings;
    let pairs = flags.pairs.as_ref().or(own.pairs.as_ref());
    if kind == Kind::Permute && pairs.is_none() && written.is_complete {
        let help = "list each sender and its receiver: `permute(pairs = [[0, 1], [1, 0]])`";
        report.add(Diagnostic::error(name.span, "a permute needs `pairs`").help(help));
    }
    let members = flags.members.as_ref().or(own.members.as_ref());
    let groups = grouper.groups(report, members, name, written.is_complete)?;
    let min_group_size = groups.iter().map(Vec::len).min()?;

    let mut collective = Collective::new(&name.text, kind, groups);
    collective.dtype = flags.dtype.or(own.dtype).unwrap_or(collective.dtype);
    collective.order = flags.order.or(own.order).unwrap_or(collective.order);
    collective.sizes = flags.sizes.or(own.sizes);
    if kind.reduces() {
        collective.op = flags.op.or(own.op).unwrap_or(collective.op);
        collective.accumulate = flags.accumulate.or(own.accumulate).unwrap_or_default();
        report.ok_or_add(check_reduced_type(&collective, own, flags));
    }
    if kind.has_root()
        && let Some(root) = flags.root.or(own.root)
    {
        collective.root = report
            .ok_or_add(group_rank(root, name, min_group_size))
            .unwrap_or(0);
    }
    if kind == Kind::Permute
        && let Some(pairs) = pairs
    {
        collective.pairs = sorted_pairs(report, pairs, name, min_group_size);
    }
    if kind == Kind::AllToAllV
        && let Some((counts, span)) = flags.counts.as_ref().or(own.counts.as_ref())
    {
        report.ok_or_add(check_counts(counts, *span, &collective.groups));
        collective.counts = Some(counts.clone());
    }
    Some(collective)
}

fn check_counts(counts: &Counts, span: Span, groups: &[Vec<Rank>]) -> Checked<()> {
    let help = "give a row for each sender of a group, with an amount for each receiver";
    for members in groups.iter().map(Vec::len).unique() {
        let checked = counts.check(members);
        checked.map_err(|message| Diagnostic::error(span, message).help(help))?;
    }
    Ok(())
}

fn check_reduced_type(collective: &Collective, own: &Settings, flags: &Settings) -> Checked<()> {
    let Collective { kind, dtype, .. } = *collective;
    if dtype.is_float8()
        && let Some(span) = flags.span_of("dtype").or(own.span_of("dtype"))
    {
        let message = format!("`{kind}` reduces, but {dtype} can only be moved");
        let help = "reduce in `bf16` or `f16`, with `accumulate = f32` for more precision";
        return Err(Diagnostic::error(span, message).help(help));
    }
    // A flag may meet collectives of any type, so only a contradiction in the source is an error.
    let fits_f32 = matches!(dtype, DType::F16 | DType::Bf16 | DType::F32);
    if own.accumulate == Some(Accumulate::F32)
        && flags.dtype.is_none()
        && !fits_f32
        && let Some(span) = own.span_of("accumulate")
    {
        let message = format!("`accumulate = f32` is for f16 and bf16, but the dtype is {dtype}");
        return Err(Diagnostic::error(span, message).help("remove it, or change the dtype"));
    }
    Ok(())
}

/// Returns the position as an index, if every group of the collective has it.
fn group_rank(position: Position, collective: &Word, min_group_size: usize) -> Checked<usize> {
    if position.number < min_group_size as u64 {
        return Ok(position.number as usize);
    }
    let message = format!(
        "there is no position {}: a group of `{}` has {}",
        position.number,
        collective.text,
        counted(min_group_size as u64, "member")
    );
    let help = format!(
        "roots and pairs are positions in a group, here 0 to {}, and not ranks",
        min_group_size - 1
    );
    Err(Diagnostic::error(position.span, message).help(help))
}

/// Returns the pairs of a sender and a receiver, sorted by receiver.
fn sorted_pairs(
    report: &mut Report,
    pairs: &[[Position; 2]],
    collective: &Word,
    min_group_size: usize,
) -> Vec<(usize, usize)> {
    let mut receiver_spans = FxHashMap::default();
    let mut pairs = report.read_each(pairs, |_, &[sender, receiver]| {
        let from = group_rank(sender, collective, min_group_size)?;
        let to = group_rank(receiver, collective, min_group_size)?;
        if let Some(first) = receiver_spans.insert(to, receiver.span) {
            let error = repeated(
                format!("position {to} receives twice"),
                receiver.span,
                first,
            );
            return Err(error.help("a pair is `[SENDER, RECEIVER]`, and a receiver has one sender"));
        }
        Ok((from, to))
    });
    pairs.sort_unstable_by_key(|&(_, receiver)| receiver);
    pairs
}
