// result[outer] = the sum or the maximum over `inner` of expression(outer, inner), and over the
// examples too if they are MERGED.
//
// result  wherever `destination` says; with several SPLITS, [SPLITS][OUTPUTS] for a later dispatch
//
// Tiles: TEAM threads share an output, and each takes ROUNDS of its TERMS.
// Grid: [SPLITS][BLOCKS], with THREADS / TEAM outputs to a block.

#include "common/expression.wgsl"

alias Total = Value;

fn combine(a: Total, b: Total) -> Total { return {{ "max(a, b)" if MAXIMUM else "a + b" }}; }

#include "common/team.wgsl"

const OUTPUT_QUADS = {{ 1 if MERGED else QUADS }};
const TERM_QUADS = QUADS / OUTPUT_QUADS;

fn run(group: u32, thread: u32) {
    let split = group / BLOCKS;
    let rank = thread / TEAM_STRIDE % TEAM;
    let output = group % BLOCKS * (THREADS / TEAM) + thread / (TEAM * TEAM_STRIDE) + thread % TEAM_STRIDE;
    let outer = min(output, OUTPUTS - 1) / OUTPUT_QUADS;
    // The lowest float, or zero. Metal compiles with fast arithmetic, which assumes no infinities.
    let nothing = from_bits({{ "0xff7fffffu" if MAXIMUM else "0u" }});

    var total = nothing;
    for (var round = 0u; round < ROUNDS; round++) {
        let term = (split * ROUNDS + round) * TEAM + rank;
        if SPLITS * ROUNDS * TEAM == TERMS || term < TERMS {
            let quad = output % OUTPUT_QUADS + term % TERM_QUADS;
            let value = evaluate_0(outer, term / TERM_QUADS, quad);
            total = combine(total, {{ "select(nothing, value, present(quad))" if MERGED else "value" }});
        }
    }
    total = team_total(thread, total);

    if rank == 0 && output < OUTPUTS {
        let quad = output % OUTPUT_QUADS;
        let at = {{ "split * OUTPUTS + output" if SPLITS > 1 else "(" ~ destination ~ ") * OUTPUT_QUADS + quad" }};
#if MERGED
        store(at, combine(combine(total.xxxx, total.yyyy), combine(total.zzzz, total.wwww)).x);
#else
        store(at, {{ "masked(quad, total)" if BATCHED else "total" }});
#endif
    }
}
