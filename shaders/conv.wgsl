// Convolution as an implicit matrix product, or with TRANSPOSED the gradient of its input:
//   result[m, y, x] = bias[m] + Σ weight[m, c, ky, kx] · source[c, y·STRIDE + ky − PADDING, x·STRIDE + kx − PADDING]
//   result[m, y, x] = Σ weight[c, m, ky, kx] · source[c, (y + PADDING − ky) / STRIDE, (x + PADDING − kx) / STRIDE]
//
// source  [MATRICES][SOURCE_CHANNELS][SOURCE_HEIGHT][SOURCE_WIDTH][QUADS]
// weight  [MATRICES], each in PyTorch's layout
// result  [SPLITS][MATRICES][CHANNELS][HEIGHT][WIDTH][QUADS]
// parts   [CHANNELS][COLUMN_BLOCKS], if MOMENTS: see `moments.wgsl`, whose pass over the result they save
//
// Tiles: a thread holds TILE channels of a strip of PIXELS pixels for four examples. The sum runs
// over LINES lines, each of SPAN taps side by side, which share their loads. A workgroup is BANDS
// bands of channels by COLUMNS threads, and keeps DEPTH lines of weights in its memory. The source
// goes straight to registers, AHEAD lines before it is needed.
//
// Grid: [SPLITS][MATRICES][COLUMN_BLOCKS][CHANNEL_BLOCKS]; each split sums STAGES · DEPTH lines.

#include "common/lines.wgsl"

const TAPS = KERNEL_HEIGHT * KERNEL_WIDTH;
const STAGE_TAPS = DEPTH * SPAN;
const FOURS = BANDS * TILE / 4;
const WHOLE = SPLITS * STAGES * DEPTH == LINES;
const ALL_COLUMNS = STRIPS * HEIGHT * QUADS;

// Four channels to a vector, ordered so that neighbouring threads copy neighbouring weights.
var<workgroup> stage: array<vec4f, FOURS * STAGE_TAPS>;
const FOUR_STRIDE = select(STAGE_TAPS, 1, {{ "TAPS == 1" if TRANSPOSED else "false" }});
const TAP_STRIDE = select(1, FOURS, FOUR_STRIDE == 1);

fn stage_weights(thread: u32, matrix: u32, first_channel: u32, first_line: u32) {
    for (var index = thread; index < FOURS * STAGE_TAPS; index += THREADS) {
        let channels = min(first_channel + index / FOUR_STRIDE % FOURS * 4 + vec4u(0, 1, 2, 3), vec4(CHANNELS - 1));
        let tap = min(first_line * SPAN + index / TAP_STRIDE % STAGE_TAPS, LINES * SPAN - 1);
#if TRANSPOSED
        let within = (tap / TAPS * CHANNELS + channels) * TAPS + tap % TAPS;
#else
        let within = channels * (LINES * SPAN) + tap;
#endif
        let at = matrix * (CHANNELS * LINES * SPAN) + within;
        stage[index] = vec4(weight(at.x), weight(at.y), weight(at.z), weight(at.w));
    }
}

