//! TCP between hosts. These tests listen on a socket, so `.ci/tcp` runs them in a network of their own.

use std::{
    io::{IoSlice, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Mutex,
    thread,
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
    first.send(1, &[IoSlice::new(b"data")]).unwrap();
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

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn members_meet_at_an_address_whoever_comes_first() {
    let records = on_threads(4, |position| {
        if position == 0 {
            thread::sleep(Duration::from_millis(50));
        }
        let mut bootstrap = meeting("127.0.0.1:29401", position, 4).attend().unwrap();
        bootstrap.all_gather(&vec![position as u8; position * 100_000])
    });
    let expected: Vec<Vec<u8>> = (0..4).map(|it| vec![it as u8; it * 100_000]).collect();
    assert!(records.into_iter().all(|it| it.unwrap() == expected));
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn a_member_with_another_secret_or_size_is_refused_and_the_group_still_forms() {
    let address = "127.0.0.1:29402";
    on_threads(2, |position| {
        if position == 1 {
            let other_secret = tcp::Meeting {
                secret: b"another",
                ..meeting(address, 1, 2)
            };
            for stranger in [other_secret, meeting(address, 1, 3)] {
                let error = stranger.attend().err().unwrap();
                assert!(error.to_string().contains("was not admitted"), "{error}");
            }
        }
        meeting(address, position, 2).attend().unwrap();
    });
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn a_listener_without_the_secret_is_not_trusted() {
    let address = "127.0.0.1:29403";
    let impostor = TcpListener::bind(address).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let (mut stream, _) = impostor.accept().unwrap();
            let mut greeting = [0; 56];
            stream.read_exact(&mut greeting).unwrap();
            // It echoes the member's own proof.
            stream.write_all(&greeting[24..]).unwrap();
        });
        let error = meeting(address, 1, 2).attend().err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Connect, "{error}");
    });
}

#[test]
#[ignore = "it listens on a socket, so .ci/tcp runs it"]
fn a_listener_that_never_answers_is_a_timeout() {
    let address = "127.0.0.1:29405";
    let _silent = TcpListener::bind(address).unwrap();
    let impatient = tcp::Meeting {
        timeout: Duration::from_millis(100),
        ..meeting(address, 1, 2)
    };
    let error = impatient.attend().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::TimedOut, "{error}");
}

#[test]
fn an_address_or_a_secret_that_cannot_be_safe_is_refused() {
    let without_secret = tcp::Meeting {
        secret: b"",
        ..meeting("127.0.0.1:29404", 0, 2)
    };
    for (meeting, cause) in [
        (without_secret, "secret is empty"),
        (meeting("0.0.0.0:29404", 0, 2), "stands for all interfaces"),
        (meeting("[::]:29404", 1, 2), "stands for all interfaces"),
        (meeting("127.0.0.1:0", 0, 2), "has the port 0"),
        (meeting("127.0.0.1", 0, 2), "is no known HOST:PORT"),
        (meeting("127.0.0.1", 1, 2), "is no known HOST:PORT"),
        (meeting("127.0.0.1:29404", 2, 2), "there is no position 2"),
    ] {
        let error = meeting.attend().err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn meeting(address: &str, position: usize, size: usize) -> tcp::Meeting<'_> {
    tcp::Meeting {
        address,
        secret: b"the job's secret",
        position,
        size,
        timeout: Duration::from_secs(60),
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
            let wrong_secret = [&1u64.to_le_bytes()[..], &[0; 48]].concat();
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
