// Batch norm, ReLU and max-pooling: y = pool(relu(weight · x̂ + bias)), x̂ = (x − mean) / √(variance + ε).

#include "common/windows.wgsl"
#include "common/largest.wgsl"

fn run(group: u32, thread: u32) {
    let channel = channel_of(group);
    for (var round = 0u; round < ROUNDS; round++) {
        let item = item_of(group, thread, round);
        if exists(item) {
            let peak = peak_of(channel, item);
            emit(pooled_index(channel, item), masked(item % QUADS, gated(peak, peak.value)));
        }
    }
    finish(group, thread);
}
