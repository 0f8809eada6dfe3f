//! Specialised entries: when launches and graphs take them, and that they change no result or panic.

use std::thread;
use std::time::{Duration, Instant};

use cupric::{Buffer, Device, ErrorKind, Graph, Result, Stream};
use fastrand::Rng;

use crate::support::{as_child, child, fails, random, refused, stream, succeeds};

const SETTING: &str = "CUPRIC_SPECIALISE";

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    pub(super) const LOAD_LINE: u32 = 31;

    /// Adds up `count` elements for each thread. Also reports the address of a constant, which is
    /// the one thing that tells a specialised entry's module from the generic one.
    #[kernel]
    pub(super) fn sums(
        t: Thread,
        x: &[u32],
        count: usize,
        mut sums: Out<u32>,
        module: Cells<usize>,
    ) {
        module.set(0, "a constant".as_ptr().addr());
        for (i, sum) in sums.mine(&t) {
            *sum = (0..count).fold(0, |sum, k| sum + x[i * count + k]);
        }
    }

    #[kernel]
    pub(super) fn strided(t: Thread, x: &[u32], n: [usize; 3], mut y: Out<u32>, mut z: Out<u32>) {
        for ((i, y), (_, z)) in y.mine(&t).zip(z.mine(&t)) {
            for k in 0..n[0] {
                *y = y.rotate_left(3) ^ x[n[2].wrapping_add(k * n[1] + i)];
            }
            *z = i as u32 % (n[1] as u32 | 1);
        }
    }

    #[kernel]
    pub(super) fn window(t: Thread, x: In2<u32>, radius: i32, shift: i32, mut y: Out2<u32>) {
        for ((row, column), y) in y.mine(&t) {
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let row = (row as i32 + dy).max(0).min(x.rows() as i32 - 1);
                    *y =
                        y.rotate_left(3) ^ x[(row as usize, (column as i32 + dx + shift) as usize)];
                }
            }
        }
    }

    #[kernel]
    pub(super) fn gather(t: Thread, x: &[u32], indices: &[u8], n: [usize; 3], y: Cells<u32>) {
        let (i, mut counts) = (t.global_rank(), [0u32; 40]);
        for (k, &index) in indices[n[2] + i * n[0]..][..n[0]].iter().enumerate() {
            counts[k] ^= x[usize::from(index) + n[1]];
        }
        y.set(
            i,
            counts
                .iter()
                .fold(0, |all, &count| u32::rotate_left(all, 3) ^ count),
        );
    }

    #[kernel]
    pub(super) fn tree(t: Thread, x: &[u32], first: usize, y: Cells<u32>, tile: Shared<[u32; 16]>) {
        let (i, mut step) = (t.thread_rank(), t.thread_count() / 2);
        tile.set(i, x[first + t.global_rank()]);
        while step > 0 {
            t.barrier();
            if i < step {
                tile.set(i, tile.get(i).wrapping_add(tile.get(i + step)));
            }
            step /= 2;
        }
        if i == 0 {
            y.set(t.block_rank(), tile.get(0));
        }
    }

    /// Sparse rows times a vector in constant memory, with `n[0]` as the last row's end.
    #[kernel]
    pub(super) fn sparse(
        t: Thread,
        columns: &[u8],
        x: Constant<u32, 256>,
        n: [usize; 2],
        mut y: Out<u32>,
    ) {
        for (row, y) in y.mine(&t) {
            let start = usize::from(columns[row]) % (n[0] + 1);
            for &column in &columns[start..n[0]] {
                *y = y.rotate_left(3) ^ x.get(usize::from(column) + n[1]);
            }
        }
    }

    #[kernel]
    pub(super) fn median(t: Thread, x: In2<u16>, shift: usize, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            let mut window = [0; 9];
            for (part, row) in window.chunks_mut(3).zip([x.row(0), x.row(1), x.row(2)]) {
                part.copy_from_slice(&row[shift + i..][..3]);
            }
            for next in 1..9 {
                for at in (1..=next).rev() {
                    if window[at - 1] > window[at] {
                        window.swap(at - 1, at);
                    }
                }
            }
            *y = window[4].into();
        }
    }
}

/// Runs a test in a process of its own, with this setting.
fn with_setting(value: &str, test: impl FnOnce() -> Result<()>) -> Result<()> {
    if as_child().is_some() {
        return test();
    }
    succeeds(child("").env(SETTING, value));
    Ok(())
}

