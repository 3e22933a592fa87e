//! Hashes of anything that has a JSON form.

use blake3::{Hash, Hasher};
use serde::Serialize;

/// Adds a value to a hash, so that it can't run into the next.
pub fn feed(hasher: &mut Hasher, value: &impl Serialize) {
    hasher.update(&serde_json::to_vec(value).expect("its maps have text as keys")).update(b"\n");
}

pub fn digest(value: &impl Serialize) -> Hash {
    let mut hasher = Hasher::new();
    feed(&mut hasher, value);
    hasher.finalize()
}
