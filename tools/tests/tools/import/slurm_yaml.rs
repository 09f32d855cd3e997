//! Tests Slurm's topology.yaml, which must give what the same topology.conf gives.

use super::machine::{assert_refused, import};

pub const SAMPLE: &str = "\
---
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - block: b1
        nodes: &first n[1-2]
      - {block: b2, nodes: 'n[3-4],n7'}
- topology: hall
  cluster_default: true  # All partitions use this one.
  tree:
    switches:
      - switch: top
        children: s[1-2]
      - switch: s1
        nodes: *first
      - switch: s2
        nodes:
          - n[3-4]
          - n7
- topology: any
  flat: true
";
const FLAGS: &str = "--node dgx_h100";

#[test]
fn the_default_topology_or_else_the_first_is_imported() {
    let tree = "SwitchName=top Switches=s[1-2]
                SwitchName=s1 Nodes=n[1-2]
                SwitchName=s2 Nodes=n[3-4],n7";
    let pasted = format!("$ cat topology.yaml\n```yaml\n{SAMPLE}```\nThanks!");
    for file in [SAMPLE, &pasted] {
        let machine = import(file, FLAGS);
        assert_eq!(machine.source, import(tree, FLAGS).source);
        machine.assert_says("3 topologies, and only `hall` is imported");
    }
    let blocks = "BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4],n7";
    let no_default = SAMPLE.replace("default: true", "default: false");
    assert_eq!(
        import(&no_default, FLAGS).source,
        import(blocks, FLAGS).source
    );

    let json = r#"[{"topology": "t", "tree": {"switches": [{"switch": "s", "nodes": "n[1-3]"}]}}]"#;
    assert_eq!(import(json, FLAGS).topology.ranks(), 24);
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (old, new, cause) in [
        (
            "children:",
            "childs:",
            "line 14: `childs` is not a key of a switch",
        ),
        (
            "switch: s2",
            "switch: s1",
            "line 17: the name `s1` is defined twice",
        ),
        ("switch: s2", "switch:", "line 17: this item needs a name"),
        ("s[1-2]", "s[1-3]", "s3"),
        ("s[1-2]", "s[1-2]\n        nodes: n9", "not both"),
        (
            "      - switch: s1",
            "     - switch: s1",
            "line 15: the YAML is not well formed",
        ),
        (
            "n7\n- top",
            &format!("{}\n- top", "[".repeat(40) + &"]".repeat(40)),
            "nested over 32",
        ),
    ] {
        assert_refused(&SAMPLE.replace(old, new), FLAGS, cause);
    }
    assert_refused(
        "- topology: a\n  flat: true",
        FLAGS,
        "no `tree` and no `block`",
    );
    assert_refused(SAMPLE, "", "give --node PRESET");
}