/// Launches one of the kernels with random sizes. The input is just long enough or a little too
/// short, or an offset is near a power of two at which indices wrap.
fn random_launch(stream: &Stream, seed: u64) -> Result<Vec<u32>> {
    let draw = &mut Rng::with_seed(seed);
    let (len, count, step) = (draw.usize(1..40), draw.usize(..10), draw.usize(..50));
    let edge = 1usize << [31, 32, 63][draw.usize(..3)];
    let offset = [0, 0, 1, 3, 0, edge - 1, edge, usize::MAX][draw.usize(..8)];
    let (small, missing) = (if offset < 9 { offset } else { 0 }, draw.usize(..3) / 2);
    let input = |len: usize| stream.upload(&random(len.saturating_sub(missing), seed));
    let (mut y, mut z) = (stream.filled(4 * len, 7)?, stream.filled(4 * len - 1, 7)?);
    match seed % 6 {
        0 => {
            let x = input(small + count.saturating_sub(1) * step + z.len())?;
            // Some launches have too few threads for one element each.
            let launch = stream.grid(draw.usize(1..7), 32);
            kernels::strided(launch, &x, [count, step, offset], &mut y, &mut z)?;
        }
        1 => {
            let (radius, columns) = (count as i32 / 3 - 1, len + 4 + small - missing);
            let x = stream.upload(&random(3 * columns, seed))?;
            let (x, y) = (x.shaped(3, columns)?, y.shaped_mut(4, len)?);
            kernels::window(
                stream.over([len, 4]),
                x,
                radius,
                (offset as i32).wrapping_add(2),
                y,
            )?;
        }
        2 => {
            let (count, x) = (4 * count + draw.usize(..2) * 5, input(256 + step % 2)?);
            let indices = Vec::from_iter(
                random(small + len * count, seed)
                    .iter()
                    .map(|&word| word as u8),
            );
            let (indices, n) = (stream.upload(&indices)?, [count, step % 2, offset]);
            kernels::gather(stream.grid(1, len), &x, &indices, n, &mut y)?;
        }
        3 => {
            let bytes = random(y.len().max(step), seed);
            let columns =
                stream.upload(&Vec::from_iter(bytes.iter().map(|&word| word as u8 | 0xe0)))?;
            let n = [step, if offset == 1 { 0 } else { offset }];
            kernels::sparse(stream.over(y.len()), &columns, &input(256)?, n, &mut y)?;
        }
        4 => {
            let columns = small + y.len() + 2 - missing;
            let x = Vec::from_iter(random(3 * columns, seed).iter().map(|&word| word as u16));
            let x = stream.upload(&x)?;
            kernels::median(stream.over(y.len()), x.shaped(3, columns)?, offset, &mut y)?;
        }
        _ => {
            let threads = 1 << (count % 6);
            kernels::tree(
                stream.grid(len, threads),
                &input(small + len * threads)?,
                offset,
                &mut y,
            )?;
        }
    }
    Ok([y.to_vec()?, z.to_vec()?].concat())
}

#[test]
#[ignore = "needs a GPU"]
fn results_and_panics_are_those_of_the_cpu() -> Result<()> {
    with_setting("eager", || {
        let (cpu, mut panics) = (Device::cpu()?, 0);
        for seed in 0..400 {
            let [expected, found] =
                [cpu.stream()?, stream()].map(|stream| random_launch(&stream, seed));
            let [expected, found] =
                [expected, found].map(|outcome| outcome.map_err(|error| error.kind()));
            panics += usize::from(expected == Err(ErrorKind::KernelPanic));
            assert_eq!(found, expected, "seed {seed}");
        }
        assert!((80..320).contains(&panics), "{panics} launches panicked");
        Ok(())
    })
}

struct Sums {
    stream: Stream,
    x: Buffer<u32>,
    sums: Buffer<u32>,
    module: Buffer<usize>,
}

impl Sums {
    fn new() -> Result<Self> {
        let stream = stream();
        Ok(Self {
            x: stream.filled(400, 1)?,
            sums: stream.zeros(100)?,
            module: stream.zeros(1)?,
            stream,
        })
    }

    fn launch(&mut self, count: usize) -> Result<()> {
        kernels::sums(
            self.stream.grid(4, 32),
            &self.x,
            count,
            &mut self.sums,
            &mut self.module,
        )
    }

    /// Checks the latest sums, and returns the module that made them.
    fn check(&self, sum: usize) -> Result<usize> {
        assert_eq!(self.sums.to_vec()?, [sum as u32; 100]);
        Ok(self.module.to_vec()?[0])
    }

