//! Has cargo notice new files in the folders that `ddpipe new` carries.

fn main() {
    for folder in ["../../pipelines", "../ddpipe-plugin"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
