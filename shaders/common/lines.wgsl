// Lines of a convolution's sum: SPAN taps side by side, for a strip of pixels that starts at (x, y).

const LINES_PER_ROW = KERNEL_WIDTH / SPAN;

struct Line {
    // Whether it adds anything. If not, it still lies within the source.
    live: bool,
    // The index of its row's first pixel, and the column of its first load.
    row: u32,
    left: i32,
}

// Lines past the last aren't live, unless `whole` says that nothing they add is kept.
fn locate(unclamped: u32, whole: bool, origin: u32, y: u32, x: u32) -> Line {
    let line = min(unclamped, LINES - 1);
    let tap = vec2i(vec2(line % LINES_PER_ROW * SPAN, line / LINES_PER_ROW % KERNEL_HEIGHT));
    var live = whole || unclamped < LINES;
#if TRANSPOSED
    let spread = vec2i(vec2(x, y)) + vec2(PADDING - BACK, PADDING) - tap;
    let at = spread / STRIDE;
    live &= all(at * STRIDE == spread);
    live &= (KERNEL_HEIGHT == 1 && PADDING == 0 && STRIDE == 1) || u32(at.y) < SOURCE_HEIGHT;
#else
    let at = vec2i(vec2(x, y)) * STRIDE + tap - PADDING;
    live &= PADDING == 0 || u32(at.y) < SOURCE_HEIGHT;
#endif
    let row = line / (LINES_PER_ROW * KERNEL_HEIGHT) * SOURCE_HEIGHT + u32(clamp(at.y, 0, SOURCE_HEIGHT - 1));
    return Line(live, origin + row * (SOURCE_WIDTH * QUADS), at.x);
}

// Zero beyond the row's ends, or if it isn't `wanted`.
fn fetch(line: Line, load: i32, wanted: bool) -> vec4f {
    let x = u32(line.left + load);
    var value = vec4f();
    // The first test of the edges is settled when compiling, and spares the loads that never meet one.
    if wanted & ((LEFTMOST + load >= 0 && RIGHTMOST + load < SOURCE_WIDTH) || x < SOURCE_WIDTH) {
        value = source(line.row + x * QUADS);
    }
    return value;
}
