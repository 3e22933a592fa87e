//! What the manual says to type. Only the tutorial is run, so that nothing can start a download.

use std::fs;

use crate::outside::cargo;
use crate::pages::{Page, words};
use crate::project::{Project, SWEEP, assert_has, printed, source};

#[test]
fn the_node_reference_is_current() {
    let written = fs::read_to_string(source("docs/nodes.md")).unwrap();
    let current = written == Project::new("").expect(0, "nodes --markdown");
    assert!(current, "docs/nodes.md is stale; run `cargo run -q -- nodes --markdown > docs/nodes.md`");
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name("").join(file) };
            if !target.exists() || !(anchor.is_empty() || Page::read(target).anchors.contains(&anchor.to_owned())) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_parses_and_the_pipeline_that_it_names_is_valid() {
    let (project, mut checked) = (Project::new(""), 0);
    let mut code =
        Vec::from_iter(Page::all().iter().flat_map(|page| page.blocks(&["sh", "inline", ""])).map(String::from));
    code.extend(["", "run", "new", "verify", "schema", "completions"].map(|command| {
        let help = project.expect(0, &format!("{command} --help"));
        help.split_once("Examples:").expect(command).1.to_owned()
    }));
    let lines = code.iter().flat_map(|block| block.lines()).filter_map(|line| line.trim().strip_prefix("ddpipe "));
    for line in std::collections::BTreeSet::from_iter(lines) {
        let words = words(line);
        printed(0, &project.command("").args(&words).arg("--help").output().unwrap());

        let Some(file) = words.get(1).filter(|file| file.ends_with(".toml")) else { continue };
        let shipped = source("pipelines").join(file.trim_start_matches("pipelines/"));
        if shipped.exists() || file.starts_with("pipelines/") {
            let options = words.windows(2).filter(|pair| pair[0] == "--set" || pair[0] == "--profile").flatten();
            let said = printed(0, &project.command("check").arg(shipped).args(options).output().unwrap());
            assert!(!said.contains("warning"), "{line}: {said}");
            checked += 1;
        }
    }
    assert!(checked > 5);
}

/// Has the contexts, and the files that the manual's fragments read.
fn with_surroundings() -> Project {
    let project = Project::new(SWEEP);
    project.run("--set nodes.figure.formats=['png'] --set nodes.figure.dpi=72");
    let picture = fs::read(project.path("out/p/figure.png")).unwrap();
    for file in ["train/cat/1", "train/dog/2", "test/cat/3", "test/dog/4"] {
        project.write(&format!("pets/{file}.png"), &picture);
    }
    let rows = |row: fn(u32) -> String| String::from_iter((0..12).map(row));
    project
        .write("houses.csv", format!("id,address,district,area,price\n{}", rows(|n| format!("{n},a,b,{n},{n}.5\n"))));
    project.write("pytorch.csv", format!("width,run,Val. error\n{}", rows(|n| format!("{},{},0.5\n", n / 3, n % 3))));
    project.write("by_lambda.toml", include_str!("contexts/by_lambda.toml"));
    project.write("by_width.toml", include_str!("contexts/by_width.toml"));
    project
}

#[test]
fn every_block_of_toml_is_a_valid_pipeline_or_part_of_one() {
    let (project, mut invalid, mut seen) = (with_surroundings(), Vec::new(), 0);
    let settings = [
        "",
        "extends = 'by_lambda.toml'",
        "extends = 'by_width.toml'",
        "extends = 'by_width.toml'\n[nodes.figure]",
        "extends = 'by_width.toml'\n[nodes.verdict]",
        "extends = 'by_width.toml'\n[nodes.train]",
    ];
    for page in Page::all().iter().filter(|page| !page.path.ends_with("tutorial.md")) {
        for block in page.blocks(&["toml"]).inspect(|_| seen += 1) {
            let fault = |setting: &&str| {
                project.write("p.toml", format!("{setting}\n{block}"));
                let checked = project.command("check p.toml").output().unwrap();
                (!checked.status.success()).then(|| String::from_utf8_lossy(&checked.stderr).into_owned())
            };
            if let Some(faults) = settings.iter().map(fault).collect::<Option<String>>() {
                invalid.push(format!("In {}, this fits no context:\n{block}\n{faults}", page.path.display()));
            }
        }
    }
    assert!(seen > 15 && invalid.is_empty(), "{}", invalid.join("\n"));
}

/// Each removed line is followed by what replaces it.
fn patch(project: &Project, folder: &str, diff: &str) {
    for part in diff.split("--- ").skip(1) {
        let lines = Vec::from_iter(part.lines());
        let file = format!("{folder}/{}", lines[0]);
        for change in lines[1..].chunks(2) {
            let text = project.read(&file);
            assert_has(&text, &[&change[0][1..]]);
            project.write(&file, text.replace(&change[0][1..], &change[1][1..]));
        }
    }
}

#[test]
fn the_tutorial_can_be_followed() {
    const SHRINK: &str = "--device cpu --set nodes.train.epochs=10 --set sweep.seed=1 --set sweep.lambda=[0.01,0]";
    let (project, mut folder, mut said) = (Project::new(""), ".".to_owned(), Vec::new());
    for (language, code) in Page::read(source("docs/tutorial.md")).code {
        match language.as_str() {
            "toml" => project.write(code.lines().next().unwrap().strip_prefix("# ").unwrap(), &code),
            "diff" => patch(&project, &folder, &code),
            "sh" => {
                for line in code.lines().map(words) {
                    match Vec::from_iter(line.iter().map(String::as_str))[..] {
                        ["cd", to] => folder = format!("{folder}/{to}"),
                        ["cargo", command, ..] => {
                            let plugin = project.path(&folder);
                            cargo(command, &plugin, "bridge", &plugin.join("target/release"));
                        }
                        ["ddpipe", command, ref rest @ ..] => {
                            assert!(!rest.contains(&"--profile"), "a profile may download its data");
                            let shrink = SHRINK.split(' ').filter(|_| command == "run");
                            let mut run = project.command(command);
                            run.args(rest).args(shrink).current_dir(project.path(&folder));
                            said.push(printed(0, &run.output().unwrap()));
                        }
                        _ => panic!("can't follow {line:?}"),
                    }
                }
            }
            _ => {}
        }
    }
    assert_has(&said.concat(), &["ok      bridge, example 1: its gradient matches finite differences"]);
    for figure in ["out/fig1/fig1", "out/study/figure", "bridge/out/example/plot", "out/bridge_study/figure"] {
        assert_has(&project.read(&format!("{figure}.svg")), &["<svg"]);
    }
    assert_ne!(project.read("out/study/final.csv"), project.read("out/bridge_study/final.csv"));
}
