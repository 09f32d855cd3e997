//! Writes counts, times, rates and tables for people.

/// Writes a time such as `137.4 ms`.
pub fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "us", "ms", "s"])
}

/// Writes a number of bytes such as `31.75 GB`.
pub fn amount(bytes: f64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// Writes a bandwidth such as `231.1 GB/s`.
pub fn rate(bytes_per_second: f64) -> String {
    amount(bytes_per_second) + "/s"
}

/// Writes a count with its noun, such as `1 step` or `2,048 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(count))
}

/// Writes a count such as `1,048,576`.
pub fn grouped(count: u64) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", grouped(count / 1000), count % 1000)
    }
}

/// Rounds a ratio to four significant digits, as in `0.6472`.
pub fn four_digits(ratio: f64) -> f64 {
    format!("{ratio:.3e}").parse().unwrap_or(ratio)
}

/// Writes every digit of `value`, as in `1.048576 M`, in the largest unit that it reaches.
///
/// Each unit is a name and a power of ten, and they must rise.
pub fn exact(value: u64, units: &[(&str, u64)]) -> String {
    let reached = units.iter().rfind(|&&(_, factor)| factor <= value);
    let (name, factor) = reached.unwrap_or(&units[0]);
    let decimals = factor.ilog10() as usize;
    let fraction = format!(".{:0decimals$}", value % factor);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{}{fraction} {name}", value / factor)
}

/// Returns the lines of a table. All rows must have the same number of cells.
pub fn table(indent: usize, rows: &[Vec<String>], right_aligned: &[usize]) -> Vec<String> {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let padded = |(column, cell): (usize, &String)| {
        let width = widths[column];
        if right_aligned.contains(&column) {
            format!("{cell:>width$}")
        } else {
            format!("{cell:width$}")
        }
    };
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().enumerate().map(padded).collect();
        " ".repeat(indent) + cells.join("  ").trim_end()
    };
    rows.iter().map(line).collect()
}

/// Writes four digits in the largest unit that `value` reaches. Each unit is 1,000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.95 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    // From each of these on, rounding gives one more digit before the point.
    let thresholds = [9.9995, 99.995, 999.95];
    let decimals = thresholds.iter().filter(|&&limit| value < limit).count();
    let rounded = format!("{value:.decimals$}");
    let digits = match decimals {
        0 => &rounded,
        _ => rounded.trim_end_matches('0').trim_end_matches('.'),
    };
    format!("{digits} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_four_digits() {
        let times = [0.0, 0.1373862, 0.00099999, 75e-3, 1.5e-6, 12345.6].map(duration);
        assert_eq!(
            times,
            ["0 ns", "137.4 ms", "1 ms", "75 ms", "1.5 us", "12346 s"]
        );
        assert_eq!(rate(100e9), "100 GB/s");
    }
}
