//! Tests of `kanga import`. The readers of the formats have their own tests in `tools`.

use super::{assert_contains, assert_starts_with, folder, kanga, printed_json, succeed};

/// This is what `nvidia-smi topo -m` prints for three GPUs.
const SMI_MATRIX: &str =
    "\tGPU0\tGPU1\tGPU2\nGPU0\tX\tNV18\tNV18\nGPU1\tNV18\tX\tNV18\nGPU2\tNV18\tNV18\tX\n";
/// This is Slurm's `topology.conf` for four nodes under two switches.
const SLURM_TREE: &str =
    "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b\n";

#[test]
fn the_block_goes_to_standard_output_and_warnings_do_not() {
    let outcome = kanga(
        &folder(),
        "import - --gpu H100-SXM5-80GB --nodes 2",
        SMI_MATRIX,
    );
    let expected = "\
# From `nvidia-smi topo -m`: 3 GPUs (h100, from --gpu).
topology server {
  startup = 4 us  # assumed
  launch = 4 us  # assumed
  nccl = hopper
  node {
    # Each GPU has 18 NVLinks of 20.6 GB/s to the NVSwitches.
    gpu = switch(3, bandwidth = 370.8 GB/s, latency = 3.4 us,  # assumed: link rate, latency, further terms
      message = 150 ns, ramp = 2.5 us, ll_latency = 600 ns, ll_efficiency = 0.42, ll128_latency = 1.15 us,
      ll128_efficiency = 0.92, reduces = true, reduce_efficiency = 0.86)
  }
  cluster {
    # 3 network ports of 400 Gb/s. If port k reaches only port k of the other hosts, add `rails = true`.
    host = switch(2, bandwidth = 400 Gb/s,  # assumed: bandwidth, latency, ports, further terms
      latency = 14 us, ports = 3, message = 1 us, ramp = 1.5 us, ll_latency = 5 us, ll_efficiency = 0.1,
      ll128_latency = 8.5 us, ll128_efficiency = 0.92)
  }
}
";
    assert_eq!(outcome.status, 0);
    assert_eq!(outcome.out, expected);
    let warning = "warning: <stdin>: the file gives no network speed";
    assert_starts_with(&outcome.err, warning);
}

#[test]
fn it_compiles_once_a_collective_is_added() {
    let folder = folder();
    let mut source = succeed(&folder, "import - --node DGX-H100", SLURM_TREE);
    assert_contains(&source, "use dgx_h100\n");
    source += "collective sum = all_reduce(size = 1 MiB)";
    let explanation = printed_json(&folder, "explain - --json", &source);
    assert_eq!(explanation["ranks"], 32);
}

#[test]
fn failures_have_a_status_and_a_cause() {
    let folder = folder();
    let schedule = succeed(&folder, "compile four.kanga --emit json", "");
    let import = |flags: &str, input: &str| kanga(&folder, &format!("import {flags}"), input);

    import("-", SMI_MATRIX).assert_refused("give --gpu MODEL, one of h100,");
    import("-", SLURM_TREE).assert_refused("give --node PRESET, one of dgx1_v100,");
    import("-", &schedule).assert_refused("this is a kanga schedule");
    import("four.kanga", "").assert_refused("four.kanga: this is kanga source already");
    import("missing.xml", "").assert_refused("cannot read missing.xml");
    import(".", "").assert_refused("cannot read .");

    import("- --gpu h1000", SMI_MATRIX).assert_wrong_usage("the same links: p100,");
    import("- --node dgx", SLURM_TREE).assert_wrong_usage("the presets are dgx1_v100,");
    import("- --gpu h100 --nodes 0", SMI_MATRIX).assert_wrong_usage("--nodes");
    import("- --node trn2", SMI_MATRIX)
        .assert_wrong_usage("--node applies only to a Slurm topology");
}
