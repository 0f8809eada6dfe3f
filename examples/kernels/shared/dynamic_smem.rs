// Shared memory sized at launch, and split in two: a table of colours and one of weights.
// They take more than the 48 KiB that a kernel gets by default. cupric asks the driver for it.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn look_up(
        t: Thread,
        colours: &[u16],
        weights: &[f32],
        keys: &[u32],
        mut y: Out<f32>,
        shared: SharedSlice<u16>,
    ) {
        let (near_colours, near_weights) = shared.split::<f32>(colours.len());
        for i in (t.thread_rank()..colours.len()).step_by(t.thread_count()) {
            near_colours.set(i, colours[i]);
            near_weights.set(i, weights[i]);
        }
        t.barrier();
        for (i, y) in y.mine(&t) {
            let key = keys[i] as usize;
            *y = f32::from(near_colours.get(key)) * near_weights.get(key);
        }
    }
}

const ENTRIES: usize = 9001;
const LEN: usize = 5003;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let colours = Vec::from_iter((0..ENTRIES).map(|_| random.u16(..)));
    let weights = Vec::from_iter((0..ENTRIES).map(|_| random.f32()));
    let keys = Vec::from_iter((0..LEN).map(|_| random.u32(..ENTRIES as u32)));
    let mut y = stream.filled(LEN, f32::NAN)?;
    // The second part starts at a multiple of 16 bytes.
    let bytes = size_of_val(&colours[..]).next_multiple_of(16) + size_of_val(&weights[..]);
    kernels::look_up(
        stream.grid(2, 256).shared_bytes(bytes),
        &stream.upload(&colours)?,
        &stream.upload(&weights)?,
        &stream.upload(&keys)?,
        &mut y,
    )?;

    for (found, key) in y.to_vec()?.into_iter().zip(keys) {
        assert_eq!(
            found,
            f32::from(colours[key as usize]) * weights[key as usize]
        );
    }
    println!("Each block had {} KiB of shared memory.", bytes / 1024);
    Ok(())
}
