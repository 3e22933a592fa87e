// An expression's value at one element, for four examples if it is BATCHED.

alias Value = {{ "vec4f" if BATCHED else "f32" }};
alias Bits = {{ "vec4u" if BATCHED else "u32" }};

// Chris Wellons's `lowbias32`, as in the host's `uniform`.
fn mixed(input: Bits) -> Bits {
    var bits = (input ^ (input >> Bits(16))) * 0x7feb352du;
    bits = (bits ^ (bits >> Bits(15))) * 0x846ca68bu;
    return bits ^ (bits >> Bits(16));
}

fn random(stream: u32, index: Bits) -> Value {
    let key = Bits(random_key());
    return Value(mixed(mixed(index ^ key) + mixed(key + stream)) >> Bits(8)) / 16777216.0;
}

// As a call, it keeps constant expressions, which may not overflow, out of the generated code.
fn from_bits(bits: u32) -> Value { return Value(bitcast<f32>(bits)); }

fn truth(condition: {{ "vec4<bool>" if BATCHED else "bool" }}) -> Value { return select(Value(0), Value(1), condition); }

fn relu(a: Value) -> Value { return select(a, Value(0), a < Value(0)); }

fn sigmoid(a: Value) -> Value { return 1 / (1 + exp(-a)); }

// Drivers build tanh from exponentials, which overflow for large arguments and cancel for small ones.
fn safe_tanh(a: Value) -> Value {
    let square = a * a;
    let series = a * (1 + square * (-1.0 / 3 + square * (2.0 / 15 + square * (-17.0 / 315 + square * 62.0 / 2835))));
    return select(select(tanh(a), sign(a), square > Value(100)), series, square < Value(0.0625));
}

// `outer` counts through the dimensions that are kept, and `inner` through those that are reduced.
#for code in codes
fn evaluate_{{ loop.index0 }}(outer: u32, inner: u32, quad: u32) -> Value {
#for line in code
    let v{{ loop.index0 }} = {{ line }};
#endfor
    return v{{ code | length - 1 }};
}
#endfor
