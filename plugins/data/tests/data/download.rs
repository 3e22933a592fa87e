//! Every address here is on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use ddpipe_plugin::testing::TestHost;
use ddpipe_plugin::value::Data;
use ddpipe_plugin::{Cause, Result};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};

use crate::cifar::archive;
use crate::{host, load, refused};

#[derive(Clone, Copy)]
enum Reply {
    Honest,
    IgnoringRange,
    /// Hangs up after this many bytes.
    Cut(usize),
    /// Sends this many bytes, then waits for the client to give up.
    Stall(usize),
    /// Hangs up after 100 wrong bytes.
    Garbled,
    Redirect,
    Status(u16),
    WebPage,
}

fn answer(mut stream: TcpStream, reply: Reply, start: usize) {
    let whole = archive();
    let (status, body) = match reply {
        Reply::Redirect => ("302 Found\r\nLocation: /moved".to_owned(), Vec::new()),
        Reply::Status(code) => (format!("{code} No"), Vec::new()),
        Reply::WebPage => ("200 OK".to_owned(), b"<html>Sign in</html>".to_vec()),
        Reply::Garbled => ("200 OK".to_owned(), vec![1; whole.len()]),
        Reply::IgnoringRange => ("200 OK".to_owned(), whole),
        _ if start == 0 => ("200 OK".to_owned(), whole),
        _ => ("206 Partial Content".to_owned(), whole[start..].to_vec()),
    };
    let sent = match reply {
        Reply::Cut(sent) | Reply::Stall(sent) => sent,
        Reply::Garbled => 100,
        _ => body.len(),
    };
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    // The client may hang up as soon as it has seen enough.
    stream.write_all(&[head.as_bytes(), &body[..sent]].concat()).ok();
    if let Reply::Stall(_) = reply {
        stream.read_to_end(&mut Vec::new()).ok();
    }
}

struct Mirror {
    url: String,
    timeout: f64,
    /// The first byte that each request asked for.
    starts: Arc<Mutex<Vec<usize>>>,
    folder: TempDir,
}

impl Mirror {
    /// Gives these replies in turn, then repeats the last.
    fn new(replies: &'static [Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/cifar.tar.gz", listener.local_addr().unwrap());
        let starts = Arc::new(Mutex::new(Vec::new()));
        let log = starts.clone();
        thread::spawn(move || {
            for (turn, stream) in listener.incoming().map(Result::unwrap).enumerate() {
                let lines = BufReader::new(&stream).lines().map(|line| line.unwrap().to_lowercase());
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let start =
                    head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
                log.lock().unwrap().push(start.unwrap_or(0));
                answer(stream, replies[turn.min(replies.len() - 1)], start.unwrap_or(0));
            }
        });
        Self { url, timeout: 30.0, starts, folder: tempdir().unwrap() }
    }

    fn host(&self) -> TestHost {
        let mut host = host();
        host.data_folder = self.folder.path().join("data");
        host
    }

    fn load(&self) -> Result<Data> {
        let sha256: String = Sha256::digest(archive()).iter().map(|byte| format!("{byte:02X}")).collect();
        load(&self.host(), "cifar10", json!({ "url": self.url, "sha256": sha256, "timeout": self.timeout }))
    }

    fn starts(&self) -> Vec<usize> {
        self.starts.lock().unwrap().clone()
    }

