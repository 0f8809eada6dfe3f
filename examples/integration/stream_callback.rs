// Host functions in stream order: each runs after the work before it, and before the work after it.
// They run on another thread, so the one that queued them does not wait.

use std::error::Error;
use std::sync::mpsc;
use std::thread;

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn add_index(t: Thread, factor: u32, mut values: Out<u32>) {
        for (i, value) in values.mine(&t) {
            *value += factor * i as u32;
        }
    }
}

const LEN: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let stream = Device::best()?.stream()?;
    let mut values = stream.pinned::<u32>(LEN)?;
    let (sender, receiver) = mpsc::channel();

    // In any other order, these three would give another result.
    kernels::add_index(stream.over(LEN), 1, &mut values)?;
    stream.callback_on(&mut values, <[u32]>::reverse)?;
    kernels::add_index(stream.over(LEN), 3, &mut values)?;
    stream.callback(move || _ = sender.send(thread::current().id()))?;

    let caller = receiver.recv()?;
    println!("The stream called back on {caller:?}.");
    assert_ne!(caller, thread::current().id());
    assert!(
        values
            .host()?
            .iter()
            .zip(0..)
            .all(|(&value, i)| value == LEN as u32 - 1 + 2 * i)
    );
    Ok(())
}
