// Scales a tensor and rounds it to f16, as matrices padded with zeros.
//
// source  [ROWS][MATRICES][QUADS] if BATCHED, else [ROWS][COLUMNS][MATRICES]
// result  [MATRICES][BLOCKS_DOWN][BLOCKS_ACROSS] blocks
//
// Tiles: a thread takes four columns of a row. Grid: threads cover the result in order.

#include "common/packing.wgsl"

const QUADS = BLOCKS_ACROSS * SIDE / 4;

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
    let block = item / (SIDE * SIDE / 4);
    let quad = block % BLOCKS_ACROSS * (SIDE / 4) + item % (SIDE / 4);
    let row = block / BLOCKS_ACROSS % BLOCKS_DOWN * SIDE + item / (SIDE / 4) % SIDE;
    let matrix = block / (BLOCKS_ACROSS * BLOCKS_DOWN);
    var values = vec4f();
    if row < ROWS {
#if BATCHED
        values = source((row * MATRICES + matrix) * QUADS + quad);
#else
        let columns = 4 * quad + vec4u(0, 1, 2, 3);
        let at = (row * COLUMNS + min(columns, vec4(COLUMNS - 1))) * MATRICES + matrix;
        values = select(values, vec4(source(at.x), source(at.y), source(at.z), source(at.w)), columns < vec4(COLUMNS));
#endif
    }
    store(item, vec4h(values * packing_factor(largest(0))));
}
