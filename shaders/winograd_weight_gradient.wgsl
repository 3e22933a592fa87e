// Turns sums of products back into a 3×3 gradient: result[m, c] = matrix · source[·, m, c] · matrixᵀ.
//
// source  [6][6][ITEMS], an item being a pair of channels
// result  [ITEMS][3][3]
//
// Tiles: a thread takes one kernel. Grid: threads cover the items.

#from "common/winograd.wgsl" import read_planes, sandwich

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
{{ read_planes() }}
{{ sandwich(matrix) }}
#for tap in range(9)
    store(9 * item + {{ tap }}, out_{{ tap // 3 }}_{{ tap % 3 }});
#endfor
}
