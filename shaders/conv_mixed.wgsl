// Any pass of a convolution, as sums of products of f16 cooperative matrices, in f32. With a matrix
// for each pixel, [channels][examples], and for each tap, [output channels][input channels]:
//   forward          y[pixel]  = bias + Σ weight[tap] · x[input_of(pixel, tap)]
//   input gradient   dx[input] = Σ weight[tap]ᵀ · dy[output_of(input, tap)]
//   weight gradient  dw[tap]   = Σ dy[pixel] · x[input_of(pixel, tap)]ᵀ
//
// left, right  packed; a product sums over DEPTH blocks
// result       [ROWS][MATRICES][QUADS], or for the weight's gradient [SPLITS][ROWS][COLUMNS][MATRICES]
// parts        [ROWS][MATRICES][TILES_ACROSS], if MOMENTS: see `moments.wgsl`
//
// Tiles: a workgroup is one subgroup, and holds TILE_DOWN by TILE_ACROSS blocks of one matrix. It loads
// operands straight from their buffers. Where subgroups are smaller than THREADS, they repeat each other.
//
// Grid: [SPLITS][MATRICES][TILES_ACROSS][TILES_DOWN]; each split sums ROUNDS of the TERMS.

enable wgpu_cooperative_matrix;
#include "common/packing.wgsl"

#set block = "coop_mat" ~ SIDE ~ "x" ~ SIDE
alias Left = {{ block }}<f16, A>;
alias Right = {{ block }}<f16, B>;
alias Sums = {{ block }}<f32, C>;

// A cooperative matrix's elements can only be reached through memory: [SIDE][STRIP].
const STRIP = TILE_ACROSS * SIDE;
var<workgroup> strip: array<f32, SIDE * STRIP>;

fn coordinates(index: u32, width: u32) -> vec2i { return vec2i(vec2(index % width, index / width)); }

// These two give a negative number for a pixel that doesn't exist.
fn input_of(output: u32, tap: u32) -> i32 {
    let at = coordinates(output, OUTPUT_WIDTH) * STRIDE + coordinates(tap, KERNEL_WIDTH) - PADDING;
    return select(-1, at.y * INPUT_WIDTH + at.x, all(vec2u(at) < vec2(INPUT_WIDTH, INPUT_HEIGHT)));
}

fn output_of(input: u32, tap: u32) -> i32 {
    let spread = coordinates(input, INPUT_WIDTH) + PADDING - coordinates(tap, KERNEL_WIDTH);
    let at = max(spread, vec2(0)) / STRIDE;
    return select(-1, at.y * OUTPUT_WIDTH + at.x, all(at * STRIDE == spread) && all(at < vec2(OUTPUT_WIDTH, OUTPUT_HEIGHT)));
}

// Where a block starts, in an operand with `outer` blocks along its dimension that isn't summed over.
fn block_at(matrix: u32, outer: u32, place: u32, depth: u32, summed_across: bool) -> u32 {
    let clamped = min(place, outer - 1);
    return (matrix * outer * DEPTH + select(depth * outer + clamped, clamped * DEPTH + depth, summed_across)) * (SIDE * SIDE);
}

fn run(group: u32, thread: u32) {
    let top = group % TILES_DOWN * TILE_DOWN;
    let first = group / TILES_DOWN % TILES_ACROSS * TILE_ACROSS;
    let matrix = group / (TILES_DOWN * TILES_ACROSS) % MATRICES;
    let split = group / (TILES_DOWN * TILES_ACROSS * MATRICES);
#for m in range(TILE_DOWN)
    {% for n in range(TILE_ACROSS) %}var sums_{{ m }}_{{ n }} = Sums(); {% endfor +%}
#endfor

    for (var term = split * ROUNDS; term < min((split + 1) * ROUNDS, TERMS); term++) {
        let partner = {{ "output_of(matrix, term)" if OF_INPUT else "input_of(term, matrix)" if OF_WEIGHT else "input_of(matrix, term)" }};
        if partner < 0 {
            continue;
        }
        for (var depth = 0u; depth < DEPTH; depth++) {
#for n in range(TILE_ACROSS)
            let right_{{ n }} = coopLoad{{ "T" if not OF_WEIGHT }}<Right>(&right_buffer[right_start + block_at(u32(partner), BLOCKS_ACROSS, first + {{ n }}, depth, {{ OF_WEIGHT | lower }})]);
#endfor
#for m in range(TILE_DOWN)
            let left_{{ m }} = coopLoad{{ "T" if not OF_INPUT }}<Left>(&left_buffer[left_start + block_at(term, BLOCKS_DOWN, top + {{ m }}, depth, !{{ OF_INPUT | lower }})]);
#for n in range(TILE_ACROSS)
            sums_{{ m }}_{{ n }} = coopMultiplyAdd(left_{{ m }}, right_{{ n }}, sums_{{ m }}_{{ n }});
#endfor
#endfor
        }
    }

#for m in range(TILE_DOWN)
#for n in range(TILE_ACROSS)
    coopStoreT(sums_{{ m }}_{{ n }}, &strip[{{ n * SIDE }}], {{ TILE_ACROSS * SIDE }}u);
#endfor
    store_strip(thread, split, matrix, (top + {{ m }}) * SIDE, first * SIDE);
#endfor
}

fn store_strip(thread: u32, split: u32, matrix: u32, top: u32, first: u32) {
    const WIDTH = {{ 1 if OF_WEIGHT else 4 }};
    let factor = unpacking_factor(left_largest(0)) * unpacking_factor(right_largest(0));
    workgroupBarrier();
    for (var at = WIDTH * thread; at < SIDE * STRIP; at += WIDTH * THREADS) {
        let row = top + at / STRIP;
        let column = first + at % STRIP;
        if row < ROWS && column < COLUMNS {
#if OF_WEIGHT
            store(((split * ROWS + row) * COLUMNS + column) * MATRICES + matrix, strip[at] * factor);
#else
            let sums = vec4(strip[at], strip[at + 1], strip[at + 2], strip[at + 3]);
            store((row * MATRICES + matrix) * (COLUMNS / 4) + column / 4, masked(column / 4, sums * factor{{ " + bias(row)" if BIAS }}));
#endif
        }
    }
#if MOMENTS
    let count = min(max(examples(), first) - first, STRIP);
    for (var own = thread; own < SIDE && top + own < ROWS; own += THREADS) {
        let pivot = strip[own * STRIP];
        var sums = vec2f();
        for (var turn = 0u; turn < STRIP; turn++) {
            // Each thread starts in a different bank.
            let column = (own + turn) % STRIP;
            let d = select(0.0, (strip[own * STRIP + column] - pivot) * factor, column < count);
            sums += vec2(d, d * d);
        }
        let part = vec4(sums, f32(count), pivot * factor{{ " + bias(top + own)" if BIAS }});
        store_parts(((top + own) * MATRICES + matrix) * TILES_ACROSS + first / STRIP, part);
    }
#endif
    workgroupBarrier();
}
