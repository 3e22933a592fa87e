use ddpipe_plugin::Result;
use ddpipe_plugin::testing::{TestHost, with};
use ddpipe_plugin::value::Data;
use serde_json::{Value, json};

use crate::{host, inputs, load, refused, run_on, targets};

/// Reads `y` as labels, with the inputs as they are.
fn read(host: &TestHost, text: impl AsRef<[u8]>, more: Value) -> Result<Data> {
    let keys = json!({ "target": "y", "task": "classification", "standardise": false, "test_fraction": 0.3 });
    run_on(host, "csv", text, with(keys, more))
}

fn read_pair(host: &TestHost, train: &str, test: &str, more: Value) -> Result<Data> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, test).unwrap();
    read(host, train, with(json!({ "test_path": file.path(), "test_fraction": null }), more))
}

const CLEAN: &str = "a,b,y\n-1.5,1234,é\n0.25,2,oak\n3,1000.5,é\n";

#[test]
fn every_ordinary_spelling_gives_the_same_data() {
    let host = host();
    let expected = read(&host, CLEAN, json!({})).unwrap();
    let mut examples: Vec<(Vec<f64>, f64)> = Vec::new();
    for split in [&expected.train, &expected.test] {
        examples.extend(inputs(split, &host).chunks(2).map(Vec::from).zip(targets(split, &host)));
    }
    examples.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    assert_eq!(examples, [(vec![-1.5, 1234.0], 1.0), (vec![0.25, 2.0], 0.0), (vec![3.0, 1000.5], 1.0)]);

    let spellings = [
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}\"a\"{}", &CLEAN[1..]),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n\n  \n,,,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ", ").replace("oak", "\"oak\""),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace("a,b,y", "A, B , Y").replacen('é', "e\u{301}", 1),
        CLEAN.replace("-1.5", "−15e-1").replace("0.25", "25%"),
        CLEAN.replace("\n3", "\na,b,y\n3"),
        format!("Trees, by kind\nTarget,y,\nRows,3\n\nsize,,\n{CLEAN}"),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
        "sep=;\na;b;y\n-1,5;1.234;é\n0,25;2;oak\n3;1.000,5;é".to_owned(),
        "a;b;y\n-1,5;1\u{a0}234;é\n0,25;2;oak\n3;1 000,5;é".to_owned(),
        "\"a\",b,\"y\"\n\"-1.5\",\"1,234\",é\n0.25,2,\"oak\"\n3,\"1,000.5\",é".to_owned(),
        "a,b,y\n\"-1,5\",1234,é\n\"0,25\",2,oak\n3,\"1000,5\",é".to_owned(),
    ];
    for text in spellings {
        assert_eq!(read(&host, &text, json!({})), Ok(expected.clone()), "{text}");
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_row_and_cause() {
    let cases = [
        ("a;y\n1,234;p\n5;q", "row 2: `a` is `1,234`, which may mean 1234 or 1.234"),
        ("a;y\n5;p\n1.234;q", "row 3: `a` is `1.234`, which may mean 1.234 or 1234"),
        ("a;y\n1,5;p\n2.5;q", "row 3: `a` is `2.5`, but the decimal mark is `,`, since `a` is `1,5`"),
        ("a,y\n1,p\n\n\n,q", "row 5: `a` is empty; fill it in"),
        ("a,y\r\n1,p\r\n\r\nn/a,q", "row 4: `a` is `n/a`; fill it in"),
        ("T\ra,y\r1,p\r2,q\r3,NA", "row 5: `y` is `NA`"),
        ("a,y\n1,\"p\np\"\n#DIV/0!,q", "row 4: `a` is `#DIV/0!`, which isn't a number"),
        ("a,y\nred,p\nblue,q", "add the column to `categorical` or `ignore`"),
        ("a,y\n1.2.2020,p\n2,q", "isn't a number"),
        ("a,y\n1e39,p\n2,q", "row 2: `a` is `1e39`, which is too large"),
        ("a,y\n1,p\n2,5,q", "row 3: the header has 2 columns, but this row has 3"),
        ("a,y\n1,p\n2", "row 3: the header has 2 columns, but this row has 1"),
        ("a,y\n1,p\n2,\"q\n3,p\n4,q", "row 3: a quote is never closed"),
        ("a,y\n1,oak\n2,Oak.", "row 3: `y` is `Oak.`, but in row 2 `y` is `oak`"),
        ("a,y\n1,oak\n2,oak\0", "row 3: `y` is `oak\\u{0}`, but in row 2"),
        ("a,y\n1.234,p\n\"64,32\",q", "row 3: `a` is `64,32`, but the decimal mark is `.`"),
        ("1,p\na,y\n2,q\n3,p", "row 1: this looks like data"),
        (",a,y\n0,1,p\n1,2,q", "no name"),
        ("y,a\np,1\nq,2\nTotal:,3", "row 4: `y` is `Total:`, so this looks like a row of sums"),
        ("a,a,y\n1,2,p", "two columns are named `a`"),
        ("a;yy\n1;p", "unknown column `y`; did you mean `yy`?"),
        ("a,y\n1,p\n2,p", "but `y` has 1"),
        ("y\np\nq", "no column left"),
        ("a,y\n", "no rows"),
        ("\n,,\n", "unknown column"),
        ("", "is empty"),
    ];
    for (text, phrase) in cases {
        refused(read(&host(), text, json!({})), phrase);
    }
    refused(read(&host(), b"a,y\n1,caf\xe9", json!({})), "CSV UTF-8");
}

#[test]
fn keys_settle_what_is_unclear() {
    let cases = [
        ("a;y\n1,250;p\n5;q", json!({ "decimal": "," }), [1.25, 5.0], [0.0, 1.0]),
        ("a;y\n1,250;p\n5;q", json!({ "decimal": "." }), [1250.0, 5.0], [0.0, 1.0]),
        ("a,y\n1.250,10\n5,9.0", json!({}), [1.25, 5.0], [1.0, 0.0]),
        ("a,y\n1,na\n2,NA", json!({ "exact_text": true }), [1.0, 2.0], [1.0, 0.0]),
        ("year,2020\na,y\n1,p\n2,q", json!({ "header_row": 2 }), [1.0, 2.0], [0.0, 1.0]),
        (",a,y\n0,1,p\n1,2,q", json!({ "ignore": "" }), [1.0, 2.0], [0.0, 1.0]),
        (",a,y\n0,1,n\n1,2,y", json!({ "ignore": "" }), [1.0, 2.0], [0.0, 1.0]),
        ("y,a\npart,1\ntotal,2", json!({ "exact_text": true }), [1.0, 2.0], [0.0, 1.0]),
        ("t,a,y\nx,1,p\nz,2,q", json!({ "features": "a" }), [1.0, 2.0], [0.0, 1.0]),
        ("a,y\n1,p\n?,p\n7,\n2,q", json!({ "missing": "drop" }), [1.0, 2.0], [0.0, 1.0]),
    ];
    for (text, keys, features, labels) in cases {
        let host = host();
        let data = read_pair(&host, text, text, keys).unwrap();
        assert_eq!(
            (inputs(&data.train, &host), targets(&data.train, &host)),
            (features.into(), labels.into()),
            "{text}"
        );
        assert_eq!((data.classes, &data.test), (Some(2), &data.train));
    }
}

#[test]
fn statistics_and_categories_come_from_the_training_split_alone() {
    let host = host();
    let train = "time,same,colour,y\n1700000001,0.1,red,10\n1700000005,0.1,blue,30\n";
    let test = "y,colour,same,time\n50,green,1.1,1700000009\n20,,,\n,red,0.1,1\n";
    let keys = json!({
        "task": "regression", "categorical": "colour", "missing": "mean", "standardise": true, "standardise_target": true,
    });
    let data = read_pair(&host, train, test, keys).unwrap();
    assert_eq!(inputs(&data.train, &host), [-1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0]);
    assert_eq!(inputs(&data.test, &host), [3.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.5]);
    assert_eq!((targets(&data.test, &host), data.classes), (vec![3.0, 0.0], None));
    assert_eq!(data.about, ["mine", "without 1 incomplete of 5 rows"]);
}

#[test]
fn a_validation_split_takes_its_rows_out_of_the_statistics() {
    let (host, text) = (host(), "c,a,y\nred,1,10\nred,2,20\nred,7,70\n");
    let keys = json!({ "task": "regression", "categorical": "c", "standardise": true, "standardise_target": true });
    let whole = read_pair(&host, text, text, keys).unwrap();
    let data = load(&host, "validation_split", json!({ "data": whole, "size": 1 })).unwrap();
    let (rows, scale) = (data.train.input_rows(&host).unwrap(), data.normalisation.as_ref().unwrap());
    let [low, high] = [rows[0], rows[1]].map(|row| [1.0, 2.0, 7.0][row as usize]);
    let expected = [1.0, 2.0, 7.0].map(|a: f64| (2.0 * a - low - high) / (high - low));
    let is_expected = |found: Vec<f64>| (0..3).all(|row| (found[row] - expected[row]).abs() < 1e-5);
    let features = inputs(&data.test, &host);
    assert!(is_expected(features.chunks(2).map(|row| (row[1] - scale.mean[1]) / scale.deviation[1]).collect()));
    assert!(is_expected(targets(&data.test, &host)));
    assert_eq!((scale.mean[0], scale.deviation[0]), (0.0, 1.0));
}

#[test]
fn a_seed_divides_the_rows_and_keeps_them_whole() {
    let host = host();
    let text: String = (0..100).fold("a,y,z\n".to_owned(), |text, i| format!("{text}{i},{},-{i}\n", 2 * i));
    let draw = |seed| read(&host, &text, json!({ "task": "regression", "target": ["y", "z"], "seed": seed })).unwrap();
    let data = draw(1);
    let (train, test) = (inputs(&data.train, &host), inputs(&data.test, &host));
    assert_eq!((train.len(), test.len()), (70, 30));
    assert!(test.iter().all(|a| !train.contains(a)));
    assert_eq!(targets(&data.test, &host), test.iter().flat_map(|a| [2.0 * a, -a]).collect::<Vec<_>>());
    assert_ne!(draw(2).test, data.test);
}

#[test]
fn the_target_is_never_a_feature() {
    refused(read(&host(), CLEAN, json!({ "features": ["a", "y"] })), "`y` is listed twice");
}
