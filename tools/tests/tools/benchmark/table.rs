//! Tests tables of times in CSV.

use super::*;

#[test]
fn the_table_counts_elements_and_milliseconds() {
    let sweep = only_sweep(TABLE);
    assert_eq!(sweep.setup.kind, Kind::AllToAll);
    assert_eq!(sweep.setup.maker, Maker::Nccl { gpu: None });
    assert_eq!(samples(&sweep), [(1024, 12.0)]);
}

#[test]
fn the_table_may_have_been_through_a_spreadsheet() {
    let decimal_commas = TABLE.replace(',', ";").replace('.', ",");
    let tabs = TABLE
        .replace(',', "\t")
        .replace("op_name", "OP_NAME")
        .replace("512", "512.0");
    let pasted = format!("```\n{},,,,,\n```", TABLE.replace('X', "\"a, b\""));
    for table in [decimal_commas, tabs, pasted] {
        assert_eq!(only_sweep(&table), only_sweep(TABLE), "{table}");
    }
}

#[test]
fn a_table_may_lack_a_time_but_not_a_column() {
    for row in [
        "X,alltoall,half,4,1024,",
        "X,alltoall,half,4,1024,NaN",
        "X,alltoall,half,4,1024",
    ] {
        let log = read(&format!("{TABLE}{row}\n"));
        assert_eq!(log.sweeps, [only_sweep(TABLE)]);
        assert!(log.warnings[0].starts_with("left out 1 row"), "{log:?}");
        assert!(log.warnings[0].ends_with("line 3"), "{log:?}");
    }
    let error = try_read(TABLE.replace("num_gpus", "gpus").as_bytes()).unwrap_err();
    assert!(error.contains("no column `num_gpus`"), "{error}");
}
