// Binds a plugin's kernel to one member's tensors. The bindings are those of `common/entry.wgsl`,
// under names that leave the usual ones to the plugin.
//
// old, new  [ROWS][COLUMNS]
//
// Tiles: a workgroup takes a row. Grid: x and y together number the rows.

@group(0) @binding(0) var<storage, read> ddpipe_step_words: array<u32>;
@group(0) @binding(1) var<uniform> ddpipe_member_strides: vec4u;
@group(0) @binding(2) var<storage, read> ddpipe_old_buffer: array<f32>;
@group(0) @binding(3) var<storage, read> ddpipe_numbers_buffer: array<f32>;
@group(0) @binding(4) var<storage, read_write> ddpipe_new_buffer: array<f32>;

var<private> ddpipe_starts: vec4u;

fn ddpipe_old(index: u32) -> f32 { return ddpipe_old_buffer[ddpipe_starts.x + index]; }
fn ddpipe_number(index: u32) -> f32 { return ddpipe_numbers_buffer[ddpipe_starts.y + index]; }
fn ddpipe_set_new(index: u32, value: f32) { ddpipe_new_buffer[ddpipe_starts.z + index] = value; }

@compute @workgroup_size(THREADS)
fn ddpipe_main(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) thread: u32) {
    ddpipe_starts = 4 * ddpipe_member_strides * ddpipe_step_words[{{ HEADER_WORDS }} + place.z * ddpipe_step_words[1]];
    let row = place.y * {{ GRID_WIDTH }} + place.x;
    if row < ROWS {
        ddpipe_row(row, thread);
    }
}