fn run(group: u32, thread: u32) {
    let first_channel = group % CHANNEL_BLOCKS * (BANDS * TILE);
    let own_column = group / CHANNEL_BLOCKS % COLUMN_BLOCKS * COLUMNS + thread % COLUMNS;
    let part = group / (CHANNEL_BLOCKS * COLUMN_BLOCKS);
    let matrix = part % MATRICES;
    let split = part / MATRICES;
    let band = thread / COLUMNS;

    let column = min(own_column, ALL_COLUMNS - 1);
    let quad = column % QUADS;
    let y = column / QUADS % HEIGHT;
    let x = column / (QUADS * HEIGHT) * PIXELS;
    let origin = matrix * (SOURCE_CHANNELS * SOURCE_HEIGHT * SOURCE_WIDTH * QUADS) + quad;

#for m in range(TILE)
    {% for p in range(PIXELS) %}var sum_{{ m }}_{{ p }} = vec4f(); {% endfor +%}
#endfor
    var first_line = split * (STAGES * DEPTH);
#for a in range(AHEAD)
    var line_{{ a }} = locate(first_line + {{ a }}, WHOLE, origin, y, x);
    {% for j in range(LOADS) %}var source_{{ a }}_{{ j }} = fetch(line_{{ a }}, {{ j }}, true); {% endfor +%}
#endfor

    for (var round = 0u; round < STAGES; round++) {
        workgroupBarrier();
        stage_weights(thread, matrix, first_channel, first_line);
        workgroupBarrier();
        for (var line = 0u; line < DEPTH; line += AHEAD) {
            let taps = band * (TILE / 4 * FOUR_STRIDE) + line * (SPAN * TAP_STRIDE);
#for a in range(AHEAD)
            if line_{{ a }}.live {
#for t in range(SPAN)
#for four in range(TILE // 4)
                {
                    let w = stage[taps + {{ four }} * FOUR_STRIDE + {{ a * SPAN + t }} * TAP_STRIDE];
#for p in range(PIXELS)
#set spread = p - t + BACK
#if not TRANSPOSED or spread % STRIDE == 0
#set j = spread // STRIDE if TRANSPOSED else p * STRIDE + t
#for i in range(4)
#set sum = "sum_" ~ (4 * four + i) ~ "_" ~ p
                    {{ sum }} = fma(vec4(w[{{ i }}]), source_{{ a }}_{{ j }}, {{ sum }});
#endfor
#endif
#endfor
                }
#endfor
#endfor
            }
            line_{{ a }} = locate(first_line + line + AHEAD + {{ a }}, WHOLE, origin, y, x);
            {% for j in range(LOADS) %}source_{{ a }}_{{ j }} = fetch(line_{{ a }}, {{ j }}, true); {% endfor +%}
#endfor
        }
        first_line += DEPTH;
    }

#for p in range(PIXELS)
    let kept_{{ p }} = own_column < ALL_COLUMNS && (WIDTH % PIXELS == 0 || x + {{ p }} < WIDTH);
#endfor
    let lanes = present(quad);
#for m in range(TILE)
    {
        let channel = first_channel + band * TILE + {{ m }};
        if CHANNELS % (BANDS * TILE) == 0 || channel < CHANNELS {
            let at = (((part * CHANNELS + channel) * HEIGHT + y) * WIDTH + x) * QUADS + quad;
            let offset = {{ "select(0.0, bias(channel), split == 0)" if BIAS else "0.0" }};
#for p in range(PIXELS)
            sum_{{ m }}_{{ p }} += offset;
            if kept_{{ p }} {
                store(at + {{ p }} * QUADS, select(vec4f(), sum_{{ m }}_{{ p }}, lanes));
            }
#endfor
        }
    }
#endfor
#if MOMENTS

    // The pivots come from a thread that has an example, if any has.
    let block = group / CHANNEL_BLOCKS % COLUMN_BLOCKS;
    let first_quad = block * COLUMNS % QUADS;
    if thread % COLUMNS == select(min(QUADS - first_quad, COLUMNS - 1), 0, present(first_quad).x) {
        {% for m in range(TILE) %}pivots[band * TILE + {{ m }}] = sum_{{ m }}_0.x; {% endfor +%}
    }
    workgroupBarrier();
#for four in range(TILE // 4)
    {
        var own = mat4x3f();
#for i in range(4)
#for p in range(PIXELS)
        own[{{ i }}] += tally(sum_{{ 4 * four + i }}_{{ p }} - pivots[band * TILE + {{ 4 * four + i }}], lanes & vec4(kept_{{ p }}));
#endfor
#endfor
        store_part(thread, transpose(own), first_channel, band * TILE + {{ 4 * four }}, block);
    }
#endfor
#endif
}
#if MOMENTS

// Σ d, Σ d² and the count, for four channels.
alias Total = mat3x4f;
const TEAM = COLUMNS;
const TEAM_STRIDE = 1;

fn combine(a: Total, b: Total) -> Total { return a + b; }

#include "common/team.wgsl"

var<workgroup> pivots: array<f32, BANDS * TILE>;

fn tally(offsets: vec4f, counted: vec4<bool>) -> vec3f {
    let d = select(vec4f(), offsets, counted);
    return vec3(lane_sum(d), dot(d, d), lane_sum(vec4f(counted)));
}

fn store_part(thread: u32, own: Total, first_channel: u32, first: u32, block: u32) {
    let sums = transpose(team_total(thread, own));
#for i in range(4)
    if thread % COLUMNS == 0 && first_channel + first + {{ i }} < CHANNELS {
        store_parts((first_channel + first + {{ i }}) * COLUMN_BLOCKS + block, vec4(sums[{{ i }}], pivots[first + {{ i }}]));
    }
#endfor
}
#endif