    fn launch_one_too_short(&mut self) -> Result<()> {
        self.x = self.stream.filled(399, 1)?;
        self.launch(4)?;
        self.check_panic();
        Ok(())
    }

    /// With rows of 4 and an input that is one too short, only the last thread fails.
    fn check_panic(&self) {
        let line = format!("specialised.rs:{}", kernels::LOAD_LINE);
        let place = [&line, "block (3,0,0)", "thread (3,0,0)"];
        fails(self.sums.to_vec(), ErrorKind::KernelPanic, &place);
    }
}

/// Repeats `run` until it returns another module than at first.
fn until_specialised(mut run: impl FnMut() -> Result<usize>) -> Result<()> {
    let (generic, start) = (run()?, Instant::now());
    while run()? == generic {
        assert!(start.elapsed().as_secs() < 120, "the entry never changed");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_that_recurs_is_specialised_and_others_keep_their_checks() -> Result<()> {
    with_setting("", || {
        let mut sums = Sums::new()?;
        let mut run = |count| sums.launch(count).and_then(|()| sums.check(count));
        until_specialised(|| run(4))?;
        // These launches include the trial of the two entries.
        [4, 3, 4, 0]
            .iter()
            .cycle()
            .take(60)
            .try_for_each(|&count| run(count).map(drop))?;
        sums.launch_one_too_short()
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_specialised_entry_names_the_line_and_the_thread_that_panic() -> Result<()> {
    with_setting("eager", || {
        let mut sums = Sums::new()?;
        let enough = sums.launch(4).and_then(|()| sums.check(4))?;
        assert_ne!(sums.launch(3).and_then(|()| sums.check(3))?, enough);
        sums.launch_one_too_short()
    })
}

#[test]
#[ignore = "needs a GPU"]
fn launches_whose_lengths_always_change_share_an_entry() -> Result<()> {
    with_setting("", || {
        let (mut sums, mut len) = (Sums::new()?, 400);
        until_specialised(|| {
            len += 1;
            sums.x = sums.stream.filled(len, 1)?;
            sums.launch(len % 5).and_then(|()| sums.check(len % 5))
        })?;
        sums.launch_one_too_short()
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_is_specialised_and_stays_right_when_it_changes() -> Result<()> {
    with_setting("", || {
        let (mut sums, stream) = (Sums::new()?, stream());
        let mut graph = Graph::new(stream.device())?;
        let node = graph.add(&[], || sums.launch(4))?;
        let mut replay = || graph.replay(&stream).and_then(|()| sums.check(4));
        until_specialised(&mut replay)?;
        // The trial alternates between the two entries, and then keeps to one.
        let modules = (0..60).map(|_| replay()).collect::<Result<Vec<_>>>()?;
        assert!(
            modules[..30].iter().any(|&one| one != modules[0]),
            "{modules:?}"
        );
        assert!(
            modules[40..].iter().all(|&one| one == modules[59]),
            "{modules:?}"
        );

        graph.rebind(&sums.x, &stream.filled(400, 2)?)?;
        graph.replay(&stream).and_then(|()| sums.check(8))?;
        graph.update(node, || sums.launch(3))?;
        graph.replay(&stream).and_then(|()| sums.check(3))?;
        sums.x = stream.filled(399, 1)?;
        graph.update(node, || sums.launch(4))?;
        graph.replay(&stream)?;
        sums.check_panic();
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_keeps_the_handle_that_it_has_given_out() -> Result<()> {
    with_setting("", || {
        let (mut sums, stream) = (Sums::new()?, stream());
        let (graph, ()) = Graph::capture(stream.device(), || sums.launch(4))?;
        let handle = graph.as_raw()?;
        let generic = graph.replay(&stream).and_then(|()| sums.check(4))?;
        until_specialised(|| sums.launch(4).and_then(|()| sums.check(4)))?;
        assert_eq!(graph.replay(&stream).and_then(|()| sums.check(4))?, generic);
        assert_eq!(graph.as_raw()?, handle);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn the_setting_turns_it_off() -> Result<()> {
    with_setting("0", || {
        let mut sums = Sums::new()?;
        let generic = sums.launch(4).and_then(|()| sums.check(4))?;
        for _ in 0..100 {
            thread::sleep(Duration::from_millis(10));
            assert_eq!(sums.launch(4).and_then(|()| sums.check(4))?, generic);
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn an_unknown_setting_is_refused() -> Result<()> {
    with_setting("on", || {
        refused(Device::best(), &[SETTING, "`on`", "0, 1 or eager"]);
        Ok(())
    })
}
