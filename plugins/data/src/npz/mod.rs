mod npy;

use std::fmt::Display;
use std::fs;
use std::io::{BufReader, Read};

use ddpipe_plugin::prelude::*;
use zip::ZipArchive;

use self::npy::{Axis, Npy, shape};
use crate::files;

const MAX_CLASSES: usize = 1_000_000;

type Archive = ZipArchive<BufReader<fs::File>>;

/// Your own data, from a NumPy file that holds `x_train`, `y_train`, `x_test` and `y_test`.
///
/// Inputs are used as they are, with no scaling. They are `[n, features]`, `[n, height, width]` or images with
/// channels. Integer targets are labels, counted from 0; float targets, `[n]` or `[n, outputs]`, mean regression.
#[derive(Deserialize, JsonSchema)]
pub struct Npz {
    /// A file written by `numpy.savez` or `numpy.savez_compressed`.
    path: File,
    /// Where images have their channels: first ("nchw", the default) or last ("nhwc").
    layout: Option<Layout>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Layout {
    Nchw,
    Nhwc,
}

impl Npz {
    fn bad(&self, cause: impl Display) -> Error {
        Error::input(format!("{}: {cause}", self.path.0.display())).at("path")
    }

    fn open(&self) -> Result<Archive> {
        let file = files::open(&self.path.0, u64::MAX).map_err(|error| error.at("path"))?;
        ZipArchive::new(BufReader::new(file)).map_err(|_| self.bad("it is cut short, or wasn't written by numpy.savez"))
    }

    /// Opens an array, and names it in any error from `read`.
    fn array<T>(
        &self,
        archive: &mut Archive,
        name: &str,
        read: impl FnOnce(Npy<&mut dyn Read>) -> Result<T, String>,
    ) -> Result<T> {
        let Some(index) = archive.index_for_name(&format!("{name}.npy")) else {
            let names: Vec<_> = archive.file_names().flatten().map(|name| name.replace(".npy", "")).collect();
            return Err(self.bad(format!("there is no `{name}`, only [{}]", names.join(", "))));
        };
        let mut entry = archive.by_index(index).map_err(|error| self.bad(error))?;
        let length = entry.size();
        Npy::open(&mut entry as &mut dyn Read, length)
            .and_then(read)
            .map_err(|cause| self.bad(format!("`{name}` {cause}")))
    }

    fn inputs(&self, npy: Npy<impl Read>, host: &dyn Host) -> Result<Array, String> {
        let stored = npy.axes();
        let axes = match (&stored[..], self.layout) {
            (&[n], _) => vec![n, Axis::SINGLE],
            (&[n, features], _) => vec![n, features],
            (&[n, height, width], _) => vec![n, Axis::SINGLE, height, width],
            (&[n, height, width, channels], Some(Layout::Nhwc)) => vec![n, channels, height, width],
            (&[_, first, _, last], None) if first.size > 4 && last.size <= 4 => {
                let shape = shape(&stored);
                return Err(format!(
                    "has the shape {shape:?}, so its channels may come last; set `layout` to \"nhwc\" or \"nchw\""
                ));
            }
            ([_, _, _, _], _) => stored,
            _ => {
                return Err(format!("has the shape {:?}; expected 1 to 4 dimensions", shape(&stored)));
            }
        };
        if host.checking() { Ok(Array::outline(npy.dtype(), shape(&axes))) } else { npy.store(&axes, host) }
    }

    /// A split, and the number of classes that its labels imply.
    fn split(&self, archive: &mut Archive, name: &str, host: &dyn Host) -> Result<(Split, Option<usize>)> {
        let inputs = self.array(archive, &format!("x_{name}"), |npy| self.inputs(npy, host))?;
        let (targets, classes) = self.array(archive, &format!("y_{name}"), |npy| targets(npy, host))?;
        let (xs, ys) = (inputs.shape[0], targets.shape[0]);
        if xs != ys {
            return Err(self.bad(format!("`x_{name}` has {xs} rows, but `y_{name}` has {ys}")));
        }
        Ok((Split { inputs, rows: None, targets }, classes))
    }
}

fn targets(npy: Npy<impl Read>, host: &dyn Host) -> Result<(Array, Option<usize>), String> {
    let stored = npy.axes();
    match (&stored[..], npy.holds_floats()) {
        (&[n], true) => Ok((npy.store(&[n, Axis::SINGLE], host)?, None)),
        ([_, _], true) => Ok((npy.store(&stored, host)?, None)),
        (&[n] | &[n, Axis { size: 1, .. }], false) => {
            let values = npy.store(&[n], host)?.to_f64(host).map_err(|error| error.message)?;
            if let Some(row) = values.iter().position(|label| !(0.0..MAX_CLASSES as f64).contains(label)) {
                return Err(format!(
                    "has the label {} in row {row}; labels go from 0 to under {MAX_CLASSES}, and regression needs floats",
                    values[row]
                ));
            }
            let labels: Vec<u32> = values.iter().map(|&label| label as u32).collect();
            let classes = labels.iter().max().map(|&largest| largest as usize + 1);
            Ok((Array::new(host, [n.size], &labels), classes))
        }
        _ => Err(format!("has the shape {:?}; expected a label or a row of floats for each example", shape(&stored))),
    }
}

impl Node for Npz {
    const NAME: &str = "npz";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let mut archive = self.open()?;
        let (train, train_classes) = self.split(&mut archive, "train", host)?;
        let (test, test_classes) = self.split(&mut archive, "test", host)?;
        if train_classes.is_some() != test_classes.is_some() {
            return Err(self.bad("one of `y_train` and `y_test` holds integer labels, but the other holds floats"));
        }
        for (letter, train, test) in [("x", &train.inputs, &test.inputs), ("y", &train.targets, &test.targets)] {
            let (train, test) = (&train.shape[1..], &test.shape[1..]);
            if train != test {
                return Err(
                    self.bad(format!("a row of `{letter}_train` is {train:?}, but of `{letter}_test` {test:?}"))
                );
            }
        }
        Ok(Data {
            train,
            validation: None,
            test,
            classes: train_classes.max(test_classes),
            normalisation: None,
            facts: Default::default(),
            about: vec![files::title(&self.path.0)],
        })
    }
}
