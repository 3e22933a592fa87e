// Turns products back into an image: result[c, tile] = matrix · source[·, c, tile] · matrixᵀ + bias[c].
//
// source  [6][6][CHANNELS][DOWN][ACROSS][BATCH]
// result  [CHANNELS][HEIGHT][WIDTH][BATCH]
//
// Tiles: a thread writes 4×4 pixels of one example. Grid: threads cover the ITEMS of one of the 36 planes.

#from "common/winograd.wgsl" import read_planes, sandwich

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
{{ read_planes() }}
{{ sandwich(matrix) }}
    let example = item % BATCH;
    let tile = item / BATCH;
    let channel = tile / (DOWN * ACROSS);
    let top = tile / ACROSS % DOWN * 4;
    let left = tile % ACROSS * 4;
    let offset = {{ "bias(channel)" if BIAS else "0.0" }};
    let used = example < examples();
#for i in range(4)
#for j in range(4)
    if (HEIGHT % 4 == 0 || top + {{ i }} < HEIGHT) && (WIDTH % 4 == 0 || left + {{ j }} < WIDTH) {
        let pixel = (channel * HEIGHT + top + {{ i }}) * WIDTH + left + {{ j }};
        store(pixel * BATCH + example, select(0.0, out_{{ i }}_{{ j }} + offset, used));
    }
#endfor
#endfor
}
