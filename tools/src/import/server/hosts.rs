//! Joins the hosts of one NVLink domain into a pod, and names the GPU that keeps them apart.

use kanga_support::figures::counted;

use super::machine::Server;
use crate::import::error::Error;

const MAX_HOSTS: usize = 256;

pub struct Host {
    pub server: Server,
    /// The line at which the file starts on this host.
    pub line: usize,
    /// The rank of each device in the job that wrote the file, if the file gives it.
    pub ranks: Vec<Option<u32>>,
}

/// Readers call this before they read each host.
pub fn check_host_count(count: usize) -> Result<(), Error> {
    if count > MAX_HOSTS {
        return Err(Error::refused(format!(
            "the file lists {count} hosts, over the limit of {MAX_HOSTS}"
        )));
    }
    Ok(())
}

/// Returns the first host, standing for them all. There must be at least one.
pub fn join_hosts(mut hosts: Vec<Host>) -> Result<Server, Error> {
    if hosts.len() > 1 {
        check_links(&hosts)?;
        check_sizes(&hosts)?;
    }
    let hosts_per_pod = hosts.len() as u32;
    Ok(Server {
        hosts_per_pod,
        ..hosts.swap_remove(0).server
    })
}

/// Every GPU must have as many links to the NVSwitches as the best one, and no others.
fn check_links(hosts: &[Host]) -> Result<(), Error> {
    let switches = hosts.iter().flat_map(|host| &host.server.fabric.switches);
    let most_links = switches.flat_map(|ports| ports.values().copied()).max();
    let has_direct_links = |host: &Host| !host.server.fabric.direct.is_empty();
    let Some(most_links) = most_links else {
        return Err(no_common_fabric(&hosts[1]));
    };
    if hosts.iter().any(has_direct_links) {
        return Err(no_common_fabric(&hosts[1]));
    }
    for host in hosts {
        for device in 0..host.server.fabric.size {
            let links = host.server.fabric.links_from(device);
            if links < most_links {
                return Err(missing_links(host, device, links, most_links));
            }
        }
    }
    Ok(())
}

fn check_sizes(hosts: &[Host]) -> Result<(), Error> {
    let first_size = hosts[0].server.fabric.size;
    for host in hosts {
        let size = host.server.fabric.size;
        if size != first_size {
            let cause = format!(
                "a further host starts here, which has {} where the first has {first_size}: \
                 look for a missing GPU, or import a job that has equally many on each host",
                counted(size as u64, "GPU")
            );
            return Err(Error::at(host.line, cause));
        }
    }
    Ok(())
}

fn no_common_fabric(second_host: &Host) -> Error {
    let cause = "a further host starts here, and the hosts do not all have the same GPUs on one \
                 NVSwitch fabric: keep only one host, which in XML is the <cpu> elements of one \
                 `host_hash`";
    Error::at(second_host.line, cause)
}

fn missing_links(host: &Host, device: usize, links: u32, most_links: u32) -> Error {
    let gpu = match host.ranks[device] {
        Some(rank) => format!("rank {rank}"),
        None => format!("GPU {}", host.server.device_numbers[device]),
    };
    let links = match links {
        0 => "no NVLink".into(),
        _ => format!("only {}", counted(links.into(), "NVLink")),
    };
    let cause = format!(
        "on the host that starts here, {gpu} has {links}, while other GPUs have {most_links} to \
         the NVSwitches. That is most likely a fault: check the GPU with `nvidia-smi nvlink -s`, \
         and import again once it is mended"
    );
    Error::at(host.line, cause)
}
