use std::{env, fs};

fn main() {
    let times = env::var("CARGO_FEATURE_TRIPLE").map_or(1, |_| 3);
    let file = env::var("OUT_DIR").unwrap() + "/factor.rs";
    fs::write(file, (1001 * times).to_string()).unwrap();
}
