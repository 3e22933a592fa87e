//! Builds plugins in C.

#![cfg(unix)]

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::process::Command;

use crate::project::{Project, printed, source};

impl Project {
    /// Builds the library `name` from a `file` of the repository, and returns the library's file name.
    pub fn compile(&self, name: &str, file: &str, flags: &[&str]) -> String {
        let library = format!("{name}{DLL_SUFFIX}");
        fs::create_dir_all(self.path(&library).with_file_name("")).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-I"]).arg(source("crates/ddpipe-plugin/include")).args(flags);
        printed(0, &cc.arg(source(file)).arg("-o").arg(self.path(&library)).output().unwrap());
        library
    }

    /// Builds `canned.c` with some macros, each given as `NAME=value`.
    pub fn compile_canned(&self, name: &str, macros: &[&str]) -> String {
        let flags: Vec<_> = macros.iter().flat_map(|definition| ["-D", definition]).collect();
        self.compile(name, "crates/ddpipe/tests/cli/c/canned.c", &flags)
    }
}
