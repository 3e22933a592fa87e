use std::path::PathBuf;
use std::time::Duration;

use ddpipe_plugin::prelude::*;

use crate::download::Download;

#[derive(Deserialize, JsonSchema)]
pub struct Mirror {
    /// Another address to download from: of CIFAR's binary archive, or of the folder of MNIST's files.
    url: Option<String>,
    /// How many seconds the server may stay silent before a download is retried.
    #[serde(default = "default_timeout")]
    #[schemars(range(min = 0.1, max = 3600))]
    timeout: f64,
}

fn default_timeout() -> f64 {
    30.0
}

impl Mirror {
    pub fn url<'a>(&'a self, official: &'a str) -> Result<&'a str> {
        match self.url.as_deref().unwrap_or(official) {
            url if url.starts_with("https://") || url.starts_with("http://") => Ok(url),
            _ => Err(Error::input("expected an address that starts with https:// or http://").at("url")),
        }
    }

    /// The file `name` in the data folder, downloaded if need be. While checking, none in place of that.
    pub fn fetch(&self, url: &str, sha256: &str, name: &str, host: &dyn Host) -> Result<Option<PathBuf>> {
        let destination = host.data_folder().join(name);
        if host.checking() {
            return Ok(destination.exists().then_some(destination));
        }
        let timeout = Duration::from_secs_f64(self.timeout);
        Download { url, sha256, destination: &destination, timeout }.ensure(host)?;
        Ok(Some(destination))
    }
}
