// Transforms each 3×3 kernel: result[·, m, c] = matrix · weight[m, c] · matrixᵀ. For the input's
// gradient, the host reverses the matrix's columns, which turns the kernel round.
//
// weight  [ITEMS][3][3], an item being a pair of channels
// result  [6][6][ITEMS]
//
// Tiles: a thread takes one kernel. Grid: threads cover the items.

#from "common/winograd.wgsl" import sandwich

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
#for tap in range(9)
    let in_{{ tap // 3 }}_{{ tap % 3 }} = weight(9 * item + {{ tap }});
#endfor
{{ sandwich(matrix) }}
#for plane in range(36)
    store({{ plane }} * ITEMS + item, out_{{ plane // 6 }}_{{ plane % 6 }});
#endfor
}
