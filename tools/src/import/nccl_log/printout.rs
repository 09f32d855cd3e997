//! Picks the lines of one printout of the topology from a job's log.
//!
//! Every rank prints the topology for every communicator, and their lines are mixed. But each line
//! names its thread, as in `host:7:9 [0] NCCL INFO`, and one thread prints one topology at a time.

use rustc_hash::FxHashMap;

const START: &str = "=== System :";
const END: &str = "======";
const LEVEL: &str = "NCCL INFO ";

pub fn is_present(text: &str) -> bool {
    text.contains(START)
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    /// This is what follows the prefix, with its indentation.
    pub message: &'a str,
}

#[derive(Default)]
struct Printout<'a> {
    lines: Vec<Line<'a>>,
    has_end: bool,
}

/// Returns the first printout with the most GPUs, since a communicator shows only its own.
pub fn find_largest<'a>(text: &'a str, warnings: &mut Vec<String>) -> Vec<Line<'a>> {
    let mut printouts: Vec<Printout> = vec![];
    let mut unfinished: FxHashMap<&str, usize> = FxHashMap::default();
    for (line, number) in text.lines().zip(1..) {
        let (thread, message) = split_prefix(line);
        let content = message.trim_start();
        if content.contains(START) {
            unfinished.insert(thread, printouts.len());
            printouts.push(Printout::default());
        } else if let Some(&index) = unfinished.get(thread) {
            if content.starts_with(END) {
                printouts[index].has_end = true;
                unfinished.remove(thread);
            } else if !content.is_empty() && !content.starts_with("```") {
                printouts[index].lines.push(Line { number, message });
            }
        }
    }

    // Of several that are equal, `max_by_key` gives the last.
    let printouts = printouts.into_iter().rev();
    let largest = printouts.max_by_key(|printout| (printout.gpu_count(), printout.has_end));
    let largest = largest.unwrap_or_default();
    if !largest.has_end {
        warnings.push(
            "the log lacks the line of `=` that ends its topology: \
             if it was cut short, devices may be missing"
                .into(),
        );
    }
    largest.lines
}

impl Printout<'_> {
    fn gpu_count(&self) -> usize {
        let is_gpu = |line: &&Line| {
            let message = line.message;
            message.contains("PCI[") && (message.contains("GPU/") || message.contains("DEV/"))
        };
        self.lines.iter().filter(is_gpu).count()
    }
}

/// Returns the name of the thread, and its message. The name is the last word with a colon in the
/// prefix, which leaves out what a launcher or a timestamp has put before it.
fn split_prefix(line: &str) -> (&str, &str) {
    let Some((prefix, message)) = line.split_once(LEVEL) else {
        return ("", line);
    };
    let thread = prefix.rsplit(' ').find(|word| word.contains(':'));
    (thread.unwrap_or(LEVEL), message)
}
