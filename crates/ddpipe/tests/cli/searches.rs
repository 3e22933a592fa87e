use crate::project::{Project, SWEEP, assert_has};

const TUNE: &str = r#"
[nodes.tuned]
use = "minimise"
table = "final"
column = "train_loss"
search = { lambda = { log = [1e-3, 1e9] } }
over = "seed"
first_points = 3
points = 5
"#;

/// Two features whose best penalties, σ²/(nθ²), are 0.04 and 0.0004.
const THEORY: &str = r#"format = 1

[sweep]
noise = [1, 2]

[vars]
a = 1
b = 1

[nodes.data]
use = "gaussian_linear"
train_size = 100
deviations = [0.2, 0.02]
coefficients = ["${0.5 * noise}", "${5 * noise}"]
noise = "$noise"

[nodes.risk]
use = "ridge_theory"
data = "data"
lambda = 1
scales = ["$a", "$b"]

[nodes.tuned]
use = "minimise"
table = "risk"
column = "excess_risk"
search = { a = { log = [1e-6, 1] }, b = { log = [1e-6, 1] } }
points = 30

[nodes.curve]
use = "refine"
table = "risk"
column = "excess_risk"
search = { a = { log = [1e-6, 1] } }
points = 20
at = { b = "$tuned.b" }
"#;

fn tuning() -> Project {
    Project::new(&format!("{}{TUNE}", &SWEEP[..SWEEP.find("[nodes.figure]").unwrap()]))
}

#[test]
fn each_point_of_the_sweep_has_its_own_search() {
    let project = Project::new(THEORY);
    assert_has(&project.run(""), &["`tuned` at noise = 2: the best of 30 points is { a = 0.04"]);
    for (name, optimum) in [("a", 0.04), ("b", 0.0004)] {
        let found = project.column("tuned", name);
        assert_eq!(found.len(), 2);
        for found in found {
            assert!((found.parse::<f64>().unwrap() / optimum - 1.0).abs() < 0.1, "{name} = {found}");
        }
    }
    assert_eq!(project.column("curve", "a").len(), 40);
}

#[test]
fn a_search_resumes_from_the_store_and_avoids_divergence() {
    let project = tuning();
    assert_has(&project.run(""), &["training 6 networks", "diverged"]);
    assert_eq!(project.column("tuned", "status"), ["ok"]);
    assert!(!project.run("").contains("networks on"));

    let longer = "--set nodes.tuned.points=6";
    assert_eq!(project.run(longer).matches("training 2 networks").count(), 1);
    assert_eq!(project.outputs(), project.undisturbed(longer));
}

#[test]
fn shards_share_each_round_of_a_search() {
    let project = tuning();
    for shard in ["1/2", "2/2"].repeat(3) {
        project.run(&format!("--shard {shard}"));
    }
    assert!(!project.run("").contains("networks on"));
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
fn a_faulty_search_is_found_in_the_rehearsal() {
    let project = tuning();
    for (setting, message) in [
        ("nodes.tuned.column=train_los", "did you mean `train_loss`"),
        ("nodes.tuned.search={lamda={log=[1,2]}}", "did you mean `lambda`"),
        ("nodes.tuned.search={lambda={linear=[1,-1]}}", "at least 0"),
        ("nodes.tuned.search={lambda={}}", "exactly one of `log` and `linear`"),
        ("nodes.tuned.at={lambda=1}", "`at` can't set it"),
        ("nodes.decay.strength=0", "doesn't vary with `lambda`"),
        ("nodes.final.over=lambda", "a later node searches `lambda`"),
    ] {
        assert_has(&project.expect(2, &format!("check p.toml --set {setting}")), &[message]);
    }
}
