// The gradient of a 1×1 convolution's weight, a matrix product: result[m, c] = Σ dy[m, item] · source[c, item].
//
// source  [MATRICES][SOURCE_CHANNELS][ITEMS], an item being a pixel of four examples
// dy      [MATRICES][CHANNELS][ITEMS]
// result  [SPLITS][MATRICES][CHANNELS][SOURCE_CHANNELS]
//
// Tiles: a workgroup is DOWN by ACROSS threads, and each holds TILE_DOWN by TILE_ACROSS sums. They
// stage DEPTH items of both operands in workgroup memory, and meanwhile load the next into registers.
//
// Grid: [SPLITS][MATRICES][BLOCKS_DOWN][BLOCKS_ACROSS]; each split sums STAGES · DEPTH items.

#set copies = (DOWN * TILE_DOWN * DEPTH // THREADS, ACROSS * TILE_ACROSS * DEPTH // THREADS)
const HEIGHT = DOWN * TILE_DOWN;
const WIDTH = ACROSS * TILE_ACROSS;

// [DEPTH][dy's channels, then the source's]
var<workgroup> stage: array<vec4f, DEPTH * (HEIGHT + WIDTH)>;

// Each item's channels are shuffled in eights, so that the threads that stage them meet different banks.
fn staged(item: u32, channel: u32) -> u32 { return item * (HEIGHT + WIDTH) + (channel ^ (item * (8 / DEPTH))); }

fn exists(item: u32) -> bool { return SPLITS * STAGES * DEPTH == ITEMS || item < ITEMS; }

fn run(group: u32, thread: u32) {
    let part = group / (BLOCKS_DOWN * BLOCKS_ACROSS);
    let matrix = part % MATRICES;
    let top = group / BLOCKS_ACROSS % BLOCKS_DOWN * HEIGHT;
    let left = group % BLOCKS_ACROSS * WIDTH;
    // Threads sit in squares of four, which read either operand in pairs.
    let down = thread / (2 * ACROSS) * 2 + thread / 2 % 2;
    let across = thread / 4 % (ACROSS / 2) * 2 + thread % 2;

    var item = part / MATRICES * (STAGES * DEPTH) + thread % DEPTH;
    let copied = thread / DEPTH;
#set operands = [("dy", "CHANNELS", "top", 0), ("source", "SOURCE_CHANNELS", "left", "HEIGHT")]
#for name, channels, first, _ in operands
#for n in range(copies[loop.index0])
    let {{ name }}_row_{{ n }} = (matrix * {{ channels }} + min({{ first }} + copied + {{ n }} * THREADS / DEPTH, {{ channels }} - 1)) * ITEMS;
    var {{ name }}_next_{{ n }} = {{ name }}({{ name }}_row_{{ n }} + min(item, ITEMS - 1));
#endfor
#endfor
#for m in range(TILE_DOWN)
    {% for c in range(TILE_ACROSS) %}var sum_{{ m }}_{{ c }} = 0.0; {% endfor +%}
#endfor

    for (var round = 0u; round < STAGES; round++) {
        workgroupBarrier();
#for name, _, _, offset in operands
#for n in range(copies[loop.index0])
        stage[staged(thread % DEPTH, copied + {{ n }} * THREADS / DEPTH) + {{ offset }}] = select(vec4f(), {{ name }}_next_{{ n }}, exists(item));
#endfor
#endfor
        workgroupBarrier();
        item += DEPTH;
#for name, _, _, _ in operands
#for n in range(copies[loop.index0])
        {{ name }}_next_{{ n }} = {{ name }}({{ name }}_row_{{ n }} + min(item, ITEMS - 1));
#endfor
#endfor
        for (var depth = 0u; depth < DEPTH; depth++) {
#for c in range(TILE_ACROSS)
            let source_{{ c }} = stage[staged(depth, across) + HEIGHT + {{ c }} * ACROSS];
#endfor
#for m in range(TILE_DOWN)
            let dy_{{ m }} = stage[staged(depth, down) + {{ m }} * DOWN];
#for c in range(TILE_ACROSS)
            sum_{{ m }}_{{ c }} = add_products(sum_{{ m }}_{{ c }}, dy_{{ m }}, source_{{ c }});
#endfor
#endfor
        }
    }

#for m in range(TILE_DOWN)
#for c in range(TILE_ACROSS)
    put(part, top + down + {{ m }} * DOWN, left + across + {{ c }} * ACROSS, sum_{{ m }}_{{ c }});
#endfor
#endfor
}

fn put(part: u32, row: u32, column: u32, sum: f32) {
    if (CHANNELS % HEIGHT == 0 || row < CHANNELS) && (SOURCE_CHANNELS % WIDTH == 0 || column < SOURCE_CHANNELS) {
        store((part * CHANNELS + row) * SOURCE_CHANNELS + column, sum);
    }
}
