//! `cargo xtask bundle DIR`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::process::{build, cargo};
use crate::{root, setup};

const MOST_BYTES: u64 = 35 << 20;
/// Each is named as its target. The other tests need rustc, and no GPU.
const PROGRAMS: [&str; 3] = ["cupric-examples", "cupric-bench", "device"];

pub(crate) fn write(folder: &Path) -> Result<()> {
    setup::rust_src()?;
    let programs = build(cargo("build --profile bundle --bins --test device").args(
        ["cupric", "cupric-examples", "cupric-bench"].map(|name| format!("--package={name}")),
    ))?;
    let mut files = vec![(root().join("xtask/run"), folder.join("run"))];
    for (name, program) in programs
        .into_iter()
        .filter(|(name, _)| PROGRAMS.contains(&name.as_str()))
    {
        files.push((program, folder.join("bin").join(name)));
    }
    for file in fs::read_dir(root().join("examples/data"))? {
        let file = file?;
        files.push((file.path(), folder.join("data").join(file.file_name())));
    }

    let mut bytes = 0;
    for (from, to) in files {
        fs::create_dir_all(to.parent().unwrap_or(folder))?;
        bytes += fs::copy(from, to)?;
    }
    let size = bytes as f64 / f64::from(1 << 20);
    ensure!(
        bytes <= MOST_BYTES,
        "the bundle has {size:.1} MiB, but its limit is {}",
        MOST_BYTES >> 20
    );
    println!(
        "Wrote {size:.1} MiB. Run `{}/run test` on any machine of this kind.",
        folder.display()
    );
    Ok(())
}