    fn bytes_kept(&self) -> u64 {
        fs::read_dir(self.host().data_folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
    }
}

#[test]
fn a_download_survives_an_unhelpful_server() {
    let cases: [(&[Reply], &[usize]); 5] = [
        (&[Reply::Redirect, Reply::Honest], &[0, 0]),
        (&[Reply::Cut(50), Reply::Cut(50), Reply::Cut(50), Reply::Cut(50), Reply::Honest], &[0, 50, 100, 150, 200]),
        (&[Reply::Cut(100), Reply::IgnoringRange], &[0, 100]),
        (&[Reply::Status(503), Reply::Honest], &[0, 0]),
        (&[Reply::Garbled, Reply::Honest], &[0, 100, 0]),
    ];
    for (replies, starts) in cases {
        let mirror = Mirror::new(replies);
        assert_eq!(mirror.load().unwrap().train.examples(), 10);
        assert_eq!((mirror.starts(), mirror.bytes_kept()), (starts.to_vec(), archive().len() as u64));
    }
}

#[test]
fn a_stalled_download_gives_up_and_a_later_run_resumes_it() {
    const STALL: Reply = Reply::Stall(0);
    let mut mirror = Mirror::new(&[Reply::Cut(100), STALL, STALL, STALL, Reply::Honest]);
    mirror.timeout = 1.0;
    refused(mirror.load(), "stopped responding");
    mirror.timeout = 30.0;
    mirror.load().unwrap();
    assert_eq!(mirror.starts(), [0, 100, 100, 100, 100]);
}

#[test]
fn a_bad_download_is_never_kept() {
    for (replies, phrase) in [(&[Reply::WebPage], "web page"), (&[Reply::Status(404)], "404")] {
        let mirror = Mirror::new(replies);
        refused(mirror.load(), phrase);
        assert_eq!((mirror.starts().len(), mirror.bytes_kept()), (1, 0));
    }
    let mirror = Mirror::new(&[Reply::Honest]);
    refused(load(&mirror.host(), "cifar10", json!({ "url": mirror.url })), "SHA-256");
    assert_eq!(mirror.bytes_kept(), 0);
}

#[test]
fn simultaneous_and_later_runs_share_one_download() {
    let mirror = Mirror::new(&[Reply::Status(503), Reply::Honest]);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| mirror.load().unwrap());
        }
    });
    mirror.load().unwrap();
    assert_eq!(mirror.starts().len(), 2);
}

#[test]
fn with_no_network_the_error_says_where_to_put_the_file() {
    let mirror = Mirror::new(&[Reply::Honest]);
    // One end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (host, keys) = (mirror.host(), json!({ "url": format!("https://{}/", closed.local_addr().unwrap()) }));
    let place = host.data_folder.join("cifar-10-binary.tar.gz");
    assert_eq!(refused(load(&host, "cifar10", keys.clone()), place.to_str().unwrap()).cause, Cause::Failure);
    fs::write(place, archive()).unwrap();
    assert_eq!(load(&host, "cifar10", keys).unwrap().train.examples(), 10);
}

#[test]
fn checking_downloads_nothing() {
    let mirror = Mirror::new(&[Reply::Honest]);
    let mut host = mirror.host();
    host.checking = true;
    assert_eq!(load(&host, "cifar100", json!({ "url": mirror.url })).unwrap().classes, Some(100));
    assert!(mirror.starts().is_empty() && !host.data_folder.exists());
}

#[test]
fn mnist_is_checked_against_its_official_checksums() {
    for (kind, folder, sha256) in [("mnist", "MNIST", "440fcabf"), ("fashion_mnist", "FashionMNIST", "3aede38d")] {
        let mirror = Mirror::new(&[Reply::Honest]);
        let (mut host, keys) = (mirror.host(), json!({ "url": format!("{}/", mirror.url) }));
        host.checking = true;
        assert_eq!(load(&host, kind, keys.clone()).unwrap().train.inputs.shape, [60_000, 1, 28, 28]);
        assert!(mirror.starts().is_empty());
        host.checking = false;
        let error = refused(load(&host, kind, keys.clone()), &format!("not {sha256}"));
        assert!(error.message.contains(&format!("{}/train-images-idx3-ubyte.gz:", mirror.url)));
        crate::idx::write(&host.data_folder.join(folder), ".gz", crate::cifar::gzip);
        assert_eq!(load(&host, kind, keys).unwrap().train.examples(), 2);
        assert_eq!(mirror.starts().len(), 1);
    }
}
