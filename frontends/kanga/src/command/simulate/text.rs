//! Prints a simulation so that it fits on one screen, however large the machine is.

use std::io::{self, Write};

use kanga_ir::{Band, Collective, Protocol, Topology, units::Bytes};
use kanga_support::{
    figures::{self, amount, counted, duration, grouped},
    text::word,
};
use kanga_tools::simulate::{LinkUse, RankTimes, Simulation, Transfer};

/// A longer table keeps only its two ends.
const MAX_ROWS: usize = 9;
/// A list of ranks with more ranges than this is cut short.
const MAX_RANK_RANGES: usize = 4;
/// Links whose busy times differ by a smaller part than this differ only by rounding.
const ROUNDING_ERROR: f64 = 1e-9;

type Row = Vec<String>;

pub struct Report<'a> {
    pub topology: &'a Topology,
    pub collective: &'a Collective,
    pub band: &'a Band,
    pub size: Bytes,
    /// This is the time that `kanga explain` would predict.
    pub step_model_seconds: f64,
    pub simulation: &'a Simulation,
}

impl Report<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_summary(out)?;
        self.write_finish_times(out)?;
        if !self.simulation.links.is_empty() {
            let links = LinkTable {
                topology: self.topology,
                links: &self.simulation.links,
                seconds: self.simulation.seconds,
            };
            links.write(out)?;
            self.write_critical_path(out)?;
        }
        Ok(())
    }

    fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let name = word(&self.collective.name);
        let size = self.size;
        let machine = word(self.topology.name());
        let transfers = counted(self.simulation.transfers.len() as u64, "transfer");
        let step_model = duration(self.step_model_seconds);
        let mut assumptions = String::from("a barrier after each step");
        if self.has_late_rank() {
            assumptions += " and no rank late";
        }
        writeln!(out, "{name}: {}", self.collective.headline())?;
        writeln!(out, "  schedule    {}", self.band.summary())?;
        if self.topology.offers(Protocol::Ll) || self.topology.offers(Protocol::Ll128) {
            writeln!(out, "  protocol    {}", self.band.protocol)?;
        }
        writeln!(out, "  call        {size} on {machine}, in {transfers}")?;
        writeln!(out, "  simulated   {}", duration(self.simulation.seconds))?;
        writeln!(out, "  step model  {step_model}, with {assumptions}")
    }

    fn has_late_rank(&self) -> bool {
        let members = &self.simulation.members;
        members.iter().any(|member| member.start > 0.0)
    }

    /// Ranks share a row if they start together and their finish times print the same.
    fn write_finish_times(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut members = self.simulation.members.clone();
        members.sort_by(|a, b| a.finish.total_cmp(&b.finish));
        let mut rows = vec![];
        for same_finish in members.chunk_by_mut(|a, b| duration(a.finish) == duration(b.finish)) {
            same_finish.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.rank.cmp(&b.rank)));
            for same_times in same_finish.chunk_by(|a, b| a.start == b.start) {
                rows.push(finish_row(same_times));
            }
        }
        let late_title = if self.has_late_rank() { "late by" } else { "" };
        writeln!(out, "\nfinish times")?;
        write_table(out, &["ranks", "finish", late_title], shortened(rows))
    }

    fn write_critical_path(&self, out: &mut dyn Write) -> io::Result<()> {
        let path = &self.simulation.critical_path;
        let transfers = counted(path.len() as u64, "transfer");
        writeln!(out, "\ncritical path: {transfers}")?;
        if self.simulation.seconds > 0.0 {
            writeln!(out, "  {}", self.critical_path_as_sum())?;
        }
        let rows = path.iter().map(transfer_row).collect();
        let titles = ["step", "transfer", "bytes", "start", "end"];
        write_table(out, &titles, shortened(rows))
    }

    /// Says where the time goes, as in `3 us latency + 60 us moving bytes`.
    fn critical_path_as_sum(&self) -> String {
        let time = self.simulation.parts;
        let waiting = format!("waiting for {}", self.simulation.critical_start.rank);
        let parts = [
            (time.late, waiting.as_str()),
            (time.startup, "start-up"),
            (time.messages, "messages"),
            (time.latency, "latency"),
            (time.moving, "moving bytes"),
            (time.sharing, "sharing links"),
            (time.ramp, "ramp"),
            (time.launch, "waiting for the launch"),
        ];
        let mut terms = vec![];
        for (seconds, cause) in parts {
            if seconds > 0.0 {
                terms.push(format!("{} {cause}", duration(seconds)));
            }
        }
        terms.join(" + ")
    }
}

