//! Holds what a reader found in its file, and puts the axes of the description together.

use std::num::NonZeroU32;

use itertools::Itertools;
use kanga_ir::{
    limits,
    topology::{Generation, Scope},
};
use kanga_support::figures::{counted, grouped};

use super::{fabric::Fabric, network::Network, node, pcie::Pcie, terms};
use crate::import::{
    description::{DescribedAxis, Description},
    error::Error,
    limits::MAX_DEVICES,
};

/// A machine's devices are indexed from 0 in all its parts, in the order that their ranks should
/// have.
pub struct Server {
    /// Paragraphs for the comment above the topology. The first says what the file was.
    pub heading: Vec<String>,
    /// The number that the file itself gives each device.
    pub device_numbers: Vec<u32>,
    /// What joins the cores of one device, if each of several cores is a rank.
    pub cores: Option<DescribedAxis>,
    /// The generation of the devices, if they are NVIDIA's and it is known.
    pub generation: Option<Generation>,
    pub fabric: Fabric,
    pub pcie: Pcie,
    pub network: Network,
    /// How many such machines share the fabric's switch.
    pub hosts_per_pod: u32,
}

impl Server {
    /// Describes `nodes` copies of this machine, or as many as the file lists.
    pub fn describe(
        mut self,
        nodes: Option<NonZeroU32>,
        warnings: &mut Vec<String>,
    ) -> Result<Description, Error> {
        let hosts = nodes.map_or(self.hosts_per_pod, NonZeroU32::get);
        let hosts_per_pod = self.hosts_per_pod.min(hosts);
        self.check_host_count(hosts, hosts_per_pod)?;

        let unswitched = self.numbers_of(&self.fabric.devices_off_the_switches());
        if !unswitched.is_empty() {
            warnings.push(format!(
                "some GPUs are on NVSwitches, but not {unswitched}: check the machine for a fault"
            ));
        }
        let node = node::find_axes(&self.fabric, &self.pcie, warnings);
        self.explain_order(&node.devices, warnings);

        let mut axes = Vec::from_iter(self.cores);
        axes.extend(node.axes);
        if hosts_per_pod > 1 {
            let size = hosts_per_pod as usize;
            let mut pod = DescribedAxis::non_blocking_spine(Scope::Pod, "tray", size);
            pod.comment = "These hosts share one NVLink domain.".into();
            axes.push(pod);
        }
        let pods = hosts / hosts_per_pod;
        if pods > 1 || self.network.has_stated_rate() {
            axes.push(self.network.axis(self.fabric.size, pods, warnings));
        }
        let mut description = Description {
            name: "server",
            heading: self.heading,
            axes,
            ..Description::default()
        };
        terms::add_typical(&mut description, &self.fabric, self.generation);
        Ok(description)
    }

    fn check_host_count(&self, hosts: u32, hosts_per_pod: u32) -> Result<(), Error> {
        let cores = self.cores.as_ref().map_or(1, |cores| cores.axis.size);
        let ranks = u64::from(hosts) * self.fabric.size as u64 * u64::from(cores);
        if ranks > limits::RANKS.into() {
            return Err(Error::Flag(format!(
                "--nodes {hosts} makes {} ranks, over the limit of {}",
                grouped(ranks),
                grouped(limits::RANKS.into())
            )));
        }
        if !hosts.is_multiple_of(hosts_per_pod) {
            return Err(Error::Flag(format!(
                "--nodes {hosts} is not a multiple of the {hosts_per_pod} hosts \
                 that the file joins by NVLink"
            )));
        }
        Ok(())
    }

    /// Tells the user which device each rank is, unless their numbers are the same.
    fn explain_order(&mut self, devices: &[usize], warnings: &mut Vec<String>) {
        let numbers = devices.iter().map(|&device| self.device_numbers[device]);
        if numbers.ne(0..devices.len() as u32) {
            let units = if self.cores.is_some() {
                "Chips"
            } else {
                "Ranks"
            };
            self.heading.push(format!(
                "{units} count from 0 through the file's devices in this order: {}.",
                self.numbers_of(devices)
            ));
        }
        if !devices.is_sorted() {
            warnings.push(
                "ranks follow the wiring, not the file's numbers: \
                 the comment above the topology gives their order"
                    .into(),
            );
        }
    }

    fn numbers_of(&self, devices: &[usize]) -> String {
        let mut numbers = devices.iter().map(|&device| self.device_numbers[device]);
        numbers.join(", ")
    }
}

/// Readers call this before any work that grows faster than the number of devices.
pub fn check_device_count(count: usize) -> Result<(), Error> {
    if count > MAX_DEVICES {
        return Err(Error::refused(format!(
            "the file lists {} in one machine, over the limit of {MAX_DEVICES}",
            counted(count as u64, "device")
        )));
    }
    Ok(())
}
