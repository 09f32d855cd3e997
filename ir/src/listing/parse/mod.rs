//! Reads a listing or a digest. Each line begins with a keyword, and adds to whatever the lines above it
//! opened.

mod instruction;
mod line;
mod topology;

use kanga_support::text::is_undecoded;
use line::{Line, LineError, check_decoded, parse_range, parse_value, without_comment};

use crate::{
    Band, Collective, Kind, Op, Order, Rank, ReadError, Schedule, Sizes, Step,
    file_format::{Form, build_topology, check_feature, check_version},
    limits,
    topology::TopologySpec,
};

pub fn parse(text: &str) -> Result<Schedule, ReadError> {
    let (schedule, _) = parse_as(Form::Listing, text)?;
    Ok(schedule)
}

/// Returns the schedule, and the features that its file requires.
pub(super) fn parse_as(form: Form, text: &str) -> Result<(Schedule, Vec<&'static str>), ReadError> {
    let mut lines = significant_lines(text).peekable();
    let (mut line_number, header) = lines.next().ok_or(ReadError::NotASchedule)?;
    let (ranks, requires) = parse_header(form, line_number, header)?;

    let mut parser = Parser {
        is_digest: form == Form::Digest,
        ..Parser::default()
    };
    while let Some((number, line)) = lines.next() {
        line_number = number;
        if without_comment(line) == "end" {
            if let Some((number, line)) = lines.next() {
                check_decoded(without_comment(line)).map_err(|error| error.at(number))?;
                return Err(LineError::from("nothing may follow `end`").at(number));
            }
            let schedule = Schedule {
                ranks,
                topology: build_topology(parser.topology)?,
                collectives: parser.collectives,
            };
            return Ok((schedule, requires));
        }
        match parser.parse_line(line) {
            Ok(()) => {}
            // A last line that makes no sense was most likely cut.
            Err(LineError::Malformed(_)) if lines.peek().is_none() => {}
            Err(error) => return Err(error.at(number)),
        }
    }
    Err(ReadError::Truncated { line: line_number })
}

/// Says which form `text` sets out to have, even if it was saved in the wrong encoding.
pub fn form_of(text: &str) -> Option<Form> {
    for line in text.lines() {
        let decoded = line.replace(is_undecoded, "");
        if is_significant(decoded.trim()) {
            return split_keyword(decoded.trim()).0.parse().ok();
        }
    }
    None
}

/// Lists the lines that are neither blank nor comments, trimmed and with their numbers.
fn significant_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = (1..).zip(text.lines().map(str::trim));
    numbered.filter(|(_, line)| is_significant(line))
}

fn is_significant(trimmed_line: &str) -> bool {
    !trimmed_line.is_empty() && !trimmed_line.starts_with('#')
}

/// Splits a line into its first word and the rest.
fn split_keyword(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).unwrap_or((line, ""))
}

/// Checks the first line, and returns the number of ranks and the required features.
fn parse_header(
    form: Form,
    line_number: usize,
    text: &str,
) -> Result<(u32, Vec<&'static str>), ReadError> {
    let locate = |error: LineError| error.at(line_number);
    let (keyword, rest) = split_keyword(text);
    check_decoded(keyword).map_err(locate)?;
    match keyword.parse::<Form>() {
        Ok(found) if found == form => {}
        Ok(Form::Digest) => return Err(ReadError::OnlyADigest),
        _ => return Err(ReadError::NotASchedule),
    }
    let mut line = Line::new(rest).map_err(locate)?;
    // A listing of a later version may differ in any way, so its version is judged first.
    check_version(line.optional_field("version").map_err(locate)?)?;
    let mut requires = vec![];
    while let Some(feature) = line.optional_field::<String>("requires").map_err(locate)? {
        requires.push(check_feature(&feature)?);
    }
    let ranks = line.field("ranks").map_err(locate)?;
    line.finish().map_err(locate)?;
    Ok((ranks, requires))
}

#[derive(Default)]
struct Parser {
    is_digest: bool,
    topology: Option<TopologySpec>,
    collectives: Vec<Collective>,
    /// How many ranks the groups of the last collective list.
    members_of_collective: u64,
    /// How many ranks the groups of all collectives list.
    members_of_file: u64,
}

