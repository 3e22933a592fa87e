//! Fetches a file so that its final name only ever holds the whole, verified contents.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use ddpipe_plugin::{Host, Result};
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};

use crate::files::is_web_page;

const MAX_BYTES: u64 = 1 << 30;
/// How many attempts in a row may get no further than earlier ones.
const ATTEMPTS: u32 = 3;

pub struct Download<'a> {
    pub url: &'a str,
    /// In lower-case hexadecimal.
    pub sha256: &'a str,
    pub destination: &'a Path,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

enum Fault {
    /// Another attempt may do better.
    Passing(String),
    Lasting(String),
}

/// Local files fail for reasons, such as a full disk, that retrying won't cure.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Lasting(format!("can't write the file: {error}"))
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => Self::Lasting(format!("it isn't a web address ({error})")),
            ureq::Error::Timeout(_) => Self::Passing(STALLED.to_owned()),
            error => Self::Passing(error.to_string()),
        }
    }
}

const STALLED: &str = "the server stopped responding";

impl Download<'_> {
    /// Does nothing if the file is there already.
    pub fn ensure(&self, host: &dyn Host) -> Result<()> {
        if self.destination.exists() {
            return Ok(());
        }
        self.fetch(host).map_err(|(Fault::Passing(cause) | Fault::Lasting(cause))| {
            let (url, destination) = (self.url, self.destination.display());
            ddpipe_plugin::Error::failure(format!(
                "can't download {url}: {cause}. Get that file another way and save it as {destination}, or set `path`"
            ))
        })
    }

    fn beside(&self, extension: &str) -> PathBuf {
        self.destination.with_added_extension(extension)
    }

    fn fetch(&self, host: &dyn Host) -> Result<(), Fault> {
        if let Some(folder) = self.destination.parent() {
            fs::create_dir_all(folder)?;
        }
        // A second process waits here, then finds the first one's file.
        let lock = File::create(self.beside("lock"))?;
        lock.lock()?;
        if self.destination.exists() {
            return Ok(());
        }
        let (agent, partial) = (self.agent(), self.beside("part"));
        let (mut furthest, mut failures) = (0, 0);
        loop {
            match self.attempt(&agent, &partial, host) {
                Ok(()) => return Ok(fs::rename(partial, self.destination)?),
                Err(Fault::Passing(cause)) => {
                    let reached = fs::metadata(&partial).map_or(0, |metadata| metadata.len());
                    failures = if reached > furthest { 0 } else { failures + 1 };
                    furthest = furthest.max(reached);
                    if failures == ATTEMPTS {
                        return Err(Fault::Lasting(format!("{cause} (tried {ATTEMPTS} times)")));
                    }
                    sleep(Duration::from_millis(300) * failures);
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Trusts the system's certificates, and takes a proxy from the environment.
    #[allow(deprecated, reason = "ring builds far faster than aws-lc, and the checksum vouches for the file")]
    fn agent(&self) -> Agent {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let timeout = Some(self.timeout);
        let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false);
        config.timeout_resolve(timeout).timeout_connect(timeout).timeout_per_read(timeout).build().into()
    }

    /// Completes `partial` from where it ends, and verifies it.
    fn attempt(&self, agent: &Agent, partial: &Path, host: &dyn Host) -> Result<(), Fault> {
        let held = fs::metadata(partial).map_or(0, |metadata| metadata.len());
        let mut request = agent.get(self.url);
        if held > 0 {
            request = request.header("Range", format!("bytes={held}-"));
        }
        let response = request.call()?;
        let kept = match response.status() {
            StatusCode::OK => 0,
            StatusCode::PARTIAL_CONTENT => held,
            StatusCode::RANGE_NOT_SATISFIABLE if held > 0 => return self.verify(partial, true),
            status => {
                let passing = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                let fault = if passing { Fault::Passing } else { Fault::Lasting };
                return Err(fault(format!("the server answered {status}")));
            }
        };
        self.receive(response.into_body(), partial, kept, host)?;
        self.verify(partial, kept > 0)
    }

    fn receive(&self, body: ureq::Body, partial: &Path, kept: u64, host: &dyn Host) -> Result<(), Fault> {
        let total = body.content_length().map_or(0, |length| length.saturating_add(kept));
        let task = format!("downloading {}", self.destination.file_name().unwrap_or_default().display());
        if kept == 0 {
            File::create(partial)?;
        }
        let mut file = File::options().append(true).open(partial)?;
        let (mut reader, mut buffer, mut done) = (body.into_reader(), vec![0; 1 << 16], kept);
        while done.max(total) <= MAX_BYTES {
            let count = reader.read(&mut buffer).map_err(|error| match ureq::Error::from(error) {
                ureq::Error::Timeout(_) => Fault::Passing(STALLED.to_owned()),
                error => Fault::Passing(format!("the transfer was cut short after {done} bytes ({error})")),
            })?;
            if count == 0 {
                return Ok(file.sync_all()?);
            }
            file.write_all(&buffer[..count])?;
            done += count as u64;
            host.progress(&task, done, total.max(done));
        }
        fs::remove_file(partial)?;
        Err(Fault::Lasting(format!("it is larger than the limit of {MAX_BYTES} bytes")))
    }

    /// Removes `partial` unless it is the right file.
    fn verify(&self, partial: &Path, resumed: bool) -> Result<(), Fault> {
        let contents = fs::read(partial)?;
        let found: String = Sha256::digest(&contents).iter().map(|byte| format!("{byte:02x}")).collect();
        if found == self.sha256 {
            return Ok(());
        }
        fs::remove_file(partial)?;
        let cause = match is_web_page(&contents) {
            true => "the server sent a web page in its place".to_owned(),
            false => format!("the SHA-256 of its {} bytes is {found}, not {}", contents.len(), self.sha256),
        };
        // What was kept from before may be the bad part.
        Err(if resumed { Fault::Passing(cause) } else { Fault::Lasting(cause) })
    }
}
