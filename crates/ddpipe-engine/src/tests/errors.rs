use ddpipe_plugin::Cause;

use super::Bench;

/// Checks that the rehearsal refuses `text` at `place`, saying `why`.
#[track_caller]
fn refuses(bench: &Bench, text: &str, place: &str, why: &str) {
    let problem = bench.evaluate(text, None).expect_err(text);
    let report = problem.to_string();
    assert!(report.contains(&format!("--> {place}:")) && report.contains(why), "{text}\n{report}");
    assert_eq!(problem.cause, Cause::Input, "{report}");
}

const START: &str = "sweep.alpha = [1, 2]\nnodes.e = { use = 'echo', x = '$alpha' }\n";

#[test]
fn each_mistake_gets_its_line_and_a_cause() {
    let bench = Bench::new();
    for (line, why) in [
        ("nodes.n = { use = 'ecko' }", "did you mean `echo`"),
        ("nodes.n = { use = 'echo', x = 1, nite = '' }", "did you mean `note`"),
        ("nodes.n = { use = 'echo' }", "`n` needs `x`: a number"),
        ("nodes.ee.x = 1", "did you mean `e`"),
        ("nodes.n = 1", "expected a table"),
        ("nodes.n = { use = 'echo', x = '1' }", "remove the quotes"),
        ("nodes.n = { use = 'echo', x = [1, 2] }", "[sweep]"),
        ("nodes.n = { use = 'echo', x = -1e4 }", "at least -1000"),
        ("nodes.n = { use = 'echo', x = nan }", "finite"),
        ("nodes.n = { use = 'echo', x = 13 }", "not 13"),
        ("nodes.n = { use = 'echo', x = '${1 / (alpha - 2)}' }", "alpha = 2"),
        ("nodes.n = { use = 'echo', x = 1, epochs = [1.5] }", "an integer"),
        ("nodes.n = { use = 'echo', x = 1, epochs = 3 }", "brackets"),
        ("nodes.n = { use = 'echo', x = '$alpah' }", "did you mean `alpha`"),
        ("nodes.n = { use = 'echo', x = '2 * $alpha' }", "${2 * name}"),
        ("nodes.n = { use = 'echo', x = '${alpha' }", "never closed"),
        ("nodes.n = { use = 'echo', x = '$alpha.beta' }", "no field `beta`"),
        ("nodes.n = { use = 'echo', x = '$e.z' }", "unknown column `z`"),
        ("nodes.n = { use = 'pass', table = 'ee' }", "did you mean `e`"),
        ("nodes.n = { use = 'pass', table = '$e' }", "no $"),
        ("nodes.n = { use = 'pass', table = 'e.more' }", "unknown output"),
        ("nodes.n = { use = 'pass', table = 'n' }", "cycle: n → n"),
        ("nodes.n = { use = 'pass', table = 'n', at.alpha = 3 }", "cycle"),
        ("nodes.n = { use = 'pass', table = 's' }\nnodes.s = { use = 'sheet', table = 'e' }", "did you mean `e`"),
        ("nodes.n = { use = 'pass', table = 'e', over = 'alfa' }", "did you mean `alpha`"),
        ("nodes.n = { use = 'pass', table = 'e', at.alfa = 1 }", "did you mean `alpha`"),
        ("nodes.n = { use = 'sheet', table = 'e', column = '${alpha}!' }", "one figure"),
        ("nodes.n = { use = 'sheet', table = 'e', column = 'z', panels = [{ layers = [{}] }] }", "unknown column"),
        ("nodes.'../n' = { use = 'echo', x = 1 }", "no dot or slash"),
        ("vars.v = '$v'\nnodes.n = { use = 'echo', x = '$v' }", "cycle: $v → $v"),
        ("vars.alpha = 1", "both"),
        ("sweep.b = []", "at least one"),
        ("sweep.b = '$alpha'", "other axes"),
        ("sweep.b = { log = [0, 1], points = 3 }", "above 0"),
        ("sweep.b = { log = [1, 2] }", "needs `points`"),
        ("sweep.b = { lin = [1, 2], points = 3 }", "did you mean `linear`"),
        ("sweep.b = { range = [3, 1] }", "lower first"),
        ("sweep.b = [{ name = 'x', k = 1 }, { name = 'x', k = 2 }]", "called `x`"),
        ("swept.b = 1", "did you mean `sweep`"),
        ("format = 2", "only format"),
        ("extends = 'p.toml'", "cycle"),
        ("extends = 'gone.toml'", "gone.toml"),
        ("profiles.p.node = {}", "did you mean `nodes`"),
        ("nodes.e = 1", "duplicate"),
        ("vars.v\u{a0}= 1", "a special space (U+00A0)"),
        ("vars.v =\u{a0}1", "a special space"),
        ("vars.v = 'x'\u{202f}", "a special space"),
        ("\u{a0}\u{a0}vars.v = 1", "a special space"),
        ("vars.\u{200b}v = 1", "an invisible character"),
        ("vars.v = “two words”", "a curly quote"),
        ("vars.v = [1, 1e−3]", "replace it with a hyphen"),
        ("vars.v = ['“fine”', bare]", "must be quoted"),
    ] {
        refuses(&bench, &format!("{START}{line}"), "p.toml:3", why);
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_are_named() {
    refuses(&Bench::new(), &format!("# A title\n{START}").replace('\n', "\r"), "p.toml:1", "save it with LF");
}

#[test]
fn a_bad_value_is_blamed_where_it_was_written() {
    let mut bench = Bench::new();
    refuses(&bench, &START.replace("2]", "-5000]"), "p.toml:1", "node `e` at alpha = -5000");
    for (setting, why) in [
        ("nodes.e.x=13", "not 13"),
        ("nodes.e.y=1", "unknown key"),
        ("sweep.alpha=[1,", "--set"),
        ("x", "KEY=VALUE"),
        ("sweep.alpha.7=1", "no index"),
    ] {
        bench.settings = vec![setting];
        refuses(&bench, START, "command line", why);
        refuses(&bench, START, "command line", setting);
    }
}

#[test]
fn a_cycle_is_found_beside_a_sound_graph() {
    let text = format!("{START}nodes.a = {{ use = 'pass', table = 'b' }}\nnodes.b = {{ use = 'echo', x = '$a.y' }}");
    refuses(&Bench::new(), &text, "p.toml:4", "cycle: a → b → a");
}

#[test]
fn what_passes_a_limit_is_refused() {
    let lines = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>().join("\n");
    let reads_v0 = "nodes.n = { use = 'echo', x = 1, note = '$v0' }\nvars.v40 = 'x'\n";
    for (text, why) in [
        ("sweep.b = { range = [1, 1e15] }".to_owned(), "at most 100000"),
        ("sweep.b = { log = [1, 2], points = 1e300 }".to_owned(), "at most 100000"),
        (
            "sweep.b = { range = [1, 90000] }\nnodes.n = { use = 'echo', x = '${alpha + b}' }".to_owned(),
            "180000 points",
        ),
        (format!("vars.v = {}1{}", "[".repeat(70), "]".repeat(70)), "deep"),
        (reads_v0.to_owned() + &lines(40, &|i| format!("vars.v{i} = '${{v{0}}}${{v{0}}}'", i + 1)), "limit"),
        (lines(500, &|i| format!("nodes.n{i} = {{ use = 'pass', table = 'n{}' }}", i + 1)), "deep"),
        (format!("nodes.s = {{ use = 'sheet', panels = [{0}], layers = [{0}] }}", "{},".repeat(20_000)), "limit"),
        (lines(1001, &|i| format!("vars.v{i} = 1")), "1000 names"),
    ] {
        refuses(&Bench::new(), &format!("{START}{text}"), "p.toml", why);
    }
}

#[test]
fn what_only_real_results_show_still_gets_its_line() {
    let bench = Bench::new();
    for (line, why) in [
        ("nodes.n = { use = 'pass', table = 'h', at.epoch = 7 }", "no row has epoch = 7; there are 1, 2"),
        ("nodes.n = { use = 'echo', x = '$h.y' }", "has 2 rows"),
    ] {
        let text = format!("nodes.h = {{ use = 'echo', x = 1, epochs = [1, 2] }}\n{line}");
        let report = bench.evaluate(&text, Some(&bench.store())).unwrap_err().to_string();
        assert!(report.contains("p.toml:2:") && report.contains(why), "{report}");
    }
}

#[test]
fn a_plugins_panic_is_a_failure_that_names_it() {
    // `source` panics inside a callback of the host's, while it fills an array.
    for kind in ["echo", "source"] {
        let problem = Bench::new().evaluate(&format!("nodes.n = {{ use = '{kind}', x = 666 }}"), None).unwrap_err();
        assert_eq!(problem.cause, Cause::Failure);
        assert!(problem.message.contains(&format!("unlucky (`{kind}` is from the executable)")), "{problem}");
        assert!(problem.message.contains("panicked"), "{problem}");
    }
}
