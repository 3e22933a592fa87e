//! The C header is generated from the SDK's `abi.rs`. The test is here to keep cbindgen out of the SDK.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_c_header_is_current() {
    let sdk = Path::new(env!("CARGO_MANIFEST_DIR")).join("../ddpipe-plugin");
    let config = cbindgen::Config::from_file(sdk.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(sdk.join("src/abi.rs")).generate().unwrap();
    let header = sdk.join("include/ddpipe_plugin.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        bindings.write_to_file(&header);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    let (generated, committed) = (String::from_utf8(generated).unwrap(), fs::read_to_string(header).unwrap());
    assert!(generated.lines().eq(committed.lines()), "run `UPDATE_HEADER=1 cargo test --test header`");
}
