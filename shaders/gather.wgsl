// Copies the picked rows into a batch, shifted, flipped and rescaled:
//   result[c, y, x] = row[c, y + shift.y, mirrored(x) + shift.x] · affine[0, c] + affine[1, c]
//
// rows    page number PAGE: [PAGE_ROWS][CHANNELS][HEIGHT][WIDTH], of bytes or floats
// affine  [2][CHANNELS]
// result  [CHANNELS][HEIGHT][WIDTH][BATCH]
//
// Tiles: a thread copies RUN elements of one example, if its row is on this page.
// Grid: threads cover [elements / RUN][BATCH].

const ELEMENTS = CHANNELS * HEIGHT * WIDTH;

fn row_value(index: u32) -> f32 {
#if BYTES
    return f32(extractBits(rows(index / 4), index % 4 * 8, 8));
#else
    return bitcast<f32>(rows(index));
#endif
}

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let example = item % BATCH;
    let first = item / BATCH * RUN;
    let end = min(first + RUN, ELEMENTS);
    if example >= examples() {
        for (var element = first; element < end; element++) {
            store(element * BATCH + example, 0.0);
        }
        return;
    }
    let row = pick_word(3 * example + {{ 0 if INPUTS else 1 }}) - PAGE * PAGE_ROWS;
    if row >= PAGE_ROWS {
        return;
    }
    let moves = {{ "i32(pick_word(3 * example + 2))" if INPUTS else "0i" }};
    let shift = vec2(extractBits(moves, 8, 8), extractBits(moves, 0, 8));
    let flip = extractBits(moves, 16, 8) != 0;

    for (var element = first; element < end; element++) {
        let channel = element / (HEIGHT * WIDTH);
        let x = element % WIDTH;
        let at = vec2u(vec2i(vec2(select(x, WIDTH - 1 - x, flip), element / WIDTH % HEIGHT)) + shift);
        var value = 0.0;
        if at.x < WIDTH && at.y < HEIGHT {
            value = row_value(row * ELEMENTS + (channel * HEIGHT + at.y) * WIDTH + at.x);
        }
#if AFFINE
        value = value * affine(channel) + affine(CHANNELS + channel);
#endif
        store(element * BATCH + example, value);
    }
}
