//! Tests of `--emit digest`, and of the summary that a digest and a listing share.

use super::{FOUR, assert_contains, folder, kanga, read_file, succeed, write_file};

fn summary_of(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with('#')).collect()
}

#[test]
fn a_digest_has_the_summary_of_the_listing_and_stands_for_it() {
    let folder = folder();
    let listing = succeed(&folder, "compile four.kanga", "");
    write_file(&folder, "a.txt", &listing);
    for _ in ["written", "replaced"] {
        succeed(&folder, "compile four.kanga -o a.digest", "");
    }
    let digest = read_file(&folder, "a.digest");
    assert_eq!(digest, succeed(&folder, "compile a.txt --emit digest", ""));
    assert_eq!(summary_of(&digest), summary_of(&listing));
    assert!(!digest.contains(".out"), "{digest}");

    let edited = digest.replace('\n', " # note\r\n# at last, a remark\r\n");
    succeed(&folder, "compile four.kanga --check -", &edited);
    for files in [
        "a.digest a.txt",
        "four.kanga a.digest",
        "- a.digest --collective gather",
    ] {
        let printed = succeed(&folder, &format!("diff {files}"), &edited);
        assert_contains(&printed, "mean the same");
    }
    for command in ["check", "run", "explain", "compile"] {
        kanga(&folder, &format!("{command} a.digest"), "").assert_refused("this is a digest");
    }
}

#[test]
fn many_groups_and_pairs_take_few_lines() {
    let pairs: Vec<_> = (0..512).map(|rank| [rank, (rank + 1) % 512]).collect();
    let source = format!(
        "topology t {{ use dgx_h100(nodes = 64) }}
        collective a = all_reduce(over = gpu, size = 1 KiB)
        collective b = permute(pairs = {pairs:?}, size = 1 KiB)"
    );
    let folder = folder();
    succeed(&folder, "compile - -o a.digest", &source);
    let digest = read_file(&folder, "a.digest");
    assert!(digest.len() < 2000, "{digest}");
    succeed(&folder, "compile - --check a.digest", &source);

    write_file(&folder, "b.digest", digest.replace("count=63", "count=62"));
    kanga(&folder, "diff a.digest b.digest", "").assert_refused("the summary is false");
    write_file(
        &folder,
        "b.digest",
        digest.replace("count=63", "count=4000000000"),
    );
    kanga(&folder, "diff a.digest b.digest", "").assert_refused("more ranks than");
}

#[test]
fn a_stale_digest_shows_the_bands_that_changed() {
    let folder = folder();
    succeed(
        &folder,
        "compile four.kanga --emit digest -o golden.txt",
        "",
    );
    let changed = FOUR.replace("1 GiB", "1 GiB, algorithm = mesh");
    let checked = kanga(&folder, "compile - --check golden.txt", &changed);
    assert_eq!(checked.status, 1);
    assert_contains(&checked.out, "- ring, 1 chunk, 3 steps");
    assert_contains(&checked.out, "+ mesh");
    assert!(!checked.out.contains("collective sum"), "{}", checked.out);
    assert_contains(&checked.err, "gives a different schedule");
    assert_contains(&checked.err, "`--emit digest -o golden.txt`");
}

/// Changes each digit of the summary in turn, and leaves out and repeats each of its lines.
#[test]
fn no_false_summary_passes() {
    let folder = folder();
    let source = "four.kanga --collective gather";
    for format in ["text", "digest"] {
        let golden = succeed(&folder, &format!("compile {source} --emit {format}"), "");
        let check = |text: &str| kanga(&folder, &format!("compile {source} --check -"), text);
        assert_eq!(check(&golden).status, 0);
        for line in summary_of(&golden) {
            let mut lies = vec![String::new(), format!("{line}\n{line}")];
            for (index, digit) in line.match_indices(char::is_numeric) {
                let other = if digit == "7" { "8" } else { "7" };
                lies.push(format!("{}{other}{}", &line[..index], &line[index + 1..]));
            }
            for lie in lies {
                let checked = check(&golden.replace(line, &lie));
                assert_eq!(checked.status, 1, "{format}: {lie}");
                if format == "text" {
                    assert_contains(&checked.err, "the summary is false");
                } else if checked.out.contains("no instruction differs") {
                    assert_contains(&checked.err, "the saved summary is false");
                }
            }
        }
    }
}

#[test]
fn a_listing_needs_no_summary() {
    let folder = folder();
    let listing = succeed(&folder, "compile four.kanga", "");
    let lines: Vec<_> = listing.lines().filter(|it| !it.starts_with('#')).collect();
    succeed(&folder, "compile four.kanga --check -", &lines.join("\n"));
}

#[test]
fn another_figure_of_the_topology_leaves_the_steps_the_same() {
    let folder = folder();
    let slower = FOUR.replace("50 GB/s", "40 GB/s");
    for golden in ["a.txt", "a.json", "a.digest"] {
        succeed(
            &folder,
            &format!("compile four.kanga --algorithm ring -o {golden}"),
            "",
        );
        let check = |algorithm| {
            let arguments = format!("compile - --algorithm {algorithm} --check {golden}");
            let checked = kanga(&folder, &arguments, &slower);
            assert_eq!(checked.status, 1);
            assert_contains(&checked.out, "gpu bandwidth: 50 GB/s → 40 GB/s");
            checked.out + &checked.err
        };
        assert_contains(&check("ring"), "the steps are the same");
        assert_contains(&check("ring"), "gives the same steps");
        assert!(!check("mesh").contains("steps are the same"));
    }
}
