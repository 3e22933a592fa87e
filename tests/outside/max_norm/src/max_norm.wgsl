// Shrinks each row that is longer than `numbers.limit` to that length.

fn update(row: u32, thread: u32) {
    var squares = 0.0;
    for (var column = thread; column < COLUMNS; column += THREADS) {
        squares += load(row, column) * load(row, column);
    }
    let norm = sqrt(workgroup_sum(squares));
    if norm > numbers.limit {
        for (var column = thread; column < COLUMNS; column += THREADS) {
            store(column, load(row, column) * (numbers.limit / norm));
        }
    }
}
