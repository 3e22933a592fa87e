//! A crate with a regulariser in it, and the SDK, which is on no registry.

use std::path::Path;

use ddpipe_engine::Registry;
use ddpipe_engine::console::say;
use ddpipe_plugin::{Error, Result};
use heck::ToSnakeCase;
use include_dir::{Dir, include_dir};

use super::{create, exists, files};

macro_rules! carried {
    ($path:literal) => {
        include_str!(concat!("../../../../", $path))
    };
}

/// The template's own name.
const PLACEHOLDER: &str = "my_penalty";
const MANIFEST: &str = carried!("plugins/template/Cargo.toml");
const TEMPLATE: [(&str, &str); 3] = [
    ("example.toml", carried!("plugins/template/example.toml")),
    ("src/lib.rs", carried!("plugins/template/src/lib.rs")),
    ("src/tests.rs", carried!("plugins/template/src/tests.rs")),
];
/// What the template can't say while it is a member of ddpipe's workspace.
const WORKSPACE: &str = r#"
# Its own workspace, wherever it is put.
[workspace]

# A penalty is only described here, so optimising would just slow the build. Raise this for a node that computes.
[profile.release]
opt-level = 0
"#;
const VERBATIM: [(&str, &str); 4] = [
    // Cargo keeps the versions that ddpipe was tested with, and drops the rest.
    ("Cargo.lock", carried!("Cargo.lock")),
    (".gitignore", "/out/\n/target/\n"),
    ("sdk/Cargo.toml", carried!("crates/ddpipe-plugin/Cargo.toml")),
    ("sdk/LICENSE", carried!("LICENSE")),
];
static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../ddpipe-plugin/src");
const DEPENDENCIES: [&str; 3] = ["ddpipe_plugin", "schemars", "serde"];
const LONGEST_NAME: usize = 64;

pub fn plugin(folder: &Path, registry: &Registry) -> Result<()> {
    let name = name(folder, registry)?;
    if folder.symlink_metadata().is_ok() {
        return Err(exists(folder));
    }
    let manifest = MANIFEST.replace("../../crates/ddpipe-plugin", "sdk") + WORKSPACE;
    for (path, text) in [("Cargo.toml", manifest.as_str())].into_iter().chain(TEMPLATE) {
        create(&folder.join(path), text.replace(PLACEHOLDER, &name))?;
    }
    VERBATIM.iter().try_for_each(|(path, text)| create(&folder.join(path), text))?;
    files(&SDK).iter().try_for_each(|file| create(&folder.join("sdk/src").join(file.path()), file.contents()))?;
    say(format!(
        "wrote the regulariser `{name}` in {}. In {}, these build it, check it and draw its figure:\n\n  \
         cargo build --release\n  ddpipe verify target/release\n  ddpipe run example.toml",
        folder.join("src").join("lib.rs").display(),
        folder.display()
    ));
    Ok(())
}

/// What the crate and its node are called.
fn name(folder: &Path, registry: &Registry) -> Result<String> {
    let typed = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
    let name = typed.to_snake_case();
    let plain = typed.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let fault = if !plain || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > LONGEST_NAME {
        format!("a name starts with a letter, and has up to {LONGEST_NAME} ASCII letters, digits, `-` and `_`")
    } else if let Ok(node) = registry.get(&name) {
        format!("there is already a node `{name}`, from {}", node.origin)
    } else if DEPENDENCIES.contains(&name.as_str()) {
        "it depends on a crate of that name".to_owned()
    } else {
        return Ok(name);
    };
    Err(Error::input(format!("a plugin can't be called `{typed}`: {fault}")))
}