impl Parser {
    fn parse_line(&mut self, text: &str) -> Result<(), LineError> {
        // An instruction begins with a rank such as `r2`, and no keyword begins with that letter.
        if text.starts_with('r') {
            let text = without_comment(text);
            // Stray bytes always make an instruction fail, so only then need they be looked for.
            return self.add_instruction(text).or_else(|error| {
                check_decoded(text)?;
                Err(error)
            });
        }
        let (keyword, rest) = split_keyword(text);
        check_decoded(keyword)?;
        if keyword == "group" {
            return self.add_group(without_comment(rest));
        }
        if keyword == "counts" {
            return self.add_row_of_counts(without_comment(rest));
        }
        let mut line = Line::new(rest)?;
        match keyword {
            "topology" => self.open_topology(&mut line)?,
            "axis" => topology::add_axis(self.topology()?, &mut line)?,
            "switch" => topology::add_switch(self.topology()?, &mut line)?,
            "link" => topology::add_link(self.topology()?, &mut line)?,
            "down" => topology::add_down(self.topology()?, &mut line)?,
            "port_down" => topology::add_port_down(self.topology()?, &mut line)?,
            "slow" => topology::add_slow(self.topology()?, &mut line)?,
            "absent" => topology::add_absent(self.topology()?, &mut line)?,
            "collective" => self.open_collective(&mut line)?,
            "pair" => self.add_pair(&mut line)?,
            "band" => self.open_band(&mut line)?,
            "shifted" if self.is_digest => self.add_shifted(&mut line)?,
            "step" if self.is_digest => return Err("a digest has no steps".into()),
            "step" => self.open_step(&mut line)?,
            _ => return Err(format!("{keyword:?} starts no line of a listing").into()),
        }
        line.finish()
    }

    fn open_topology(&mut self, line: &mut Line) -> Result<(), LineError> {
        if self.topology.is_some() {
            return Err("a listing has one topology".into());
        }
        self.topology = Some(TopologySpec {
            name: line.word("name")?,
            startup: line.optional_field("startup")?.unwrap_or_default(),
            launch: line.optional_field("launch")?.unwrap_or_default(),
            nccl: line.optional_field("nccl")?,
            ..TopologySpec::default()
        });
        Ok(())
    }

    fn open_collective(&mut self, line: &mut Line) -> Result<(), LineError> {
        let name: String = line.word("name")?;
        let kind = line.word("kind of collective")?;
        let mut collective = Collective::new(&name, kind, vec![]);
        collective.dtype = line.field("dtype")?;
        collective.op = line.optional_field("op")?.unwrap_or(Op::Sum);
        collective.order = line.optional_field("order")?.unwrap_or(Order::Any);
        collective.accumulate = line.optional_field("accumulate")?.unwrap_or_default();
        collective.ranks_may_differ = line.optional_field("ranks_may_differ")?.unwrap_or(false);
        if kind.has_root() {
            collective.root = line.field("root")?;
        }
        if let Some(sizes) = line.optional_field::<String>("size")? {
            let (min, max) = parse_range(&sizes, "size")?;
            collective.sizes = Some(Sizes { min, max });
        }
        self.collectives.push(collective);
        self.members_of_collective = 0;
        Ok(())
    }

    fn add_group(&mut self, text: &str) -> Result<(), LineError> {
        check_decoded(text)?;
        let mut group = vec![];
        for run in text.split(',') {
            let run = instruction::parse_run(run)?;
            self.count_members(run.length.saturating_mul(run.repeats), run.end())?;
            group.extend(run.chunks().map(|rank| Rank(rank as u32)));
        }
        self.collective()?.groups.push(group);
        Ok(())
    }

    /// A few characters can name billions of ranks, so they are counted before they are stored.
    /// `end` is one more than the highest of them, unless that overflows.
    fn count_members(&mut self, count: u64, end: Option<u64>) -> Result<(), LineError> {
        let max_ranks = u64::from(limits::RANKS);
        self.members_of_collective = self.members_of_collective.saturating_add(count);
        self.members_of_file = self.members_of_file.saturating_add(count);
        if end.is_none_or(|end| end > max_ranks)
            || self.members_of_collective > max_ranks
            || self.members_of_file > limits::SOURCES
        {
            return Err("the groups list more ranks than a schedule can have".into());
        }
        Ok(())
    }

