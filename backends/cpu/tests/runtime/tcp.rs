//! TCP between hosts. These tests listen on a socket, so `.ci/tcp` runs them in a network of their own.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Mutex,
    time::Duration,
};

use kanga_cpu::{Bootstrap, Error, Hosts, Network, tcp};
use kanga_ir::Kind;
use kanga_lower::sample;
use kanga_support::ErrorKind;
use strum::VariantArray;

use crate::{
    groups::{Joined, Launcher, ThreadBootstrap, on_interface, on_threads},
    member::members,
    mismatches::check_all_pairs,
    shapes::{check_averages, check_counts},
};

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn every_kind_is_right() {
    let ways = [Joined::TcpHosts(2), Joined::TcpHosts(usize::MAX)];
    for &kind in Kind::VARIANTS {
        for size in [2, 5] {
            check_counts(&ways, kind, size, &[0, 1, 33, 1_500_001, 3], size as u64);
        }
    }
    check_averages(&ways, &[1, 33, 40_001]);
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn every_mismatch_is_named() {
    check_all_pairs(Joined::TcpHosts(2), 2, 1);
    check_all_pairs(Joined::TcpHosts(3), 5, 2);
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn a_peer_that_leaves_is_named_without_a_timeout() {
    let proved = sample::proved(sample::ring(3, 1));
    let errors = members(Joined::TcpHosts(3), &proved, |mut member| {
        member.communicator.set_timeout(Duration::MAX);
        match member.position() {
            1 => None,
            _ => member.run_in_place(&mut vec![1f32; 1 << 20]).err(),
        }
    });
    for error in [&errors[0], &errors[2]] {
        let error = error.as_ref().unwrap();
        assert!(
            error.to_string().contains("to position 1 is lost"),
            "{error}"
        );
        assert_eq!(error.kind(), ErrorKind::PeerLost);
    }
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn an_unknown_interface_on_one_host_fails_all() {
    let launcher = Launcher::new(2);
    let errors = on_threads(2, |position| {
        let mut bootstrap = launcher.bootstrap(position, Joined::TcpHosts(2));
        let settings = on_interface(["lo", "absent0"][position]);
        let connected = tcp::connect(&mut bootstrap, &two_hosts(), &settings);
        connected.err().unwrap().to_string()
    });
    let message = "position 1 cannot listen for other hosts: \
                   this host has no interface \"absent0\" with an address";
    assert_eq!(errors, [message; 2]);
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn strangers_are_not_admitted_and_listening_ends_with_the_group_formed() {
    let launcher = Launcher::new(2);
    let strangers = Mutex::new(vec![]);
    let networks = on_threads(2, |position| {
        let mut bootstrap = WithStrangers {
            bootstrap: launcher.bootstrap(position, Joined::TcpHosts(2)),
            strangers: &strangers,
        };
        let connected = tcp::connect(&mut bootstrap, &two_hosts(), &on_interface("lo"));
        connected.unwrap().unwrap()
    });
    let [mut first, mut second] = networks.try_into().ok().unwrap();
    first.send(1, &mut b"data".to_vec()).unwrap();
    let mut received = vec![];
    while !second.receive(0, &mut received).unwrap() {}
    assert_eq!(received, b"data");

    let strangers = strangers.into_inner().unwrap();
    assert_eq!(strangers.len(), 3);
    for (address, mut stranger) in strangers {
        assert!(!matches!(stranger.read(&mut [0]), Ok(1)));
        assert!(TcpStream::connect(address).is_err());
    }
}

fn two_hosts() -> Hosts {
    Hosts::from_names(["a", "b"].into_iter())
}

/// Position 1 lets strangers reach position 0 before it does so itself.
struct WithStrangers<'a> {
    bootstrap: ThreadBootstrap<'a>,
    strangers: &'a Mutex<Vec<(SocketAddr, TcpStream)>>,
}

impl Bootstrap for WithStrangers<'_> {
    fn position(&self) -> usize {
        self.bootstrap.position()
    }

    fn all_gather(&mut self, record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let records = self.bootstrap.all_gather(record)?;
        let first: serde_json::Value = serde_json::from_slice(&records[0]).unwrap();
        if let (1, Some(address)) = (self.position(), first["Ok"]["address"].as_str()) {
            let address: SocketAddr = address.parse().unwrap();
            let wrong_secret = [&[0; 16][..], &1u64.to_le_bytes()].concat();
            for words in [
                &b""[..],
                b"GET / HTTP/1.1\r\nHost: example\r\n\r\n",
                &wrong_secret,
            ] {
                let mut stranger = TcpStream::connect(address).unwrap();
                stranger.write_all(words).unwrap();
                self.strangers.lock().unwrap().push((address, stranger));
            }
        }
        Ok(records)
    }

    fn connect(&mut self, hosts: &Hosts) -> Result<Option<Box<dyn Network>>, Error> {
        self.bootstrap.connect(hosts)
    }
}
