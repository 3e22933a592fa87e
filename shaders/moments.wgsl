// The mean and biased variance of each channel, from Σ d and Σ d² with d = x − pivot. The pivot is
// one of the channel's own values, so a large mean costs no accuracy.
//
// x       [CHANNELS][PIXELS][QUADS]
// parts   [CHANNELS][ITEMS] from an earlier dispatch, if FROM_PARTS: Σ d, Σ d², their count and their own pivot
// result  [2][CHANNELS], or with several CHUNKS the parts for a later dispatch
//
// Tiles: a thread takes ROUNDS items of one channel. Grid: [CHANNELS][CHUNKS].

#include "common/channel_sums.wgsl"

fn run(group: u32, thread: u32) {
    let channel = group / CHUNKS;
    let pivot = x((channel * PIXELS + CENTRE) * QUADS).x;
    var plain = vec4f();
    var squares = vec4f();
    for (var round = 0u; round < ROUNDS; round++) {
        let item = (group % CHUNKS * ROUNDS + round) * THREADS + thread;
        if CHUNKS * ROUNDS * THREADS == ITEMS || item < ITEMS {
#if FROM_PARTS
            let part = parts(channel * ITEMS + item);
            let shift = part.w - pivot;
            plain.x += part.x + part.z * shift;
            squares.x += part.y + shift * (2 * part.x + part.z * shift);
#else
            let d = masked(item % QUADS, x(channel * ITEMS + item) - pivot);
            plain += d;
            squares += d * d;
#endif
        }
    }
    let total = team_total(thread, vec2(lane_sum(plain), lane_sum(squares)));
    if thread == 0 {
#if CHUNKS > 1
        // The pivot is the later dispatch's own, so the count isn't needed.
        store(group, vec4(total, 0, pivot));
#else
        let means = total / f32(examples() * PIXELS);
        let variance = means.y - means.x * means.x;
        store(channel, pivot + means.x);
        store(CHANNELS + channel, select(variance, 0.0, variance < 0));
#endif
    }
}
