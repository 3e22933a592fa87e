//! Gathers a group's data for the device, and says which rows make each batch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ddpipe_plugin::prelude::*;

use crate::Training;
use crate::backend::{Dataset, Pick, Rows};

/// Where one member's examples are in the group's dataset.
pub struct Examples {
    splits: Vec<Vec<Pick>>,
    /// An epoch, and its order.
    order: Option<(u64, Vec<u32>)>,
}

/// Rows, with each array included once however many members use it.
struct Collector<'a> {
    rows: Rows<'a>,
    first_rows: HashMap<&'a Array, u32>,
    count: usize,
    dtype: Dtype,
}

impl<'a> Collector<'a> {
    fn new(example: &Array, dtype: Dtype) -> Self {
        let rows = Rows { parts: Vec::new(), row_bytes: example.elements() / example.shape[0] * dtype.bytes() };
        Self { rows, first_rows: HashMap::new(), count: 0, dtype }
    }

    /// Returns the number of the array's first row.
    fn add(&mut self, array: &'a Array, host: &'a dyn Host) -> Result<u32> {
        if let Some(&first) = self.first_rows.get(array) {
            return Ok(first);
        }
        self.rows.parts.push(if array.dtype == self.dtype {
            array.bytes(host)?
        } else {
            let narrowed: Vec<f32> = array.to_f64(host)?.into_iter().map(|value| value as f32).collect();
            Arc::new(AlignedBytes::from(bytemuck::cast_slice(&narrowed)))
        });
        let first = self.count as u32;
        self.count += array.shape[0];
        self.first_rows.insert(array, first);
        Ok(first)
    }
}

fn input_dtype(training: &Training) -> Dtype {
    if training.blueprint.settings.byte_inputs { Dtype::U8 } else { Dtype::F32 }
}

/// The size of a training's data on the device.
pub fn data_bytes(training: &Training) -> usize {
    let arrays = training
        .own
        .splits
        .iter()
        .flat_map(|split| [(&split.inputs, input_dtype(training)), (&split.targets, Dtype::F32)]);
    arrays.collect::<HashMap<_, _>>().into_iter().map(|(array, dtype)| array.elements() * dtype.bytes()).sum()
}

/// The trainings share a blueprint.
pub fn collect<'a>(trainings: &[&'a Training], host: &'a dyn Host) -> Result<(Dataset<'a>, Vec<Examples>)> {
    let first = &trainings[0].own.splits[0];
    let mut inputs = Collector::new(&first.inputs, input_dtype(trainings[0]));
    let mut targets = Collector::new(&first.targets, Dtype::F32);
    let mut picks = |split: &'a Split| {
        let (first_input, first_target) = (inputs.add(&split.inputs, host)?, targets.add(&split.targets, host)?);
        let pick = |(row, target_row)| Pick { input_row: first_input + row, target_row, ..Pick::default() };
        Ok(split.input_rows(host)?.into_iter().zip(first_target..).map(pick).collect())
    };
    let examples = trainings
        .iter()
        .map(|training| {
            Ok(Examples { splits: training.own.splits.iter().map(&mut picks).collect::<Result<_>>()?, order: None })
        })
        .collect::<Result<_>>()?;
    Ok((Dataset { inputs: inputs.rows, targets: targets.rows }, examples))
}

impl Examples {
    /// Some examples of a split, as they are.
    pub fn plain(&self, split: usize, examples: Range<usize>) -> Vec<Pick> {
        self.splits[split][examples].to_vec()
    }

    /// The batch that `step` trains on.
    pub fn batch(&mut self, training: &Training, step: u64) -> Vec<Pick> {
        let (own, all) = (&training.own, &self.splits[0]);
        let (batch_size, steps_per_epoch) =
            (training.blueprint.settings.batch_size, training.blueprint.steps_per_epoch());
        let (epoch, start) = (step / steps_per_epoch, (step % steps_per_epoch) as usize * batch_size);
        if own.shuffle && self.order.as_ref().is_none_or(|&(current, _)| current != epoch) {
            self.order = Some((epoch, Random::new(own.seed, "batch order").stream(epoch).permutation(all.len())));
        }
        let random = Random::new(own.seed, "augment").stream(step);
        let crop = usize::from(own.augment.crop);
        let pick = |place: usize| {
            let draw = |which: u64, bound: usize| random.below(3 * place as u64 + which, bound);
            Pick {
                shift: [0, 1].map(|axis| (draw(axis, 2 * crop + 1) as isize - crop as isize) as i8),
                flip: own.augment.flip && draw(2, 2) == 1,
                ..all[self.order.as_ref().map_or(place, |(_, order)| order[place] as usize)]
            }
        };
        (start..all.len().min(start + batch_size)).map(pick).collect()
    }
}