    /// Repeats the last pair, or the last group if there is no pair yet.
    fn add_shifted(&mut self, line: &mut Line) -> Result<(), LineError> {
        let by: u32 = line.field("by")?;
        let count: u32 = line.field("count")?;
        let shifts = (1..=u64::from(count)).map(|repeat| repeat * u64::from(by));
        if let Some(&(sender, receiver)) = self.collective()?.pairs.last() {
            self.members_of_file = self.members_of_file.saturating_add(count.into());
            if count > limits::RANKS || self.members_of_file > limits::SOURCES {
                return Err("there are more pairs than a schedule can have".into());
            }
            let shifted = |position: usize, shift| position.saturating_add(shift as usize);
            let pairs = shifts.map(|shift| (shifted(sender, shift), shifted(receiver, shift)));
            self.collective()?.pairs.extend(pairs);
            return Ok(());
        }
        let group = self.collective()?.groups.last().cloned();
        let group = group.ok_or("this line needs a `group` or a `pair` before it")?;
        let highest = group.iter().max().map_or(0, |rank| u64::from(rank.0));
        for shift in shifts {
            self.count_members(group.len() as u64, Some(highest + shift + 1))?;
            let shifted = group.iter().map(|rank| Rank(rank.0 + shift as u32));
            self.collective()?.groups.push(shifted.collect());
        }
        Ok(())
    }

    fn add_row_of_counts(&mut self, text: &str) -> Result<(), LineError> {
        check_decoded(text)?;
        let mut row = vec![];
        for amount in text.split(',') {
            row.push(parse_value(amount.trim(), "count")?);
        }
        let collective = self.collective()?;
        if collective.kind != Kind::AllToAllV {
            return Err("only an all_to_all_v has counts".into());
        }
        collective.counts.get_or_insert_default().push_row(row);
        Ok(())
    }

    fn add_pair(&mut self, line: &mut Line) -> Result<(), LineError> {
        let sender = line.word("position")?;
        line.arrow()?;
        let receiver = line.word("position")?;
        let collective = self.collective()?;
        if collective.kind != Kind::Permute {
            return Err("only a permute has pairs".into());
        }
        collective.pairs.push((sender, receiver));
        Ok(())
    }

    fn open_band(&mut self, line: &mut Line) -> Result<(), LineError> {
        let band = Band {
            algorithm: line.word("algorithm")?,
            protocol: line.optional_field("protocol")?.unwrap_or_default(),
            chunks: line.field("chunks")?,
            max_bytes: line.optional_field("max")?,
            steps: vec![],
        };
        self.collective()?.bands.push(band);
        Ok(())
    }

    fn open_step(&mut self, line: &mut Line) -> Result<(), LineError> {
        let number: usize = line.word("step number")?;
        let steps = &mut self.band()?.steps;
        let expected = steps.len() + 1;
        if number != expected {
            return Err(format!("this is step {expected} of its band, not step {number}").into());
        }
        steps.push(Step::default());
        Ok(())
    }

    fn add_instruction(&mut self, text: &str) -> Result<(), LineError> {
        let parsed = instruction::parse(text)?;
        let step = self.band()?.steps.last_mut();
        let step = step.ok_or("an instruction needs a `step` before it")?;
        step.push(&parsed.chunks, parsed.to, parsed.from);
        if parsed.in_switch {
            step.mark_last_in_switch();
        }
        Ok(())
    }

    fn topology(&mut self) -> Result<&mut TopologySpec, &'static str> {
        let topology = self.topology.as_mut();
        topology.ok_or("this line needs a `topology` before it")
    }

    fn collective(&mut self) -> Result<&mut Collective, &'static str> {
        let collective = self.collectives.last_mut();
        collective.ok_or("this line needs a `collective` before it")
    }

    fn band(&mut self) -> Result<&mut Band, &'static str> {
        let band = self.collective()?.bands.last_mut();
        band.ok_or("this line needs a `band` before it")
    }
}
