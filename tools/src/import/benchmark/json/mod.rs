//! Finds the JSON in a file, and hands it to the reader for the benchmark that wrote it.

mod fields;
mod nccl;
mod rccl;

use itertools::Itertools;
use serde_json::{Deserializer, Value};

use super::{
    nccom::{self, Command, Table},
    run::{Ending, Run, Transcript},
};
use crate::import::error::{Error, line_at};

/// The report of each benchmark has one of these keys, even if it was cut short.
const TELLING_KEYS: [&str; 3] = ["\"results\"", "\"busBw\"", "\"args\""];
/// This is more than a report of nccom-test has with a time for every percentile.
const MAX_TITLES: usize = 128;

/// Returns `None` if the text is no report of a benchmark.
pub fn read(text: &str) -> Result<Option<Transcript>, Error> {
    if !TELLING_KEYS.iter().any(|key| text.contains(key)) {
        return Ok(None);
    }
    // A line end after a string that was cut short would read as a mistake inside it.
    let text = text.trim_end();
    let Some(start) = find_start(text) else {
        return Ok(None);
    };
    let mut transcript = Transcript::default();
    let mut rccl_records = vec![];
    for value in parse_values(text, start, &mut transcript)? {
        let results = fields::list(&value["results"]);
        if value.get("busBw").is_some() {
            rccl_records.push(value);
        } else if results.iter().any(|it| it.get(nccom::SIZE).is_some()) {
            read_nccom(results, &mut transcript);
        } else if value["args"].is_array() || value["config"].get("ngpus").is_some() {
            nccl::read(&value, &mut transcript);
        }
    }
    rccl::read(&rccl_records, &mut transcript);
    Ok(Some(transcript))
}

/// Returns the offset of the first line that opens an object or a list of objects.
fn find_start(text: &str) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() && opens_json(&text[offset..]) {
            return Some(offset);
        }
        offset += line.len();
    }
    None
}

fn opens_json(text: &str) -> bool {
    let text = text.trim_start();
    let inside_list = text.strip_prefix('[').unwrap_or(text);
    inside_list.trim_start().starts_with('{')
}

/// Files that were joined hold several values, and so do those of older versions of rccl-tests. A
/// list stands for its items.
fn parse_values(
    text: &str,
    start: usize,
    transcript: &mut Transcript,
) -> Result<Vec<Value>, Error> {
    let mut values = vec![];
    let mut stream = Deserializer::from_str(&text[start..]).into_iter();
    while opens_json(&text[start + stream.byte_offset()..]) {
        match stream.next() {
            Some(Ok(Value::Array(items))) => values.extend(items),
            Some(Ok(value)) => values.push(value),
            Some(Err(error)) if !error.is_eof() => {
                let line = line_at(text, start) + error.line().saturating_sub(1);
                let message = error.to_string();
                let cause = message.split(" at line").next().unwrap_or_default();
                return Err(Error::at(line, format!("this is not valid JSON: {cause}")));
            }
            _ => {
                transcript.warn("the JSON is cut short, as it is when a run is killed".into());
                transcript.runs.push(Run {
                    ending: Ending::CutShort,
                    ..Run::default()
                });
                break;
            }
        }
    }
    Ok(values)
}

/// The keys in a report of nccom-test are the titles of its table.
fn read_nccom(results: &[Value], transcript: &mut Transcript) {
    let keys = results.iter().filter_map(Value::as_object).flatten();
    let titles = keys.map(|(key, _)| key.as_str()).unique().take(MAX_TITLES);
    let titles = titles.collect_vec();
    let mut table = Table::new("its results".into(), titles.clone(), Command::default());
    for result in results {
        let cells = fields::cells(result, &titles);
        let size = fields::whole(&result[nccom::SIZE]).unwrap_or(0);
        table.add_row(size, &cells.iter().map(String::as_str).collect_vec());
    }
    table.add_to(transcript);
}
