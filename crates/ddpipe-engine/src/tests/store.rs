use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ddpipe_plugin::value::Table;
use ddpipe_train::Checkpoint;

use super::Bench;
use crate::Store;

const ONE: &str = "nodes.e = { use = 'echo', x = 1, file = 'n.txt' }";

fn files(folder: &Path) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).into_iter().flatten();
    all.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

fn age(file: &Path, days: u32) {
    let then = SystemTime::now() - Duration::from_hours(24) * days;
    fs::File::options().write(true).open(file).unwrap().set_modified(then).unwrap();
}

fn bench() -> Bench {
    let bench = Bench::new();
    bench.write("n.txt", "10");
    bench.run(ONE);
    bench
}

#[test]
fn a_file_counts_by_its_contents() {
    let bench = bench();
    bench.write("n.txt", "10");
    assert_eq!(bench.run(ONE).calls("echo"), 1);
    bench.write("n.txt", "20");
    assert_eq!(bench.run(ONE).csv("e"), "y|21");
}

#[test]
fn a_large_file_is_hashed_again_even_if_its_date_is_put_back() {
    let bench = Bench::new();
    let then = SystemTime::now() - Duration::from_hours(1);
    for digit in ["1", "2"] {
        bench.write("n.txt", &("0".repeat(2 << 20) + digit));
        fs::File::options().write(true).open(bench.path("n.txt")).unwrap().set_modified(then).unwrap();
        bench.run(ONE).run(ONE);
    }
    assert_eq!((bench.csv("e").as_str(), bench.calls("echo")), ("y|3", 2));
    assert_eq!(files(&bench.path("store/v1/files")).len(), 2);
}

#[test]
fn points_along_a_key_share_an_entry_that_grows() {
    let (bench, squares) = (Bench::new(), |x| format!("sweep.x = {x}\nnodes.q = {{ use = 'square', x = '$x' }}"));
    bench.run(&squares("[1, 2]")).run(&squares("[3]"));
    assert_eq!(bench.run(&squares("[1, 3]")).csv("q"), "x,y|1,1|3,9");
    assert_eq!((bench.calls("square"), files(&bench.path("store")).len()), (2, 1));
}

fn scaled(x: &str) -> String {
    format!(
        "sweep = {{ k = [1, 10], x = {x} }}
        nodes.d = {{ use = 'source', x = '$x' }}
        nodes.s = {{ use = 'scale', data = 'd', factor = '$k' }}"
    )
}

#[test]
fn generated_data_is_made_once_and_only_for_readers_that_run() {
    let bench = Bench::new();
    assert_eq!(bench.run(&scaled("[2, 3]")).csv("s"), "k,x,y|1,2,2|1,3,3|10,2,20|10,3,30");
    assert_eq!(bench.calls("source"), 2);
    assert_eq!(bench.run(&scaled("[3, 4]")).csv("s"), "k,x,y|1,3,3|1,4,4|10,3,30|10,4,40");
    assert_eq!(bench.calls("source"), 3);
}

#[test]
fn data_that_fails_on_demand_is_blamed_and_not_its_reader() {
    let bench = Bench::new();
    let problem = bench.evaluate(&scaled("[2, 13]"), Some(&bench.store())).unwrap_err().to_string();
    assert!(problem.contains("not 13") && problem.contains("in node `d` at x = 13"), "{problem}");
}

#[test]
fn any_damage_to_an_entry_has_it_computed_again() {
    let bench = bench();
    let [entry] = &files(&bench.path("store"))[..] else { panic!("expected one entry") };
    let sound = fs::read(entry).unwrap();
    for (calls, place) in (2..).zip([0, 8, 15, 20, sound.len() - 20]) {
        let mut flipped = sound.clone();
        flipped[place] ^= 0x41;
        for (half, damaged) in [&flipped[..], &sound[..place]].into_iter().enumerate() {
            fs::write(entry, damaged).unwrap();
            assert_eq!(bench.run(ONE).csv("e"), "y|11");
            assert_eq!(bench.calls("echo"), 2 * calls - 2 + half);
        }
    }
}

#[test]
fn pruning_deletes_only_unused_entries_that_ddpipe_wrote() {
    let bench = bench();
    bench.run("nodes.e = { use = 'echo', x = 2 }");
    let foreign = [
        "store/notes".to_owned(),
        format!("store/v1/results/aa/{}", "a".repeat(64)),
        "store/v1/results/aa/x".to_owned(),
    ];
    foreign.iter().for_each(|name| bench.write(name, "precious data"));
    files(&bench.path("store")).iter().for_each(|file| age(file, 40));
    bench.run(ONE);

    assert_eq!(bench.store().prune(Duration::from_hours(24 * 30)).unwrap().files, 1);
    assert_eq!(bench.run(ONE).calls("echo"), 2);
    assert_eq!(bench.store().prune(Duration::ZERO).unwrap().files, 1);
    assert_eq!(files(&bench.path("store")).len(), foreign.len());
}

/// If this fails, users' stores can no longer be read: give the new format a new version.
#[test]
fn version_1_of_the_format_is_still_read_and_written() {
    let history = Table::default().with_key("step", vec![16.0, 32.0]).with("test_error", vec![0.5, 0.1]);
    let checkpoint = Checkpoint { step: 40, history, state: vec![vec![1.5, -2.0], vec![], vec![1e-30]] };
    let fixture = include_bytes!("checkpoint-v1.bin");
    let bench = Bench::new();
    let store: Store = bench.store();
    store.save("key", &checkpoint).unwrap();
    let name = blake3::hash(b"key").to_hex();
    let path = bench.path(&format!("store/v1/trainings/{}/{name}", &name[..2]));
    assert_eq!(fs::read(&path).unwrap(), fixture);
    assert_eq!(store.checkpoint("key"), Some(checkpoint));
}
