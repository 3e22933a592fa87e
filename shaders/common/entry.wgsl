// Follows every kernel: its constants, its buffers, and an entry point that calls `run(group, thread)`.
//
// Lines that start with a hash, and doubled braces, are MiniJinja's. Numbers named in capitals are
// both template variables and WGSL constants.
//
// An operand `x` is read with `x(index)`, within the member's own part of its buffer. The last
// operands are outputs, written with `store_x(index, value)`; plain `store` writes the very last.
//
// A batched tensor is [elements][QUADS] vectors of four examples. Whatever writes one puts zeros in
// the lanes past the step's examples, so sums of products need no mask.
//
// Grid: x and y together number the GROUPS workgroups, and z is the member's place in the step.

#for name, value in constants
const {{ name }} = {{ value }};
#endfor

// The `step.rs` module describes the words.
@group(0) @binding(0) var<storage, read> step_words: array<u32>;
// The distance between members in each operand's buffer, in vectors.
@group(0) @binding(1) var<uniform> member_strides: array<vec4u, 8>;

#for name, element, _ in operands
#set written = loop.revindex <= outputs
@group(0) @binding({{ loop.index + 1 }})
var<storage, {{ "read_write" if written else "read" }}> {{ name }}_buffer: array<{{ element }}>;
var<private> {{ name }}_start: u32;
fn {{ name }}(index: u32) -> {{ element }} { return {{ name }}_buffer[{{ name }}_start + index]; }
#if written
fn store_{{ name }}(index: u32, value: {{ element }}) { {{ name }}_buffer[{{ name }}_start + index] = value; }
#endif
#if loop.last
fn store(index: u32, value: {{ element }}) { store_{{ name }}(index, value); }
#endif
#endfor

var<private> record: u32;

fn examples() -> u32 { return step_words[0]; }
fn random_key() -> u32 { return step_words[record + 1]; }
fn scalar(index: u32) -> f32 { return bitcast<f32>(step_words[record + 2 + index]); }
fn pick_word(index: u32) -> u32 { return step_words[record + step_words[2] + index]; }

fn examples_of(quad: u32) -> vec4u { return 4 * quad + vec4u(0, 1, 2, 3); }
fn present(quad: u32) -> vec4<bool> { return examples_of(quad) < vec4(examples()); }
fn masked(quad: u32, value: vec4f) -> vec4f { return select(vec4f(), value, present(quad)); }
fn lane_sum(value: vec4f) -> f32 { return (value.x + value.y) + (value.z + value.w); }
fn add_products(sum: f32, a: vec4f, b: vec4f) -> f32 {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) thread: u32) {
    record = HEADER_WORDS + place.z * step_words[1];
    let slot = step_words[record];
#for name, _, bytes in operands
    {{ name }}_start = slot * member_strides[{{ loop.index0 // 4 }}][{{ loop.index0 % 4 }}] * {{ 16 // bytes }};
#endfor
    let group = place.y * GRID_WIDTH + place.x;
    if group < GROUPS {
        run(group, thread);
    }
}
