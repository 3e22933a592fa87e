//! Models, regularisers and stoppers travel uncalled, since they need an argument from their reader.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Table;
use crate::graph::Network;
use crate::{Error, Host, Result, Verdict};

/// A node with its keys resolved, which [`Host::apply`] can call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Its name in the pipeline, for errors.
    pub node: String,
    pub kind: String,
    pub keys: Value,
}

impl Function {
    fn transform(&self, network: &Network, host: &dyn Host) -> Result<Network> {
        Network::from_json(host.apply(self, network.to_json()?)?).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        Error { node: Some(self.node.clone()), ..error }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelPort(pub Function);

impl ModelPort {
    /// Builds on an [empty](Network::new) network.
    pub fn build(&self, empty: &Network, host: &dyn Host) -> Result<Network> {
        self.0.transform(empty, host)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegulariserPort(pub Function);

impl RegulariserPort {
    pub fn apply(&self, network: &Network, host: &dyn Host) -> Result<Network> {
        self.0.transform(network, host)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopperPort(pub Function);

impl StopperPort {
    pub fn judge(&self, history: &Table, host: &dyn Host) -> Result<Verdict> {
        let reply = host.apply(&self.0, serde_json::to_value(history)?)?;
        Verdict::from_json(&reply, history.rows()).map_err(|error| self.0.blame(error))
    }
}

impl Verdict {
    /// Reads a stopper's reply to a history of `rows` rows.
    pub fn from_json(json: &Value, rows: usize) -> Result<Self> {
        let verdict = Self::deserialize(json)?;
        let last = verdict.stop.unwrap_or(verdict.report);
        if verdict.report > last || last >= rows {
            return Err(Error::failure(format!("the verdict {json} doesn't fit a history of length {rows}")));
        }
        Ok(verdict)
    }
}
