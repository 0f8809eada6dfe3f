//! Random work from several threads on several streams, against a serial model.

use std::sync::Mutex;
use std::thread;

use cupric::{Buffer, Graph, Result, Stream};

use crate::support::kernels::{add, scale, spin};
use crate::support::{alone, device, random, streams};

const LEN: usize = 3001;
const SLOTS: usize = 8;

/// A buffer, and what it holds once all queued work has run.
struct Slot {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

struct World {
    streams: [Stream; 4],
    slots: Vec<Mutex<Slot>>,
    /// Graph `i` sets slot `2i + 1` to three times slot `2i`, and adds 1 to that.
    graphs: Vec<Mutex<Graph>>,
}

impl World {
    fn new() -> Result<Self> {
        let (streams, mut slots, mut graphs) = (streams::<4>(), Vec::new(), Vec::new());
        let [a, b, ..] = &streams;
        for pair in 0..SLOTS as u64 / 2 {
            let slot = |model: Vec<u32>| a.upload(&model).map(|buffer| Slot { buffer, model });
            let (mut x, mut y) = (
                slot(random(LEN, 2 * pair))?,
                slot(random(LEN, 2 * pair + 1))?,
            );
            let (graph, ()) = Graph::capture(device(), || {
                let temporary = x.buffer.try_clone()?;
                add(a.over(LEN), 1, &mut x.buffer)?;
                scale(b.over(LEN), 3, &temporary, &mut y.buffer)
            })?;
            graphs.push(Mutex::new(graph));
            slots.extend([x, y].map(Mutex::new));
        }
        Ok(Self {
            streams,
            slots,
            graphs,
        })
    }

    fn step(&self, random: &mut fastrand::Rng) -> Result<()> {
        let (stream, action) = (&self.streams[random.usize(..4)], random.u8(..9));
        let low = if action == 0 {
            2 * random.usize(..SLOTS / 2)
        } else {
            random.usize(..SLOTS - 1)
        };
        let high = if action == 0 {
            low + 1
        } else {
            random.usize(low + 1..SLOTS)
        };
        let mut held = [low, high].map(|index| (index, self.slots[index].lock().unwrap()));
        if action > 0 && random.bool() {
            held.reverse();
        }
        let [(_, x), (index, y)] = &mut held;
        let (value, start) = (random.u32(..), random.usize(..LEN));
        let part = start..random.usize(start..=LEN);
        match action {
            0 => {
                y.model = x.model.iter().map(|x| x.wrapping_mul(3)).collect();
                x.model.iter_mut().for_each(|x| *x = x.wrapping_add(1));
                self.graphs[low / 2].lock().unwrap().replay(stream)
            }
            1 => {
                y.model[part.clone()]
                    .iter_mut()
                    .for_each(|y| *y = y.wrapping_add(value));
                add(stream.over(part.len()), value, y.buffer.slice_mut(part)?)
            }
            2 => {
                y.model = x.model.iter().map(|x| x.wrapping_mul(value | 1)).collect();
                scale(stream.over(LEN), value | 1, &x.buffer, &mut y.buffer)
            }
            3 => {
                y.model[part.clone()].copy_from_slice(&x.model[..part.len()]);
                stream.copy(x.buffer.slice(..part.len())?, y.buffer.slice_mut(part)?)
            }
            4 => {
                y.model[part.clone()].fill(value);
                stream.fill(value, y.buffer.slice_mut(part)?)
            }
            5 => {
                y.model = crate::support::random(LEN, value.into());
                let fresh = stream.upload(&y.model)?;
                self.graphs[*index / 2]
                    .lock()
                    .unwrap()
                    .rebind(&y.buffer, &fresh)?;
                y.buffer = fresh;
                Ok(())
            }
            6 if value % 4 == 0 => {
                assert!(stream.download(&x.buffer)? == x.model);
                Ok(())
            }
            // Streams fall behind each other, and freed memory is soon written again.
            6 | 7 => spin(
                stream.over(1),
                (value % 30_000).into(),
                &mut stream.zeros(1)?,
            ),
            _ => stream.filled(LEN, value).map(drop),
        }
    }
}

#[test]
fn random_work_equals_its_serial_model_and_memory_comes_back() -> Result<()> {
    alone(|| {
        for seed in 0..3 {
            let world = &World::new()?;
            thread::scope(|scope| {
                let threads = [0, 1, 2, 3].map(|thread| {
                    let mut random = fastrand::Rng::with_seed(4 * seed + thread);
                    scope.spawn(move || (0..1000).try_for_each(|_| world.step(&mut random)))
                });
                threads
                    .into_iter()
                    .try_for_each(|thread| thread.join().unwrap())
            })?;
            for slot in world.slots.iter().map(|slot| slot.lock().unwrap()) {
                assert!(slot.buffer.to_vec()? == slot.model, "seed {seed}");
            }
        }
        device().synchronize()?;
        device().pool().trim(0)?;
        let statistics = device().pool().statistics()?;
        assert_eq!((statistics.used_bytes, statistics.reserved_bytes), (0, 0));
        Ok(())
    })
}