/// Says how busy the links of each axis are, in a simulation that takes so many seconds.
pub struct LinkTable<'a> {
    pub topology: &'a Topology,
    pub links: &'a [LinkUse],
    pub seconds: f64,
}

impl LinkTable<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let axis_of = |used: &LinkUse| self.topology.axis_of(used.link);
        let mut rows = vec![];
        for links_of_axis in self.links.chunk_by(|a, b| axis_of(a) == axis_of(b)) {
            rows.push(self.axis_row(links_of_axis));
        }
        writeln!(out, "\nlink use")?;
        write_table(out, &["axis", "in use", "mean", "busiest"], rows)
    }

    /// `links` are those of one axis that carry any traffic.
    fn axis_row(&self, links: &[LinkUse]) -> Row {
        let layer = &self.topology.layers()[self.topology.axis_of(links[0].link)];
        let used_count = grouped(links.len() as u64);
        let total_count = grouped(layer.link_count().round() as u64);
        let total_busy: f64 = links.iter().map(|link| link.busy).sum();
        let busiest = first_busiest(links);
        let busiest_use = self.percent_of_call(busiest.busy);
        let busiest_name = busiest.name(self.topology);
        vec![
            word(&layer.axis.name).into_owned(),
            format!("{used_count} of {total_count}"),
            self.percent_of_call(total_busy / links.len() as f64),
            format!("{busiest_use}, {}: {busiest_name}", amount(busiest.bytes)),
        ]
    }

    fn percent_of_call(&self, seconds: f64) -> String {
        // The whole call may take no time either.
        if seconds == 0.0 {
            return "0%".into();
        }
        format!("{:.0}%", 100.0 * seconds / self.seconds)
    }
}

/// `members` have the same times, and are in rising order of their ranks.
fn finish_row(members: &[RankTimes]) -> Row {
    let RankTimes { start, finish, .. } = members[0];
    let late_by = if start > 0.0 {
        duration(start)
    } else {
        String::new()
    };
    vec![list_ranks(members), duration(finish), late_by]
}

/// Writes a list such as `r0..r3, r8`, or `r0, r2, r4 and 5 more`.
fn list_ranks(members: &[RankTimes]) -> String {
    let are_adjacent = |a: &RankTimes, b: &RankTimes| a.rank.0 + 1 == b.rank.0;
    let mut ranges: Vec<&[RankTimes]> = members.chunk_by(are_adjacent).collect();
    if ranges.len() > MAX_RANK_RANGES {
        // The count of the others takes the place of one range.
        ranges.truncate(MAX_RANK_RANGES - 1);
    }

    let mut names = vec![];
    let mut unnamed = members.len();
    for range in ranges {
        unnamed -= range.len();
        names.push(match range {
            [first, .., last] => format!("{}..{}", first.rank, last.rank),
            _ => range[0].rank.to_string(),
        });
    }
    let mut list = names.join(", ");
    if unnamed > 0 {
        list += &format!(" and {} more", grouped(unnamed as u64));
    }
    list
}

/// Returns the busiest link. Of several that are equal but for rounding, it takes the first.
fn first_busiest(links: &[LinkUse]) -> &LinkUse {
    let mut busiest = &links[0];
    for link in links {
        if link.busy > busiest.busy * (1.0 + ROUNDING_ERROR) {
            busiest = link;
        }
    }
    busiest
}

fn transfer_row(transfer: &Transfer) -> Row {
    vec![
        transfer.step.to_string(),
        transfer.ends().join(" → "),
        amount(transfer.bytes),
        duration(transfer.start),
        duration(transfer.end),
    ]
}

/// Replaces the middle of a long table by one row that says `...`.
fn shortened(mut rows: Vec<Row>) -> Vec<Row> {
    if rows.len() > MAX_ROWS {
        let mut gap = vec![String::new(); rows[0].len()];
        gap[0] = "...".into();
        let kept_at_each_end = MAX_ROWS / 2;
        rows.splice(kept_at_each_end..rows.len() - kept_at_each_end, [gap]);
    }
    rows
}

/// A table without rows gets no titles either.
fn write_table(out: &mut dyn Write, titles: &[&str], mut rows: Vec<Row>) -> io::Result<()> {
    const INDENT: usize = 2;
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, titles.iter().map(ToString::to_string).collect());
    for line in figures::table(INDENT, &rows, &[]) {
        writeln!(out, "{line}")?;
    }
    Ok(())
}
