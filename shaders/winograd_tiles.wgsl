// Transforms each tile of an image: result[·, c, tile] = matrix · source[c, tile] · matrixᵀ. Tiles lie
// four pixels apart, start PADDING before the image, and are as large as the matrix has columns.
//
// source  [CHANNELS][HEIGHT][WIDTH][BATCH]
// result  [6][6][CHANNELS][DOWN][ACROSS][BATCH]
//
// Tiles: a thread takes one tile of one example. Grid: threads cover the ITEMS of one of the 36 planes.

#from "common/winograd.wgsl" import sandwich

fn fetch(channel: u32, y: u32, x: u32, example: u32) -> f32 {
    var value = 0.0;
    // Coordinates before the image have wrapped round to large ones.
    if y < HEIGHT && x < WIDTH {
        value = source(((channel * HEIGHT + y) * WIDTH + x) * BATCH + example);
    }
    return value;
}

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
    let tile = item / BATCH;
    let top = tile / ACROSS % DOWN * 4 - PADDING;
    let left = tile % ACROSS * 4 - PADDING;
#for i in range(matrix[0] | length)
#for j in range(matrix[0] | length)
    let in_{{ i }}_{{ j }} = fetch(tile / (DOWN * ACROSS), top + {{ i }}, left + {{ j }}, item % BATCH);
#endfor
#endfor
{{ sandwich(matrix) }}
#for plane in range(36)
    store({{ plane }} * ITEMS + item, out_{{ plane // 6 }}_{{ plane % 6 }});
#endfor
}
