//! Writes the logs of a made-up cluster as nccl-tests would, and has them diagnosed.

use fastrand::Rng;
use itertools::Itertools;
use kanga_compiler::{Overrides, Source};
use kanga_ir::Topology;
use kanga_tools::{
    diagnose::{self, Diagnosis, FindingKind, LogFile},
    import::benchmark,
};

const RANKS_PER_HOST: usize = 8;

/// The logs so far, each with its path.
pub struct Cluster {
    pub logs: Vec<(String, String)>,
    pub program: &'static str,
    /// The bus bandwidth of a healthy run, in bytes per second.
    pub bandwidth: f64,
    pub sizes: Vec<u64>,
    /// The standard deviation of the time of a run, as a part of that time.
    noise: f64,
    random: Rng,
}

impl Cluster {
    /// A healthy all-to-all takes about as long as on `dgx_h100`.
    pub fn new(noise: f64, seed: u64) -> Cluster {
        Cluster {
            logs: vec![],
            program: "alltoall",
            bandwidth: 87e9,
            sizes: vec![1 << 30, 2 << 30, 4 << 30],
            noise,
            random: Rng::with_seed(seed),
        }
    }

    /// Adds a run on each set of hosts, which takes `slowdown` times as long as a healthy one.
    pub fn run(&mut self, sets: &[Vec<usize>], slowdown: impl Fn(&[usize]) -> f64) {
        for hosts in sets {
            // The sum of twelve uniform numbers is very nearly normal.
            let deviations = (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0;
            let text = self.log(hosts, slowdown(hosts) * (self.noise * deviations).exp());
            let path = format!("logs/{}.log", names(hosts).join("-"));
            self.logs.push((path, text));
        }
    }

    fn log(&self, hosts: &[usize], slowdown: f64) -> String {
        let mut text = format!("# Collective test starting: {}_perf\n", self.program);
        let ranks = RANKS_PER_HOST * hosts.len();
        for rank in 0..ranks {
            let host = name(hosts[rank / RANKS_PER_HOST]);
            text += &format!("# Rank {rank} Pid 7 on {host} device 0 [0x1b] NVIDIA H100\n");
        }
        let remote_share = 1.0 - 1.0 / ranks as f64;
        let (factor, blocks) = match self.program {
            "all_reduce" => (2.0 * remote_share, 1),
            "sendrecv" => (1.0, 1),
            _ => (remote_share, ranks as u64),
        };
        for size in &self.sizes {
            let count = size / 4 / blocks;
            let size = count * 4 * blocks;
            let busbw = self.bandwidth / slowdown / 1e9;
            let algbw = busbw / factor;
            let times = format!("{:.1} {algbw:.2} {busbw:.2} 0", size as f64 / algbw / 1e3);
            text += &format!("{size} {count} float sum -1 {times} {times}\n");
        }
        text + "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n"
    }

    /// Replaces the text of the first log on these hosts.
    pub fn edit(&mut self, hosts: &[usize], change: impl Fn(&str) -> String) {
        let path = format!("logs/{}.log", names(hosts).join("-"));
        let (_, text) = self.logs.iter_mut().find(|log| log.0 == path).unwrap();
        *text = change(text);
    }

    pub fn try_diagnose(&self, topology: Option<&Topology>) -> Result<Diagnosis, Vec<String>> {
        let logs = self.logs.iter().map(|(path, text)| LogFile {
            path: path.clone(),
            transcript: benchmark::read_runs(text.as_bytes()),
        });
        diagnose::diagnose(logs.collect(), topology)
    }

    /// Any source that it infers must describe a valid machine.
    #[track_caller]
    pub fn diagnose(&self, topology: Option<&Topology>) -> Diagnosis {
        let diagnosis = self.try_diagnose(topology).unwrap();
        diagnosis.source.as_deref().map(topology_of);
        diagnosis
    }

    /// Returns each finding as its kind and its hosts, as in `slow_pair 1 2` or `partition 0 1 | 2 3`.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        let numbers =
            |hosts: &Vec<String>| hosts.iter().map(|it| it.replace("node-", "")).join(" ");
        let mut findings = vec![];
        for finding in self.diagnose(None).findings {
            let hosts = match finding.kind {
                FindingKind::Partition => finding.groups.iter().map(numbers).join(" | "),
                _ => numbers(&finding.hosts),
            };
            findings.push(format!("{} {hosts}", finding.kind).trim().to_owned());
        }
        findings
    }
}

fn name(host: usize) -> String {
    format!("node-{host}")
}

fn names(hosts: &[usize]) -> Vec<String> {
    hosts.iter().map(|&host| name(host)).collect()
}

#[track_caller]
pub fn topology_of(text: &str) -> Topology {
    let source = Source {
        name: "test".into(),
        path: None,
        bytes: text.into(),
    };
    match kanga_compiler::elaborate(source, &Overrides::default()) {
        Ok(program) => program.topology,
        Err(errors) => panic!("{}", errors.render(false)),
    }
}

pub fn all_pairs(hosts: usize) -> Vec<Vec<usize>> {
    (0..hosts).combinations(2).collect()
}

pub fn each_alone(hosts: usize) -> Vec<Vec<usize>> {
    (0..hosts).combinations(1).collect()
}

/// Pairs each host with those that come so many `steps` after it in a ring.
pub fn ring_pairs(hosts: usize, steps: &[usize]) -> Vec<Vec<usize>> {
    let pairs = (0..hosts).cartesian_product(steps);
    let pairs = pairs.map(|(host, step)| vec![host, (host + step) % hosts]);
    pairs.collect()
}

pub fn healthy(_hosts: &[usize]) -> f64 {
    1.0
}

/// Slows every run that has all of the `culprits`.
pub fn slowed(culprits: &[usize], slowdown: f64, hosts: &[usize]) -> f64 {
    if culprits.iter().all(|culprit| hosts.contains(culprit)) {
        slowdown
    } else {
        1.0
    }
}

/// Slows every run that crosses between groups. Hosts are dealt to the groups in turn.
pub fn across(group_count: usize, slowdown: f64, hosts: &[usize]) -> f64 {
    if hosts.iter().map(|host| host % group_count).all_equal() {
        1.0
    } else {
        slowdown
    }
}
