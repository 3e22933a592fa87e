use ddpipe_plugin::Result;
use ddpipe_plugin::value::Table;
use serde_json::{Value, json};

use crate::{host, refused, run_on};

fn read(text: &str, keys: Value) -> Result<Table> {
    run_on(&host(), "results", text, keys)
}

#[test]
fn results_are_renamed_and_sorted_by_their_keys() {
    let text = "My runs\n;Val. error;run;Model;note\n0;12,5%;10;wide;\n1;0,25;9;wide;slow\n2;nan;10;deep;\n";
    let keys = json!({ "keys": ["model", "seed"], "rename": { "seed": "run", "test_error": "Val. error" } });
    let words = |words: [&str; 3]| words.map(str::to_owned).to_vec();
    let mut expected = Table::default()
        .with_key("model", words(["deep", "wide", "wide"]))
        .with_key("seed", vec![10.0, 9.0, 10.0])
        .with("test_error", vec![f64::NAN, 0.25, 0.125])
        .with("note", words(["", "slow", ""]));
    expected.about = vec!["mine".to_owned()];
    assert_eq!(format!("{:?}", read(text, keys).unwrap()), format!("{expected:?}"));
}

#[test]
fn results_that_could_mislead_are_refused() {
    let seed = || json!({ "keys": "seed" });
    refused(read("seed,e\n1,2\n2,3\n1.0,4", seed()), "row 2 has the same keys as row 4");
    refused(read("seed,e\n1,2\n,3", seed()), "row 3: `seed` is empty, but a key needs a value");
    refused(read("seed,e\n1,2\n2,tensor(3.)", seed()), "row 3: `e` is `tensor(3.)`");
    refused(read("seed,e\n1,2", json!({ "keys": "seed", "rename": { "seed": "e" } })), "exactly one");
    let table = read("seed,e\n1,2\n2,big", json!({ "keys": "seed", "text": "e" })).unwrap();
    assert_eq!(table.column("e").unwrap().cells.show(1), "big");
}
