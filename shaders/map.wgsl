// result_n[i] = expression_n(i), for one or more expressions that don't depend on each other.
//
// result_n  [items], which is [elements][QUADS] if BATCHED
//
// Tiles: a thread takes `rounds` items. Grid: each expression has the workgroups from its `first` to its `end`.

#include "common/expression.wgsl"

fn run(group: u32, thread: u32) {
#for items, rounds, first, end in shares
#set n = loop.index0
    if group < {{ end }} {
        // All the loads come before the first store, which they could not otherwise overtake.
#for round in range(rounds)
        let item_{{ round }} = ((group - {{ first }}) * {{ rounds }} + {{ round }}) * THREADS + thread;
        var value_{{ round }} = Value();
        if item_{{ round }} < {{ items }} {
            value_{{ round }} = evaluate_{{ n }}(item_{{ round }} / QUADS, 0, item_{{ round }} % QUADS);
        }
#endfor
#for round in range(rounds)
        if item_{{ round }} < {{ items }} {
#if BATCHED
            value_{{ round }} = masked(item_{{ round }} % QUADS, value_{{ round }});
#endif
            store_result_{{ n }}(item_{{ round }}, value_{{ round }});
        }
#endfor
        return;
    }
#endfor
}
