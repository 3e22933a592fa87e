// Σ g and Σ g·x̂ for each channel, where g is dy at the peak of each window that the ReLU passes.
//
// result  [CHUNKS][2][CHANNELS]

#include "common/windows.wgsl"
#include "common/channel_sums.wgsl"

fn run(group: u32, thread: u32) {
    let channel = channel_of(group);
    var plain = vec4f();
    var weighted = vec4f();
    for (var round = 0u; round < ROUNDS; round++) {
        let item = item_of(group, thread, round);
        if exists(item) {
            let peak = peak_of(channel, item);
            let g = gated(peak, dy(pooled_index(channel, item)));
            plain += g;
            weighted += g * peak.normalised;
        }
    }
    let total = team_total(thread, vec2(lane_sum(plain), lane_sum(weighted)));
    if thread == 0 {
        let at = group % CHUNKS * 2 * CHANNELS + channel.index;
        store(at, total.x);
        store(at + CHANNELS, total.y);
    }
}
