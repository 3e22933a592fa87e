use super::{Bench, csv};

const GRID: &str = r#"
    sweep = { a = [2, 1], b = [10, 20] }
    vars.k = 0
    nodes.sum = { use = "echo", x = "${a + b + k}" }
"#;

fn with_grid(nodes: &str, node: &str) -> String {
    csv(&format!("{GRID}{nodes}"), node)
}

fn axis(values: &str) -> String {
    let text = format!("vars.n = 3\nsweep.a = {values}\nnodes.e = {{ use = 'echo', x = 0, note = ' ${{a}}' }}");
    csv(&text, "e").replace(",0", "").replacen("a,y|", "", 1)
}

#[test]
fn grids_splice_round_and_drop_repeats() {
    assert_eq!(axis("{ log = [1e-3, 1], points = 4 }"), "0.001|0.01|0.1|1");
    assert_eq!(axis("{ log = [1, 2], points = 3 }"), "1|1.41421356237|2");
    assert_eq!(axis("{ linear = [-0.1, 0.2], points = 4 }"), "-0.1|0|0.1|0.2");
    assert_eq!(axis("[{ range = [1, '$n'] }, 0, 3.0, { linear = [5, 9], points = 1 }]"), "0|1|2|3|5");
    assert_eq!(axis("1e-9"), "1e-9");
}

#[test]
fn a_grid_of_integers_is_rounded() {
    let text = "nodes.e = { use = 'echo', x = 0, epochs = [0, { log = [1, 4], points = 9 }] }";
    assert_eq!(csv(text, "e"), "epoch,y|0,0|1,0|2,0|3,0|4,0");
}

#[test]
fn rows_are_ordered_by_their_axes() {
    assert_eq!(with_grid("", "sum"), "a,b,y|1,10,11|1,20,21|2,10,12|2,20,22");
}

#[test]
fn a_node_runs_once_for_each_distinct_call() {
    let bench = Bench::new();
    bench.run(
        r#"sweep = { a = [1, 2, 3], b = [1, 2, 3] }
        nodes.only_a = { use = "echo", x = "${a + 1}" }
        nodes.both = { use = "echo", x = "${a + b}" }"#,
    );
    assert_eq!(bench.csv("only_a"), "a,y|1,2|2,3|3,4");
    assert_eq!(bench.calls("echo"), 5);
}

#[test]
fn over_gathers_some_axes_and_the_rest_flow_on() {
    let best = "nodes.best = { use = 'pass', table = 'sum', over = 'a', lowest = true }";
    assert_eq!(with_grid(best, "best"), "b,a,y|10,1,11|20,1,21");
}

#[test]
fn at_rebinds_to_a_value_or_a_grid_and_only_that_is_computed() {
    let reader = "nodes.p = { use = 'pass', table = 'sum', at = { a = 5, k = [100, 200], b = 10 } }";
    assert_eq!(with_grid(reader, "p"), "k,a,b,y|100,5,10,115|200,5,10,215");
    assert_eq!(with_grid(reader, "sum"), "a,b,k,y|5,10,100,115|5,10,200,215");
}

#[test]
fn a_variable_rebound_for_one_reader_is_a_column_for_all() {
    let readers = "nodes.s = { use = 'sheet', table = 'sum', at = { a = 1, b = 10 }, layers = [{}, { at.k = 7 }] }";
    assert_eq!(with_grid(readers, "sum"), "a,b,k,y|1,10,0,11|1,10,7,18");
}

#[test]
fn a_variable_follows_the_axis_that_it_reads() {
    let text = r#"sweep.a = [1]
        vars.twice = "${2 * a}"
        nodes.e = { use = "echo", x = "$twice" }
        nodes.p = { use = "pass", table = "e", at.a = "${a + 3}" }"#;
    assert_eq!(csv(text, "e"), "a,y|4,8");
}

#[test]
fn an_axis_named_like_a_column_keeps_its_values() {
    assert_eq!(csv("sweep.y = [1, 2]\nnodes.e = { use = 'echo', x = '${-y}' }", "e"), "sweep.y,y|1,-1|2,-2");
}

#[test]
fn at_filters_ordinary_columns() {
    let text = "nodes.e = { use = 'echo', x = 1, epochs = { range = [1, 9] } }
        nodes.p = { use = 'pass', table = 'e', at.epoch = [3, 5] }";
    assert_eq!(csv(text, "p"), "epoch,y|3,1|5,1");
}

#[test]
fn results_are_inputs_point_by_point() {
    let text = r#"sweep = { a = [1, 2, 3], b = [1, 3] }
        nodes.loss = { use = "echo", x = "${(a - b)^2}" }
        nodes.best = { use = "pass", table = "loss", over = "a", lowest = true }
        nodes.other = { use = "echo", x = "${10 * a}" }
        nodes.mixed = { use = "echo", x = "${100 * a + best.a}" }
        nodes.s = { use = "sheet", table = "other", at.a = "$best.a" }"#;
    let bench = Bench::new();
    assert_eq!(bench.run(text).csv("s"), "layer|10 30 (echo)");
    assert_eq!(bench.csv("other"), "a,b,y|1,1,10|3,3,30");
    assert!(bench.csv("mixed").starts_with("a,b,y|1,1,101|1,3,103|2,1,201"));
}

