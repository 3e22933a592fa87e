//! Output for logs, shells and editors.

use serde_json::Value;

use crate::project::{Project, SWEEP, assert_has, printed};

#[test]
fn a_quiet_run_says_only_what_went_wrong() {
    let project = Project::new(SWEEP);
    assert_eq!(project.run("--quiet"), "");
    assert_has(&project.read("out/p/figure.svg"), &["<svg"]);
    let said = project.run("-q --set sweep.lambda=[1e30,0.1,0]");
    assert!(said.lines().count() == 2 && said.lines().all(|line| line.contains("diverged")), "{said}");
    assert_has(&project.run("-q --dry-run"), &["nothing to train"]);
}

#[test]
fn a_log_has_no_control_characters_unless_colour_is_forced() {
    let project = Project::new(SWEEP);
    let said = |status, arguments, variables: &[&str]| {
        let mut command = project.command(arguments);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").envs(variables.iter().map(|name| (name, "1")));
        printed(status, &command.output().unwrap())
    };
    assert!(!said(0, "run p.toml --device cpu", &[]).contains(['\x1b', '\r']));
    for (status, arguments) in [(2, "check absent.toml"), (0, "--help")] {
        assert!(!said(status, arguments, &[]).contains('\x1b'));
        assert!(said(status, arguments, &["CLICOLOR_FORCE"]).contains('\x1b'));
        assert!(!said(status, arguments, &["CLICOLOR_FORCE", "NO_COLOR"]).contains('\x1b'));
    }
}

#[test]
fn replacing_a_variable_says_what_to_set_instead() {
    let said =
        Project::new(SWEEP).expect(0, "check p.toml --set nodes.decay.strength=0 --set nodes.figure.panels.0.x=seed");
    assert_has(&said, &["no node reads `lambda`", "set `lambda` itself"]);
}

#[test]
fn each_shell_gets_the_commands_and_options() {
    let project = Project::new("");
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(&project.expect(0, &format!("completions {shell}")), &["verify", "dry-run"]);
    }
}

#[test]
fn the_schema_has_each_nodes_keys() {
    let schema: Value = serde_json::from_str(&Project::new("").expect(0, "schema")).unwrap();
    let nodes = schema["definitions"]["node"]["allOf"].as_array().unwrap();
    let rule = nodes.iter().find(|rule| rule["if"]["properties"]["use"]["const"] == "l2").unwrap();
    let l2 = schema.pointer(&rule["then"]["$ref"].as_str().unwrap()[1..]).unwrap();
    assert_eq!(l2["additionalProperties"], false);
    let forms = serde_json::json!([{ "type": "number", "minimum": 0.0 }, { "$ref": "#/definitions/variable" }]);
    assert_eq!(l2["properties"]["strength"]["anyOf"], forms);
}
