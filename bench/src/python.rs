//! A peer written in Python, in a process of its own.
//!
//! The script starts in a folder that holds its inputs as files of raw elements. For each line on
//! stdin it prints the seconds that one run takes. When stdin closes, it writes its results to that
//! folder.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use tempfile::TempDir;

pub(crate) struct Python {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
    /// What the script imports, for the message if it fails.
    needs: &'static str,
}

impl Python {
    pub(crate) fn start(
        needs: &'static str,
        script: &str,
        files: &[(&str, &[u8])],
        arguments: &[&dyn ToString],
    ) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for (name, bytes) in files {
            fs::write(folder.path().join(name), bytes)?;
        }
        let mut child = Command::new("python3")
            .current_dir(&folder)
            .args(["-c", script])
            .args(arguments.iter().map(|argument| argument.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("the peer needs `python3` with {needs}"))?;
        Ok(Self {
            answers: BufReader::new(child.stdout.take().context("no pipe")?).lines(),
            child,
            folder,
            needs,
        })
    }

    /// The peer's time for one run.
    pub(crate) fn time(&mut self) -> Result<Duration> {
        self.time_for("")
    }

    /// The time with which the peer answers a line.
    pub(crate) fn time_for(&mut self, line: &str) -> Result<Duration> {
        Ok(Duration::try_from_secs_f64(self.ask(line)?.parse()?)?)
    }

    /// Sends a line, and returns the one with which the peer answers.
    pub(crate) fn ask(&mut self, line: &str) -> Result<String> {
        let lacking = format!("the peer needs {}", self.needs);
        writeln!(self.child.stdin.as_mut().context("no pipe")?, "{line}")
            .context(lacking.clone())?;
        Ok(self.answers.next().context(lacking)??)
    }

    /// The path of a file in the peer's folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Lets the peer end, and reads a file that it has written.
    pub(crate) fn result<T: Pod>(&mut self, name: &str) -> Result<Vec<T>> {
        // `wait` closes the peer's stdin, which ends it.
        let status = self.child.wait()?;
        ensure!(status.success(), "the peer ended with {status}");
        let bytes = fs::read(self.path(name))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}
