//! Removes the prefixes that a launcher has put inside a row.
//!
//! A launcher labels each piece of output that it receives, and nccl-tests prints a row in three
//! pieces. So the label of the line can come again, joined to the end of a cell:
//!
//! ```text
//! [0]  1000  250  float  sum  -1[0]  20.00  0.05  0.08  0[0]  21.00  0.05  0.07  0
//! ```

/// `opening` has the words of the line up to its size, and `cells` those after its type.
pub fn remove_repeats<'a>(opening: &[&str], cells: &[&'a str]) -> Vec<&'a str> {
    let prefix = prefix_words(opening);
    let mut kept = vec![];
    let mut words = cells.iter();
    while let Some(&word) = words.next() {
        let mut cell = word;
        // The prefix may repeat from any of its words on, since two programs may each add a part.
        // Its later words may differ, as those of a time of day do.
        for (index, label) in prefix.iter().enumerate() {
            if label.parse::<f64>().is_err()
                && let Some(before_label) = word.strip_suffix(label)
            {
                cell = before_label;
                let later_words = prefix.len() - index - 1;
                words = words.as_slice().get(later_words..).unwrap_or(&[]).iter();
                break;
            }
        }
        // No cell has a bracket, so a tag such as `[1,0]<stdout>:` is known whatever it says.
        let cell = cell.split(['[', '<']).next().unwrap_or_default();
        if !cell.is_empty() {
            kept.push(cell);
        }
    }
    kept
}

/// The last word of the prefix may run into the size.
fn prefix_words<'a>(opening: &[&'a str]) -> Vec<&'a str> {
    let mut words = opening.to_vec();
    if let Some(size) = words.pop() {
        let label = size.trim_end_matches(|character: char| character.is_ascii_digit());
        if !label.is_empty() {
            words.push(label);
        }
    }
    words
}
