// result[i] = expression(i)
//
// result  [ITEMS], which is [elements][QUADS] if BATCHED
//
// Tiles: a thread takes ROUNDS items. Grid: threads cover the items.

#include "common/expression.wgsl"

fn run(group: u32, thread: u32) {
    // All the loads come before the first store, which they could not otherwise overtake.
#for round in range(ROUNDS)
    let item_{{ round }} = (group * ROUNDS + {{ round }}) * THREADS + thread;
    var value_{{ round }} = Value();
    if item_{{ round }} < ITEMS {
        value_{{ round }} = evaluate(item_{{ round }} / QUADS, 0, item_{{ round }} % QUADS);
    }
#endfor
#for round in range(ROUNDS)
    if item_{{ round }} < ITEMS {
#if BATCHED
        value_{{ round }} = masked(item_{{ round }} % QUADS, value_{{ round }});
#endif
        store(item_{{ round }}, value_{{ round }});
    }
#endfor
}
