//! A network as JSON, and the checks that it passes on the way in.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Init, Network, Op, Parameter, Shape, Tensor};
use crate::{Error, Result};

const MAX_OPERATIONS: usize = 20_000;
const MAX_WEIGHTS: usize = 1 << 30;

/// Tensors are indices into `operations`, where each comes after its inputs.
#[derive(Serialize, Deserialize)]
struct Wire {
    parameters: Vec<Parameter>,
    operations: Vec<(Op, Vec<usize>)>,
    input: usize,
    output: usize,
    targets: usize,
    #[serde(default)]
    regression: bool,
    penalties: Vec<usize>,
    updates: Vec<(usize, usize)>,
    #[serde(default)]
    decays: Vec<(usize, usize)>,
    about: Vec<String>,
}

impl Network {
    /// All its tensors, each after its inputs.
    pub fn tensors(&self) -> Vec<&Tensor> {
        let updates = self.updates.iter().chain(&self.decays).flat_map(|(parameter, value)| [parameter, value]);
        Tensor::in_order([&self.input, &self.output, &self.targets].into_iter().chain(&self.penalties).chain(updates))
    }

    pub fn to_json(&self) -> Result<Value> {
        let tensors = self.tensors();
        tensors.iter().try_for_each(|tensor| tensor.check())?;
        let places: HashMap<&Tensor, usize> = tensors.iter().copied().zip(0..).collect();
        let all = |tensors: &[Tensor]| tensors.iter().map(|tensor| places[tensor]).collect();
        let pairs = |pairs: &[(Tensor, Tensor)]| pairs.iter().map(|(a, b)| (places[a], places[b])).collect();
        Ok(serde_json::to_value(Wire {
            parameters: self.parameters.clone(),
            operations: tensors.iter().map(|tensor| (tensor.op().clone(), all(tensor.inputs()))).collect(),
            input: places[&self.input],
            output: places[&self.output],
            targets: places[&self.targets],
            regression: self.regression,
            penalties: all(&self.penalties),
            updates: pairs(&self.updates),
            decays: pairs(&self.decays),
            about: self.about.clone(),
        })?)
    }

    pub fn from_json(json: Value) -> Result<Self> {
        let wire: Wire = serde_json::from_value(json)?;
        if wire.operations.len() > MAX_OPERATIONS {
            return Err(Error::input(format!("the network has more than the limit of {MAX_OPERATIONS} operations")));
        }
        let find = |tensors: &[Tensor], place: usize| {
            tensors
                .get(place)
                .cloned()
                .ok_or_else(|| Error::input(format!("operation {place} is read before it is defined")))
        };
        let mut tensors = Vec::new();
        for (op, inputs) in wire.operations {
            let inputs = inputs.into_iter().map(|place| find(&tensors, place)).collect::<Result<Vec<_>>>()?;
            let tensor = Tensor::new(op, inputs);
            tensor.check()?;
            tensors.push(tensor);
        }
        let get = |place| find(&tensors, place);
        let pairs =
            |pairs: Vec<(usize, usize)>| pairs.into_iter().map(|(a, b)| Ok((get(a)?, get(b)?))).collect::<Result<_>>();
        let network = Self {
            parameters: wire.parameters,
            input: get(wire.input)?,
            output: get(wire.output)?,
            targets: get(wire.targets)?,
            regression: wire.regression,
            penalties: wire.penalties.into_iter().map(get).collect::<Result<_>>()?,
            updates: pairs(wire.updates)?,
            decays: pairs(wire.decays)?,
            about: wire.about,
        };
        network.check_parameters()?;
        network.check_shapes()?;
        network.check_gradients()?;
        Ok(network)
    }

    fn check_parameters(&self) -> Result<()> {
        let mut declared = HashMap::new();
        let mut weights = 0;
        for parameter @ Parameter { name, dims, init, .. } in &self.parameters {
            parameter.tensor().check()?;
            weights += Shape::single(dims.clone()).elements();
            if declared.insert(name, dims).is_some() {
                return Err(Error::input(format!("two parameters are named `{name}`")));
            }
            if let Init::Values(values) = init
                && values.shape != *dims
            {
                return Err(Error::input(format!(
                    "`{name}` has shape {dims:?}, but its values have {:?}",
                    values.shape
                )));
            }
        }
        if weights > MAX_WEIGHTS {
            return Err(Error::input(format!("the model has {weights} weights, past the limit of 2³⁰")));
        }
        for tensor in self.tensors() {
            if let Op::Parameter { name, dims } | Op::Initial { name, dims } = tensor.op()
                && declared.get(name) != Some(&dims)
            {
                return Err(Error::input(format!("no parameter `{name}` of shape {dims:?} is declared")));
            }
        }
        Ok(())
    }

    fn check_gradients(&self) -> Result<()> {
        for tensor in Tensor::in_order([&self.output, &self.targets].into_iter().chain(&self.penalties)) {
            if let Op::Wgsl(source) = tensor.op() {
                return Err(Error::input(format!(
                    "the kernel {} has no gradient, so only an update can use it",
                    source.file
                )));
            }
        }
        Ok(())
    }

    fn check_shapes(&self) -> Result<()> {
        let trainable: HashSet<&String> = self.trainable_parameters().map(|parameter| &parameter.name).collect();
        let is_trainable =
            |tensor: &Tensor| matches!(tensor.op(), Op::Parameter { name, .. } if trainable.contains(name));
        if let Some((other, _)) = self.updates.iter().chain(&self.decays).find(|(tensor, _)| !is_trainable(tensor)) {
            return Err(Error::input(format!(
                "only a trainable parameter can be updated or decayed, not {:?}",
                other.op()
            )));
        }
        let expect = |what: &str, tensor: &Tensor, shape: &Shape| match tensor.shape() {
            found if found == shape => Ok(()),
            found => Err(Error::input(format!("{what} has shape {found}, but must have {shape}"))),
        };
        expect("the output", &self.output, self.targets.shape())?;
        self.penalties.iter().try_for_each(|penalty| expect("a penalty", penalty, &Shape::default()))?;
        self.decays.iter().try_for_each(|(_, strength)| expect("a decay's strength", strength, &Shape::default()))?;
        self.updates.iter().try_for_each(|(parameter, value)| expect("an update", value, parameter.shape()))
    }
}
