//! Every family of tensor and library operations against PyTorch, on shapes, layouts and types that
//! are drawn afresh for each run, so that nothing can be tuned to them.
//!
//! Each case's figure goes to stderr. `WIDE_SEED` repeats a run, and `WIDE_ONLY` keeps the families
//! whose names start with any of its comma-separated prefixes.

/// Defines families. Each draws `T` from its types, and then its inputs and its work from `d`.
macro_rules! families {
    ($($name:literal: [$($ty:ty),+] |$d:ident| $body:expr;)+) => {
        pub(in crate::wide) const FAMILIES: &[crate::wide::Family] = &[$(crate::wide::Family {
            name: $name,
            draw: |$d| {
                let types: &[fn(&mut crate::wide::Draw) -> anyhow::Result<crate::wide::Case>] = &[$(|$d| {
                    #[allow(dead_code, reason = "some families have one type")]
                    type T = $ty;
                    $body
                }),+];
                $d.pick(types)($d)
            },
        }),+];
    };
}

mod draw;
mod fused;
mod libraries;
mod tensors;

use std::env;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cupric::{Device, Stream};
use serde_json::json;

use self::draw::{Case, Draw};
use crate::measure::{Times, alternate_after, geometric_mean, on_host, worst};
use crate::python::Python;
use crate::{COMPILED, EAGER, Row, on_cpu, on_gpu};

const CASES_OF_A_FAMILY: u64 = 4;
/// A side's turn repeats a case for about this long.
const TURN: Duration = Duration::from_millis(10);

pub(crate) const ROWS: &[Row] = &[
    on_gpu("wide.gpu", EAGER, |device| {
        Ok(geometric_mean(wide(device)?))
    }),
    on_gpu("wide.gpu.worst", EAGER, |device| worst(wide(device)?)),
    on_cpu("wide.cpu", EAGER, |device| {
        Ok(geometric_mean(wide(device)?))
    }),
    on_cpu("wide.cpu.worst", EAGER, |device| worst(wide(device)?)),
    on_gpu("fused.all", COMPILED, fused),
];
pub(crate) const FURTHER_ROWS: &[Row] = &[on_cpu("also.fused.cpu", COMPILED, fused)];

struct Family {
    name: &'static str,
    draw: fn(&mut Draw) -> Result<Case>,
}

/// The times of all cases, which run once for each device.
fn wide(device: &Device) -> Result<&'static [Times]> {
    static TIMES: [OnceLock<Result<Vec<Times>>>; 2] = [const { OnceLock::new() }; 2];
    let times = TIMES[usize::from(device.is_gpu())].get_or_init(|| {
        let on_gpu = if device.is_gpu() {
            libraries::images::FAMILIES
        } else {
            &[]
        };
        let families = [tensors::FAMILIES, libraries::FAMILIES, on_gpu]
            .into_iter()
            .flatten();
        run(device, "eager", families, CASES_OF_A_FAMILY)
    });
    times
        .as_deref()
        .map_err(|error| anyhow::anyhow!("{error:#}"))
}

fn fused(device: &Device) -> Result<Times> {
    Ok(geometric_mean(&run(
        device,
        "compile",
        fused::FAMILIES.iter(),
        1,
    )?))
}

fn run<'a>(
    device: &Device,
    way: &str,
    families: impl Iterator<Item = &'a Family>,
    cases: u64,
) -> Result<Vec<Times>> {
    let seed = env::var("WIDE_SEED").map_or_else(|_| Ok(fastrand::u32(..)), |seed| seed.parse())?;
    let only = env::var("WIDE_ONLY").unwrap_or_default();
    eprintln!("WIDE_SEED={seed}");
    let (stream, threads) = (device.stream()?, device.properties().multiprocessors);
    let place = if device.is_gpu() { "cuda" } else { "cpu" };
    let script = include_str!("../../peers/torch_wide.py");
    let mut peer = Python::start("PyTorch", script, &[], &[&way, &place, &threads])?;
    let (mut all, mut failed) = (Vec::new(), Vec::new());
    for (number, family) in (0..).zip(families) {
        let is_wanted = only
            .split(',')
            .any(|prefix| family.name.starts_with(prefix));
        for case in (0..cases).filter(|_| is_wanted) {
            let mut draw = Draw::new(&stream, u64::from(seed) << 32 | number << 8 | case);
            let times =
                (family.draw)(&mut draw).and_then(|case| time(&stream, &draw, case, &mut peer));
            let (name, inputs) = (family.name, draw.description());
            match times {
                Ok(times @ Times { ours, peer }) => {
                    let speedup = times.speedup();
                    eprintln!(
                        "case {name:<18} {speedup:>7.3}×  {ours:>9.1?} against {peer:>9.1?}  {inputs}"
                    );
                    all.push(times);
                }
                Err(error) => {
                    eprintln!("case {name} failed on {inputs}: {error:#}");
                    failed.push(name);
                }
            }
        }
    }
    ensure!(failed.is_empty(), "cases of {} failed", failed.join(", "));
    ensure!(!all.is_empty(), "no family starts with `{only}`");
    Ok(all)
}

/// Compares a case's results, and then times both sides on the host's clock, up to a wait for the
/// device. So a small case measures the cost of a call.
fn time(stream: &Stream, draw: &Draw, mut case: Case, peer: &mut Python) -> Result<Times> {
    let request = json!({ "inputs": draw.inputs, "work": case.peer, "setup": case.setup });
    let answer: serde_json::Value = serde_json::from_str(&peer.ask(&request.to_string())?)?;
    if let Some(error) = answer.get("error") {
        bail!("the peer failed: {error}");
    }
    let (len, ours) = (case.work)()?.sample()?;
    ensure!(
        answer["len"] == len,
        "{len} elements against {}",
        answer["len"]
    );
    let theirs = answer["sample"].as_array().context("no sample")?;
    let theirs = Vec::from_iter(
        theirs
            .iter()
            .map(|number| number.as_f64().unwrap_or(f64::NAN)),
    );
    let bound = case.tolerance * theirs.iter().fold(case.floor, |most, x| x.abs().max(most));
    // Rounding can break a tie either way, where the result is an index.
    let differing = ours
        .iter()
        .zip(&theirs)
        .filter(|(a, b)| a.is_nan() || b.is_nan() || (*a - *b).abs() > bound);
    if let Some((ours, theirs)) = differing.into_iter().nth(case.ties) {
        bail!("the results differ: {ours} against {theirs}");
    }

    let mut turn = |repeats: u32| {
        let whole = on_host(1, || {
            (0..repeats).try_for_each(|_| (case.work)().map(drop))?;
            Ok(stream.synchronize()?)
        });
        whole.map(|whole| whole / repeats)
    };
    let repeats = |once: Duration| (TURN.div_duration_f64(once) as u32).clamp(3, 300);
    let (our_repeats, their_repeats) = (repeats(turn(2)?), repeats(peer.time_for("2")?));
    alternate_after(
        0,
        3,
        || turn(our_repeats),
        || peer.time_for(&their_repeats.to_string()),
    )
}
