//! The address at which other hosts reach this one.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, TcpListener, ToSocketAddrs},
};

use crate::system;

/// The network interface on which a rank listens.
#[derive(Clone, Copy, Debug)]
pub enum Interface<'a> {
    Named(&'a str),
    WithAddress(IpAddr),
    /// The first to which the host's name resolves, or else loopback. gloo chooses in the same way,
    /// so a job that runs on gloo needs no new setting.
    OfHostName,
}

/// Listens on a free port of one address, and never on all interfaces.
pub(super) fn listen(interface: Interface) -> io::Result<TcpListener> {
    match interface {
        Interface::Named(name) => TcpListener::bind((address_of(name)?, 0)),
        Interface::WithAddress(address) => TcpListener::bind((address, 0)),
        Interface::OfHostName => listen_by_host_name(),
    }
}

fn listen_by_host_name() -> io::Result<TcpListener> {
    let resolved = (system::node_name(), 0).to_socket_addrs();
    let mut addresses: Vec<_> = resolved.into_iter().flatten().collect();
    addresses.push((Ipv4Addr::LOCALHOST, 0).into());
    TcpListener::bind(addresses.as_slice())
}

/// Prefers an IPv4 address. An IPv6 link-local address means nothing to another host.
fn address_of(interface: &str) -> io::Result<IpAddr> {
    let mut addresses = if_addrs::get_if_addrs()?;
    addresses.retain(|found| found.name == interface);
    addresses.retain(|found| found.ip().is_ipv4() || !found.is_link_local());
    addresses.sort_by_key(|found| found.ip().is_ipv6());
    match addresses.first() {
        Some(found) => Ok(found.ip()),
        None => Err(io::Error::other(format!(
            "this host has no interface {interface:?} with an address"
        ))),
    }
}