#[test]
fn a_grid_can_come_from_a_result() {
    let text = r#"sweep.a = [4, 8]
        nodes.loss = { use = "echo", x = "$a" }
        nodes.best = { use = "pass", table = "loss", over = "a", lowest = true }
        nodes.s = { use = "sheet", table = "loss", at.a = { linear = ["${best.a / 2}", "$best.a"], points = 3 } }"#;
    assert_eq!(csv(text, "s"), "layer|2 3 4 (echo)");
}

#[test]
fn linked_values_show_their_name_and_can_name_nodes() {
    let text = r#"sweep.curve = [{ name = "up", k = 5, from = "one" }, { name = "=down", k = 6, from = "two" }]
        nodes.one = { use = "echo", x = "$curve.k", note = "first" }
        nodes.two = { use = "echo", x = "${-curve.k}" }
        nodes.p = { use = "pass", table = "$curve.from" }
        nodes.s = { use = "sheet", table = "p", layers = [{}, { column = "curve.k" }, { at.curve = "up" }] }"#;
    let bench = Bench::new();
    assert_eq!(bench.run(text).csv("p"), "curve,y|'=down,-6|up,5");
    assert_eq!(bench.csv("s"), "layer|5 -6 (echo)|5 6 (echo)|5 (echo first)");
    assert_eq!(bench.csv("one"), "curve,y|up,5");
}

#[test]
fn text_takes_values_only_in_braces() {
    let text = r#"vars = { a = 0.1, w = "wide" }
        nodes.e = { use = "echo", x = 0, note = '${w} $a ${3 * a} $\lambda$' }
        nodes.s = { use = "sheet", table = "e" }"#;
    assert_eq!(csv(text, "s"), r"layer|0 (echo wide $a 0.3 $\lambda$)");
}

#[test]
fn keys_pass_down_and_a_passed_port_is_read_only_below() {
    let sheet = r#"[nodes.s]
        use = "sheet"
        table = "sum"
        at.b = 0
        layers = [{ at.a = 3 }, { at.a = 4, column = "b" }]
        panels = [{}, { at.b = 1 }, { layers = [{ at.a = 5 }] }]"#;
    assert_eq!(with_grid(sheet, "s"), "layer|3 (echo)|0 (echo)|4 (echo)|1 (echo)|5 (echo)");
    assert_eq!(with_grid(sheet, "sum"), "a,b,y|3,0,3|3,1,4|4,0,4|4,1,5|5,0,5");
}

#[test]
fn an_along_key_gets_its_whole_axis_in_one_call() {
    let bench = Bench::new();
    bench.run("sweep = { a = [3, 1, 2], b = [0, 100] }\nnodes.q = { use = 'square', x = '$a', shift = '$b' }");
    assert_eq!(bench.csv("q"), "a,b,y|1,0,1|1,100,101|2,0,4|2,100,104|3,0,9|3,100,109");
    assert_eq!(bench.calls("square"), 2);
}

const PARENT: &str = r#"
    sweep.a = { linear = [1, 3], points = 3 }
    nodes.e = { use = "echo", x = "$a", file = "n.txt", offsets = { p = 10, q = 20 } }
    nodes.old = { use = "pass", table = "e" }
    profiles.one.sweep.a = { range = [7, 7] }
    profiles.two = { extends = "one", nodes.e = { use = "echo", x = "$a" } }
"#;

fn family() -> Bench {
    let bench = Bench::new();
    bench.write("base é/parent.toml", PARENT);
    bench.write("base é/n.txt", "100");
    bench.write("n.txt", "500");
    bench
}

#[test]
fn an_extending_file_merges_tables_and_runs_only_its_own_nodes() {
    let bench = family();
    bench.run("extends = 'base é/parent.toml'\nnodes.e.offsets.q = 0\nnodes.new = { use = 'pass', table = 'e' }");
    assert_eq!(bench.csv("new"), "a,y|1,111|2,112|3,113");
    assert_eq!(bench.csv("old"), "not written");
    bench.run("extends = 'base é/parent.toml'\nnodes.e.file = 'n.txt'\nsweep.a = [1]");
    assert_eq!(bench.csv("old"), "a,y|1,531");
}

#[test]
fn a_restated_node_runs_though_its_inherited_reader_does_not() {
    let bench = family();
    bench.run("extends = 'base é/parent.toml'\nnodes.e.offsets.q = 0\nnodes.other = { use = 'echo', x = 1 }");
    assert_eq!(bench.csv("e"), "a,y|1,111|2,112|3,113");
    assert_eq!(bench.csv("old"), "not written");
}

#[test]
fn profiles_extend_each_other_and_replace_grids_and_nodes_whole() {
    let bench = Bench { profile: Some("two"), ..family() };
    assert_eq!(bench.run("extends = 'base é/parent.toml'").csv("old"), "a,y|7,7");
}

#[test]
fn set_changes_exactly_one_path() {
    let settings =
        vec!["sweep.a.points=2", "nodes.e.offsets = {r=1}", "nodes.e.file=n.txt", "nodes.e.offsets.\"s.*\"=1"];
    let bench = Bench { settings, ..family() };
    assert_eq!(bench.run("extends = 'base é/parent.toml'").csv("old"), "a,y|1,503|3,505");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(csv(&format!("\u{feff}{}", GRID.replace('\n', "\r\n")), "sum"), csv(GRID, "sum"));
}
