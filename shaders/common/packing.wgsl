// A packed tensor is [matrices][blocks down][blocks across][SIDE][SIDE] of f16, so that a cooperative
// load reads one run of memory. It is scaled so that its largest magnitude is from 2¹⁴ to 2¹⁵.

enable f16;

// The power of two that undoes that scaling, as a biased exponent. It and its inverse are both normal.
fn shrinking_exponent(largest: f32) -> u32 { return clamp(extractBits(bitcast<u32>(largest), 23, 8), 15, 254) - 14; }

fn unpacking_factor(largest: f32) -> f32 { return bitcast<f32>(shrinking_exponent(largest) << 23); }
fn packing_factor(largest: f32) -> f32 { return bitcast<f32>((254 - shrinking_exponent(largest)) << 23); }
