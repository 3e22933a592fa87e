// Stores a result. With LARGEST, also leaves each workgroup's largest magnitude in `parts`, which
// spares mixed precision a pass over the result.

#if LARGEST
alias Total = f32;
const TEAM = THREADS;
const TEAM_STRIDE = 1;

fn combine(a: Total, b: Total) -> Total { return max(a, b); }

#include "common/team.wgsl"

var<private> largest: vec4f;
#endif

fn emit(index: u32, value: vec4f) {
    store(index, value);
#if LARGEST
    largest = max(largest, abs(value));
#endif
}

fn finish(group: u32, thread: u32) {
#if LARGEST
    let total = team_total(thread, max(max(largest.x, largest.y), max(largest.z, largest.w)));
    if thread == 0 {
        store_parts(group, total);
    }
#endif
}
