// Combines the values of TEAM threads, TEAM_STRIDE apart, in a fixed order. The first of them gets
// the result. TEAM is a power of two, and the kernel defines `Total` and `combine`.

var<workgroup> totals: array<Total, THREADS>;

fn team_total(thread: u32, own: Total) -> Total {
    var total = own;
    let rank = thread / TEAM_STRIDE % TEAM;
    for (var half = u32(TEAM / 2); half > 0; half /= 2) {
        if rank >= half && rank < 2 * half {
            totals[thread] = total;
        }
        workgroupBarrier();
        if rank < half {
            total = combine(total, totals[thread + half * TEAM_STRIDE]);
        }
    }
    return total;
}
