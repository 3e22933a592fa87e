// Two sums for each channel, over a whole workgroup.

alias Total = vec2f;
const TEAM = THREADS;
const TEAM_STRIDE = 1;

fn combine(a: Total, b: Total) -> Total { return a + b; }

#include "common/team.wgsl"
