// What a plugin's kernel may use. Every other name starts with `ddpipe_`, to keep out of its way.
//
// The backend defines `ddpipe_old(index)`, `ddpipe_set_new(index, value)` and `ddpipe_number(index)`
// within one member's tensors, and has each workgroup call `ddpipe_row`.

var<private> numbers: ddpipe_Numbers;
var<private> ddpipe_own_row: u32;
var<private> ddpipe_thread: u32;
var<workgroup> ddpipe_terms: array<f32, THREADS>;

fn load(row: u32, column: u32) -> f32 {
    if row < ROWS && column < COLUMNS {
        return ddpipe_old(row * COLUMNS + column);
    }
    return 0;
}

fn store(column: u32, value: f32) {
    if column < COLUMNS {
        ddpipe_set_new(ddpipe_own_row * COLUMNS + column, value);
    }
}

fn workgroup_sum(term: f32) -> f32 {
    ddpipe_terms[ddpipe_thread] = term;
    workgroupBarrier();
    var total = 0.0;
    for (var thread = 0u; thread < THREADS; thread++) {
        total += ddpipe_terms[thread];
    }
    workgroupBarrier();
    return total;
}

fn ddpipe_row(row: u32, thread: u32) {
    numbers = ddpipe_numbers();
    ddpipe_own_row = row;
    ddpipe_thread = thread;
    for (var column = thread; column < COLUMNS; column += THREADS) {
        store(column, load(row, column));
    }
    storageBarrier();
    update(row, thread);
}
