// What the normalisation kernels share. An item is a pooling window of four examples.
//
// x        [CHANNELS][HEIGHT][WIDTH][QUADS]
// moments  [2][CHANNELS]; weight and bias [CHANNELS]
// y, dy    [CHANNELS][POOLED_HEIGHT][POOLED_WIDTH][QUADS]
//
// Tiles: a thread takes ROUNDS items of one channel. Grid: [CHANNELS][CHUNKS].

const POOLED_HEIGHT = HEIGHT / WINDOW_HEIGHT;
const POOLED_WIDTH = WIDTH / WINDOW_WIDTH;
const WINDOW = WINDOW_HEIGHT * WINDOW_WIDTH;

fn item_of(group: u32, thread: u32, round: u32) -> u32 {
    return (group % CHUNKS * ROUNDS + round) * THREADS + thread;
}

fn exists(item: u32) -> bool { return CHUNKS * ROUNDS * THREADS == ITEMS || item < ITEMS; }

struct Channel { index: u32, mean: f32, scale: f32, weight: f32, bias: f32 }

fn channel_of(group: u32) -> Channel {
    let index = group / CHUNKS;
#if NORMALISE
    let scale = 1 / sqrt(moments(CHANNELS + index) + bitcast<f32>(u32(EPSILON_BITS)));
    return Channel(index, moments(index), scale, weight(index), bias(index));
#else
    return Channel(index, 0, 1, 1, 0);
#endif
}

// The row and column of a pixel of an item's window.
fn pixel_of(item: u32, pixel: u32) -> vec2u {
    let window = item / QUADS;
    let corner = vec2(window / ACROSS * WINDOW_HEIGHT, window % ACROSS * WINDOW_WIDTH);
    return corner + vec2(pixel / WINDOW_WIDTH, pixel % WINDOW_WIDTH);
}

fn index_of(channel: Channel, item: u32, pixel: u32) -> u32 {
    let at = pixel_of(item, pixel);
    return ((channel.index * HEIGHT + at.x) * WIDTH + at.y) * QUADS + item % QUADS;
}

fn pooled_index(channel: Channel, item: u32) -> u32 {
    let window = item / QUADS;
    return ((channel.index * POOLED_HEIGHT + window / ACROSS) * POOLED_WIDTH + window % ACROSS) * QUADS + item % QUADS;
}

fn normalised(channel: Channel, item: u32, pixel: u32) -> vec4f {
    return (x(index_of(channel, item, pixel)) - channel.mean) * channel.scale;
}

// The first largest value of a window before the ReLU, its x̂, and its pixel.
struct Peak { value: vec4f, normalised: vec4f, pixel: vec4u }

fn candidate(channel: Channel, item: u32, pixel: u32) -> Peak {
    let unit = normalised(channel, item, pixel);
    return Peak(fma(unit, vec4(channel.weight), vec4(channel.bias)), unit, vec4(pixel));
}

fn peak_of(channel: Channel, item: u32) -> Peak {
    var peak = candidate(channel, item, 0);
    for (var pixel = 1u; pixel < WINDOW; pixel++) {
        let next = candidate(channel, item, pixel);
        let larger = next.value > peak.value;
        peak.value = select(peak.value, next.value, larger);
        peak.normalised = select(peak.normalised, next.normalised, larger);
        peak.pixel = select(peak.pixel, next.pixel, larger);
    }
    return peak;
}

// `value` where the ReLU passes the peak, and zero elsewhere.
fn gated(peak: Peak, value: vec4f) -> vec4f {
    return {{ "select(value, vec4f(), peak.value <= vec4f())" if RELU else "value" }};
}
