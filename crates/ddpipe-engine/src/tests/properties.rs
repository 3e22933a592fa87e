//! Seeded tests over many generated pipelines.

use std::collections::BTreeSet;

use ddpipe_plugin::Random;

use super::Bench;

struct Dice(Random, u64);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Random::new(seed, "tests"), 0)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.1 += 1;
        self.0.below(self.1, bound)
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
        items
    }
}

fn column(csv: &str, index: usize) -> Vec<f64> {
    csv.split('|').skip(1).map(|row| row.split(',').nth(index).unwrap().parse().unwrap()).collect()
}

#[test]
fn a_sweep_is_the_product_of_the_axes_that_reach_a_node() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed);
        let (mut text, mut formula, mut expected) = (String::new(), "0".to_owned(), vec![0.0]);
        for axis in 0..4 {
            let values: Vec<usize> = (0..1 + dice.below(4)).map(|_| dice.below(10)).collect();
            text += &format!("sweep.a{axis} = {values:?}\n");
            if dice.below(3) > 0 {
                formula = format!("({formula}) * 10 + a{axis}");
                let values = BTreeSet::from_iter(values);
                expected = expected.iter().flat_map(|y| values.iter().map(move |&x| y * 10.0 + x as f64)).collect();
            }
        }
        text += &format!("nodes.e = {{ use = 'echo', x = '${{{formula} + 0.5}}' }}");
        let bench = Bench::new();
        let csv = bench.run(&text).csv("e");
        let results = column(&csv, formula.matches('a').count());
        assert_eq!(results, Vec::from_iter(expected.iter().map(|y| y + 0.5)), "{text}");
        assert_eq!(bench.calls("echo"), expected.len());
    }
}

#[test]
fn a_refined_or_reversed_grid_meets_its_old_points() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed);
        let (low, high) =
            (format!("{}e-{}", 1 + dice.below(99), 2 + dice.below(6)), format!("{}.5", 1 + dice.below(9)));
        let (spacing, gaps, split) = (dice.pick(&["log", "linear"]), 1 + dice.below(9), 2 + dice.below(3));
        let text = |ends: [&str; 2], gaps| {
            format!(
                "sweep.a = {{ {spacing} = [{}], points = {} }}\nnodes.e = {{ use = 'echo', x = '$a' }}",
                ends.join(","),
                gaps + 1
            )
        };
        let bench = Bench::new();
        let points = column(&bench.run(&text([&low, &high], gaps)).csv("e"), 0);
        assert_eq!([points[0], points[gaps]], [&low, &high].map(|end| end.parse::<f64>().unwrap()));
        bench.run(&text([&high, &low], gaps * split));
        assert_eq!(bench.calls("echo"), gaps * split + 1, "seed {seed}");
    }
}

#[test]
fn spelling_never_changes_a_key_and_a_value_always_does() {
    let bench = Bench::new();
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let (name, x) = (dice.pick(&["e", "other-name", "é"]), 16 + seed as usize / 20);
        let offsets = dice.shuffled(vec!["p = 1", "q = 2.0", "'r.*' = 3"]).join(", ");
        let keys = vec![
            "use = 'echo'".to_owned(),
            format!(
                "x = {}",
                dice.pick(&[
                    format!("{x}"),
                    format!("{x}.0"),
                    format!("{x}0e-1"),
                    format!("{x:#x}"),
                    "'$v'".into(),
                    "'${2 * v / 2}'".into()
                ])
            ),
            format!(
                "epochs = {}",
                dice.pick(&["[1, 2, 3]", "[1.0, 2, 3,]", "{ range = [1, 3] }", "[1, { linear = [2, 3], points = 2 }]"])
            ),
            format!("offsets = {{ {offsets} }}"),
        ];
        let gap = dice.pick(&["\n", "\r\n", " # a comment\n\n  "]);
        bench.run(&format!("vars.v = {x}\n[nodes.'{name}']\n{}", dice.shuffled(keys).join(gap)));
        assert_eq!(bench.calls("echo"), x - 15);
        assert_eq!(column(&bench.csv(name), 1), [x as f64 + 6.0; 3]);
    }
}

const SPECIMEN: &str = r#"format = 1
[sweep]
a = [ { log = [ 4 , 0.5 ] , points = 2 } , 0 ]
b = { range = [ 1 , 2 ] }
c = [ { name = "u" , k = 1 , from = "e" } , { name = "w" , k = 2 , from = "q" } ]
[vars]
v = "${2*a}"
n = [ 1 , 2 ]
[nodes.e]
use = "echo"
x = "${v+b}"
epochs = "$n"
note = "λ=${a}"
[nodes.q]
use = "square"
x = "$a"
shift = "$c.k"
[nodes.best]
use = "pass"
table = "q"
over = [ "a" , "c" ]
lowest = true
[nodes.s]
use = "sheet"
table = "$c.from"
layers = [ { table = "e" , at = { epoch = 1 } } , { table = "q" , at = { a = "$best.a" , c = "u" } } ]
panels = [ { at = { b = [ 3 , "$best.y" ] } } , { column = "y" , at = { v = 2 } } ]
[profiles.p]
sweep.b = 7
"#;

/// Set `DDPIPE_FUZZ` to try more mutants.
#[test]
fn a_mutated_pipeline_runs_or_is_refused_but_never_panics() {
    let extra = [
        "-1",
        "1e308",
        "inf",
        "9223372036854775807",
        "[]",
        "{}",
        "\"\"",
        "\"$\"",
        "\"${}\"",
        "\"$s.y\"",
        "\"$v\"",
        "\"$c\"",
        "\"s\"",
        "\"train\"",
        "1979-05-27",
        "é",
        "\u{feff}",
        "\r",
        "\0",
        "\t",
        "extends",
    ];
    let spaced = SPECIMEN.replace('\n', " \n ");
    let words: Vec<&str> = spaced.split(' ').collect();
    let is_value = |word: &&str| word.starts_with(|c: char| c == '"' || c.is_ascii_digit());
    let (values, others): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| is_value(word));
    let values = [&values[..], &extra].concat();
    let bench = Bench { profile: Some("p"), ..Bench::new() };
    bench.run(SPECIMEN);

    let mutants = std::env::var("DDPIPE_FUZZ").map_or(2000, |count| count.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..mutants {
        let mut dice = Dice::new(seed);
        let mut mutant = words.clone();
        for _ in 0..1 + dice.below(3) {
            let mut place = dice.below(mutant.len());
            let kind = dice.below(8);
            while kind > 2 && !is_value(&mutant[place]) {
                place = dice.below(mutant.len());
            }
            mutant[place] = match kind {
                0 => dice.pick(&others),
                1 => &mutant[place][..mutant[place].floor_char_boundary(dice.below(6))],
                _ => dice.pick(&values),
            };
        }
        let text = mutant.join(" ");
        let attempt = || bench.evaluate(&text, Some(&bench.store())).map_err(|problem| problem.to_string());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{text}")).is_ok());
    }
    assert!(accepted > mutants / 100, "only {accepted} mutants reach the scheduler");
}
