//! Every example in one binary. It runs the one that `CUPRIC_EXAMPLE` names, with the arguments left
//! as they are. Without that variable it takes the options in [`USAGE`].

use std::any::Any;
use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode, Termination};

use cupric::{Device, ErrorKind};

type Main = fn() -> ExitCode;

include!(concat!(env!("OUT_DIR"), "/examples.rs"));

const USAGE: &str = "usage: cupric-examples --list | --has-gpu | --all DATA_FOLDER";
/// How an example ends that lacks a GPU, a library or the network.
const SKIPPED: u8 = 77;

/// What an example's `main` returns.
trait Outcome {
    fn exit_code(self) -> ExitCode;
}

impl Outcome for ExitCode {
    fn exit_code(self) -> ExitCode {
        self
    }
}

impl<T: Termination, E: Any + Debug + Display> Outcome for Result<T, E> {
    fn exit_code(self) -> ExitCode {
        match self {
            Err(error) if is_unavailable(&error) => {
                eprintln!("{error:#}");
                SKIPPED.into()
            }
            outcome => outcome.report(),
        }
    }
}

fn is_unavailable(error: &dyn Any) -> bool {
    let ours = (error.downcast_ref::<cupric::Error>())
        .or_else(|| error.downcast_ref::<Box<dyn Error>>()?.downcast_ref())
        .or_else(|| error.downcast_ref::<anyhow::Error>()?.downcast_ref());
    ours.is_some_and(|error| error.kind() == ErrorKind::Unavailable)
}

fn main() -> io::Result<ExitCode> {
    let names: Vec<_> = EXAMPLES.iter().map(|(name, _)| *name).collect();
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let has_passed = match (env::var_os("CUPRIC_EXAMPLE"), &arguments[..]) {
        (Some(wanted), _) => match EXAMPLES.iter().find(|(name, _)| wanted == *name) {
            Some((_, main)) => return Ok(main()),
            None => {
                eprintln!(
                    "there is no example {wanted:?}; there are: {}",
                    names.join(", ")
                );
                false
            }
        },
        (None, [option]) if option == "--list" => {
            println!("{}", names.join("\n"));
            true
        }
        (None, [option]) if option == "--has-gpu" => Device::why_no_gpu().is_none(),
        (None, [option, data]) if option == "--all" => run_all(&names, Path::new(data))?,
        _ => {
            eprintln!("{USAGE}");
            false
        }
    };
    Ok(if has_passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Runs each example in a process of its own, and shows the output of those that fail. With
/// `CUPRIC_NO_SKIPS=1` a skip is a failure.
fn run_all(names: &[&str], data: &Path) -> io::Result<bool> {
    let scratch = tempfile::tempdir()?;
    let allows_skips = env::var_os("CUPRIC_NO_SKIPS").is_none_or(|value| value != "1");
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for &name in names {
        let mut example = Command::new(env::current_exe()?);
        let photo = match name {
            "blur" => Some("coffee.png"),
            "jpeg_decode" => Some("jpeg/exif-6.jpg"),
            _ => None,
        };
        if let Some(photo) = photo {
            example.args([data.join(photo), scratch.path().join("out.png")]);
        }
        if name == "spectrogram" {
            example.arg(scratch.path().join("out.png"));
        }
        if name == "classify" {
            example.args(["chelsea.png", "rocket.jpg"].map(|photo| data.join(photo)));
        }
        let output = example.env("CUPRIC_EXAMPLE", name).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let (count, verdict) = match output.status.code() {
            Some(0) => (&mut passed, "ok".into()),
            Some(code) if code == i32::from(SKIPPED) && allows_skips => {
                let reason = messages.lines().last().unwrap_or_default();
                (&mut skipped, format!("skipped. {reason}"))
            }
            _ => {
                let printed =
                    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                (
                    &mut failed,
                    format!("FAILED with {}\n{printed}", output.status),
                )
            }
        };
        *count += 1;
        println!("example {name} ... {verdict}");
    }
    println!("examples: {passed} passed; {failed} failed; {skipped} skipped");
    Ok(failed == 0)
}
