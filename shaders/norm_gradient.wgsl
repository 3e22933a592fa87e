// dx = weight / √(variance + ε) · (g − Σ g / n − x̂ · Σ g·x̂ / n), or g with no normalisation, where g
// is dy at the peak of each window that the ReLU passes. Here the items include the part windows
// along the edges, whose g is zero.
//
// sums    [2][CHANNELS]
// result  as x

#include "common/windows.wgsl"
#include "common/largest.wgsl"

const WHOLE = HEIGHT % WINDOW_HEIGHT == 0 && WIDTH % WINDOW_WIDTH == 0;

fn within(item: u32, pixel: u32) -> bool { return WHOLE || all(pixel_of(item, pixel) < vec2(HEIGHT, WIDTH)); }

fn run(group: u32, thread: u32) {
    let channel = channel_of(group);
#if NORMALISE
    let means = vec2(sums(channel.index), sums(CHANNELS + channel.index)) / f32(examples() * (HEIGHT * WIDTH));
#endif
    for (var round = 0u; round < ROUNDS; round++) {
        let item = item_of(group, thread, round);
        if !exists(item) {
            continue;
        }
        var peak = Peak();
        var g = vec4f();
        if within(item, WINDOW - 1) {
            peak = peak_of(channel, item);
            g = gated(peak, dy(pooled_index(channel, item)));
        }
        for (var pixel = 0u; pixel < WINDOW; pixel++) {
            if within(item, pixel) {
                var dx = select(vec4f(), g, peak.pixel == vec4(pixel));
#if NORMALISE
                dx = channel.weight * channel.scale * (dx - means.x - normalised(channel, item, pixel) * means.y);
#endif
                emit(index_of(channel, item, pixel), masked(item % QUADS, dx));
            }
        }
    }
    finish(group, thread);
}
