//! One plan under several streams, threads and graphs.

use std::ptr::null_mut;
use std::thread;
use std::time::Duration;

use cupric::fft::{Options, Plan};
use cupric::{Array, Complex32, Graph, Result};
use fastrand::Rng;

use crate::reference::{assert_close, forward, noise, widen};
use crate::support::{self, delay};

/// A prime length, for which cuFFT needs a work area.
const SHAPE: [usize; 2] = [3, 4099];

#[test]
fn four_threads_share_a_plan_as_a_serial_run_does() -> Result<()> {
    let stream = stream!();
    let new_plan = || Plan::<f32, 2>::with_options(&stream, SHAPE, &Options::new().axes([1]));
    let run = |plan: &Plan<f32, 2>, seed: u64| -> Result<_> {
        let stream = support::stream();
        let signal = noise(SHAPE[0] * SHAPE[1], &mut Rng::with_seed(seed));
        let mut x = Array::from_slice(&stream, &signal, SHAPE)?;
        let mut spectrum = Array::zeros(&stream, plan.spectrum_shape())?;
        let mut round = || {
            plan.forward(&stream, &x, &mut spectrum)?;
            plan.inverse(&stream, &spectrum, &mut x)
        };
        if seed.is_multiple_of(2) {
            (0..3).try_for_each(|_| round())?;
        } else {
            let (graph, ()) = Graph::capture(stream.device(), round)?;
            (0..3).try_for_each(|_| graph.replay(&stream))?;
        }
        assert_close(&x.to_vec()?, &widen(&signal));
        spectrum.to_vec()
    };
    let shared = new_plan()?;
    let together = thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|seed| {
            scope.spawn({
                let (run, shared) = (&run, &shared);
                move || run(shared, seed)
            })
        });
        threads.map(|thread| thread.join().unwrap())
    });
    let alone = new_plan()?;
    for (seed, spectrum) in (0..).zip(together) {
        assert!(spectrum? == run(&alone, seed)?);
    }
    Ok(())
}

#[test]
fn a_graph_outlives_its_plan_and_follows_new_buffers() -> Result<()> {
    let (stream, shape, random) = (stream!(), [6, 131], &mut Rng::with_seed(1));
    let (mut x, mut bins, mut back) = (
        stream.zeros::<f64>(786)?,
        stream.zeros(396)?,
        stream.zeros(786)?,
    );
    let (mut graph, ()) = Graph::capture(stream.device(), || {
        let plan = Plan::new(&stream, shape)?;
        plan.forward(&stream, x.packed(shape)?, bins.packed_mut([66, 6])?.t())?;
        plan.inverse(&stream, bins.packed([66, 6])?.t(), back.packed_mut(shape)?)
    })?;
    for is_rebound in [false, true, false] {
        let signal = noise::<f64>(786, random);
        if is_rebound {
            let fresh = stream.upload(&signal)?;
            graph.rebind(&x, &fresh)?;
            x = fresh;
        } else {
            stream.upload_into(&signal, &mut x)?;
        }
        graph.replay(&stream)?;
        assert_close(
            &bins.packed([66, 6])?.t().to_vec()?,
            &forward(&signal, &shape, &[0, 1]),
        );
        assert_close(&back.to_vec()?, &widen(&signal));
    }
    Ok(())
}

#[test]
fn a_transform_waits_for_another_stream_and_outlives_its_plan() -> Result<()> {
    let (first, second) = (stream!(), support::stream());
    let signal = noise::<Complex32>(131, &mut Rng::with_seed(2));
    let (plan, source) = (
        Plan::<Complex32, 1>::new(&first, [131])?,
        first.upload(&signal)?,
    );
    let mut data = first.zeros(131)?;
    delay(&first)?;
    first.copy(&source, &mut data)?;
    plan.forward_in_place(&second, &mut data)?;
    drop(plan);
    assert_close(&data.to_vec()?, &forward(&signal, &[131], &[0]));
    Ok(())
}

#[test]
fn a_plan_serves_more_layouts_than_it_remembers() -> Result<()> {
    let stream = stream!();
    let signal = noise::<Complex32>(12, &mut Rng::with_seed(3));
    let (plan, x) = (Plan::new(&stream, [12])?, stream.upload(&signal)?);
    let mut first = stream.zeros(12)?;
    let (graph, ()) = Graph::capture(stream.device(), || plan.forward(&stream, &x, &mut first))?;
    let expected = forward(&signal, &[12], &[0]);
    for step in (2..22).chain([2]) {
        let mut spectrum = stream.zeros(12 * step)?;
        plan.forward(&stream, &x, spectrum.strided_mut([12], [step])?)?;
        assert_close(&spectrum.strided([12], [step])?.to_vec()?, &expected);
    }
    graph.replay(&stream)?;
    assert_close(&first.to_vec()?, &expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn one_thread_plans_while_another_builds_graphs() -> Result<()> {
    let stream = stream!();
    let plan = Plan::<Complex32, 1>::new(&stream, [64])?;
    thread::scope(|scope| {
        let planner = scope.spawn(|| {
            let stream = support::stream();
            (0..20).try_for_each(|_| Plan::<f64, 1>::new(&stream, [10_007]).map(drop))
        });
        loop {
            let mut data = stream.filled(64, Complex32::ONE)?;
            let round = |_| {
                plan.forward_in_place(&stream, &mut data)?;
                plan.inverse_in_place(&stream, &mut data)
            };
            let (graph, ()) = Graph::capture(stream.device(), || (0..20).try_for_each(round))?;
            graph.replay(&stream)?;
            assert_close(&data.to_vec()?, &widen(&[Complex32::ONE; 64]));
            if planner.is_finished() {
                return planner.join().unwrap();
            }
        }
    })
}

/// cuFFT uploads a part of each plan on that stream, and does not wait for it.
#[test]
#[ignore = "needs a GPU"]
fn a_new_plan_works_while_the_legacy_default_stream_is_busy() -> Result<()> {
    let stream = stream!();
    // SAFETY: the null stream is always valid.
    let legacy = unsafe { stream.device().borrow_stream(null_mut()) }?;
    let transform = |len: usize| {
        let signal = noise::<Complex32>(len, &mut Rng::with_seed(len as u64));
        let mut data = stream.upload(&signal)?;
        Plan::<Complex32, 1>::new(&stream, [len])?.forward_in_place(&stream, &mut data)?;
        assert_close(&data.to_vec()?, &forward(&signal, &[len], &[0]));
        Ok(())
    };
    thread::scope(|scope| {
        let planner = scope.spawn(|| (4..64).try_for_each(transform));
        while !planner.is_finished() {
            legacy.callback(|| thread::sleep(Duration::from_millis(3)))?;
            legacy.synchronize()?;
        }
        planner.join().unwrap()
    })
}
