//! The two formats of a file of images. Errors are causes, to follow the file's name.

use serde_pickle::{DeOptions, HashableValue, Value};

use super::{IMAGE_SHAPE, Variant, nesting};

const IMAGE_BYTES: usize = IMAGE_SHAPE[0] * IMAGE_SHAPE[1] * IMAGE_SHAPE[2];

#[derive(Default)]
pub struct Images {
    pub pixels: Vec<u8>,
    pub labels: Vec<u32>,
}

impl Images {
    pub fn parse(name: &str, contents: Vec<u8>, variant: &Variant) -> Result<Self, String> {
        let images = if name.ends_with(".bin") { records(contents, variant) } else { pickle(&contents, variant) }?;
        if images.labels.is_empty() {
            return Err("holds no images".to_owned());
        }
        match images.labels.iter().find(|&&label| label as usize >= variant.classes) {
            Some(label) => Err(format!("has the label {label}, so it isn't {}", variant.title)),
            None => Ok(images),
        }
    }

    pub fn join(mut self, more: Self) -> Self {
        self.pixels.extend(more.pixels);
        self.labels.extend(more.labels);
        self
    }
}

fn records(mut contents: Vec<u8>, variant: &Variant) -> Result<Images, String> {
    let record = variant.label_bytes + IMAGE_BYTES;
    if !contents.len().is_multiple_of(record) {
        let (length, title) = (contents.len(), variant.title);
        return Err(format!("is cut short or isn't {title}: {length} bytes aren't whole records of {record}"));
    }
    let labels: Vec<u32> = contents.chunks(record).map(|record| record[variant.label_bytes - 1].into()).collect();
    for image in 0..labels.len() {
        contents.copy_within(image * record + variant.label_bytes..(image + 1) * record, image * IMAGE_BYTES);
    }
    contents.truncate(labels.len() * IMAGE_BYTES);
    Ok(Images { pixels: contents, labels })
}

/// Nothing in the pickle is called: a NumPy array comes out as the tuple of its state.
fn pickle(contents: &[u8], variant: &Variant) -> Result<Images, String> {
    if !nesting::is_plain(contents) {
        return Err("is cut short or isn't a pickle of plain data".to_owned());
    }
    let options = DeOptions::new().replace_unresolved_globals().keep_restore_state();
    let value = serde_pickle::value_from_slice(contents, options)
        .map_err(|error| format!("is cut short or isn't a pickle ({error})"))?;
    let Value::Dict(mut entries) = value else {
        return Err("isn't a pickled dictionary".to_owned());
    };
    // Python 2's strings are bytes.
    let mut take = |key: &str| {
        let found = entries.remove(&HashableValue::Bytes(key.into()));
        found.or_else(|| entries.remove(&HashableValue::String(key.into())))
    };
    let lacks = |what: &str| format!("has no {what}, so it isn't {}", variant.title);

    let labels = take(variant.label_key).and_then(|labels| serde_pickle::from_value::<Vec<u32>>(labels).ok());
    let labels = labels.ok_or_else(|| lacks(&format!("list of integers `{}`", variant.label_key)))?;
    let pixels = take("data").and_then(|array| array_bytes(array, labels.len()));
    let pixels = pixels.ok_or_else(|| lacks(&format!("`data` of {}×{IMAGE_BYTES} bytes", labels.len())))?;
    Ok(Images { pixels, labels })
}

/// The rows of an array with a row of bytes for each image.
fn array_bytes(array: Value, images: usize) -> Option<Vec<u8>> {
    let Value::Tuple(state) = array else { return None };
    if !state.contains(&Value::Tuple(vec![Value::I64(images as i64), Value::I64(IMAGE_BYTES as i64)])) {
        return None;
    }
    // Protocol 5 has a letter where the others have a flag.
    let column_major = state.contains(&Value::Bool(true)) || state.contains(&Value::String("F".to_owned()));
    let bytes = state.into_iter().find_map(|part| match part {
        Value::Bytes(bytes) if bytes.len() == images * IMAGE_BYTES => Some(bytes),
        _ => None,
    })?;
    let row = |image: usize| bytes[image..].iter().step_by(images).copied();
    Some(if column_major { (0..images).flat_map(row).collect() } else { bytes })
}
