// The gradient of a convolution's weight, as an implicit matrix product over pixels and examples:
//   result[m, c, ky, kx] = Σ dy[m, y, x] · source[c, y·STRIDE + ky − PADDING, x·STRIDE + kx − PADDING]
//
// source  [MATRICES][SOURCE_CHANNELS][SOURCE_HEIGHT][SOURCE_WIDTH][QUADS]
// dy      [MATRICES][CHANNELS][HEIGHT][WIDTH][QUADS]
// result  [SPLITS][MATRICES][CHANNELS][LINES][SPAN], where a line is SPAN taps side by side
//
// Tiles: a thread holds TILE channels by TILE_LINES lines. In each of ROUNDS rounds it adds an item:
// a strip of PIXELS pixels for four examples. A workgroup is BANDS by LINE_BANDS such tiles, with
// LANES threads to each, which take different items and add up their sums at the end.
//
// Grid: [SPLITS][MATRICES][CHANNEL_BLOCKS][LINE_BLOCKS].

#include "common/lines.wgsl"

const ITEMS = STRIPS * HEIGHT * QUADS;
const TILES = BANDS * LINE_BANDS;

// [TILE][TILES][LANES], with a gap after the lanes to spread them over the memory's banks.
var<workgroup> shares: array<f32, TILE * TILES * (LANES + 1)>;

// A tile's first channel and first line.
fn corner(group: u32, tile: u32) -> vec2u {
    let band = group / LINE_BLOCKS % CHANNEL_BLOCKS * BANDS + tile / LINE_BANDS;
    return vec2(band * TILE, (group % LINE_BLOCKS * LINE_BANDS + tile % LINE_BANDS) * TILE_LINES);
}

fn run(group: u32, thread: u32) {
    let part = group / (LINE_BLOCKS * CHANNEL_BLOCKS);
    let matrix = part % MATRICES;
    let first = corner(group, thread / LANES);
#for m in range(TILE)
    let plane_{{ m }} = (matrix * CHANNELS + min(first.x + {{ m }}, CHANNELS - 1)) * (HEIGHT * WIDTH * QUADS);
    {% for n in range(TILE_LINES * SPAN) %}var sum_{{ m }}_{{ n }} = 0.0; {% endfor +%}
#endfor

    let first_item = part / MATRICES * (ROUNDS * LANES);
    let end = min(first_item + ROUNDS * LANES, ITEMS);
    for (var item = first_item + thread % LANES; item < end; item += LANES) {
        // Items run down a strip for RUN quads at a time, so that the rows they share stay cached.
        let quad = item / (RUN * HEIGHT * STRIPS) * RUN + item % RUN;
        let y = item / RUN % HEIGHT;
        let x = item / (RUN * HEIGHT) % STRIPS * PIXELS;
        let origin = matrix * (SOURCE_CHANNELS * SOURCE_HEIGHT * SOURCE_WIDTH * QUADS) + quad;
        let pixel = (y * WIDTH + x) * QUADS + quad;
#for l in range(TILE_LINES)
        let line_{{ l }} = locate(first.y + {{ l }}, true, origin, y, x);
#endfor
#for p in range(PIXELS)
#for j in range(p * STRIDE, p * STRIDE + SPAN) if p == 0 or j >= (p - 1) * STRIDE + SPAN
        {% for l in range(TILE_LINES) %}let source_{{ l }}_{{ j }} = fetch(line_{{ l }}, {{ j }}, line_{{ l }}.live); {% endfor +%}
#endfor
        if WIDTH % PIXELS == 0 || x + {{ p }} < WIDTH {
#for m in range(TILE)
            let dy_{{ m }} = dy(plane_{{ m }} + pixel + {{ p }} * QUADS);
#for n in range(TILE_LINES * SPAN)
            sum_{{ m }}_{{ n }} = add_products(sum_{{ m }}_{{ n }}, dy_{{ m }}, source_{{ n // SPAN }}_{{ p * STRIDE + n % SPAN }});
#endfor
#endfor
        }
#endfor
    }

    let share = thread + thread / LANES;
#for n in range(TILE_LINES * SPAN)
    {% for m in range(TILE) %}shares[{{ m }} * TILES * (LANES + 1) + share] = sum_{{ m }}_{{ n }}; {% endfor +%}
    add_shares(group, thread, part, {{ n }});
#endfor
}

// Stores the nth tap of every tile.
fn add_shares(group: u32, thread: u32, part: u32, n: u32) {
    workgroupBarrier();
    for (var index = thread; index < TILE * TILES; index += THREADS) {
        var sum = 0.0;
        for (var lane = 0u; lane < LANES; lane++) {
            sum += shares[index * (LANES + 1) + lane];
        }
        let first = corner(group, index % TILES);
        let channel = first.x + index / TILES;
        let tap = first.y * SPAN + n;
        if channel < CHANNELS && tap < LINES * SPAN {
            store((part * CHANNELS + channel) * (LINES * SPAN) + tap, sum);
        }
    }
    workgroupBarrier();
}
