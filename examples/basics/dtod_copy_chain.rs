// A chain of copies inside the device, with no wait on the host between them.
// Each link rotates the data, so a copy that was lost or out of order would show.

use cupric::Device;

const LEN: usize = 100_000;
const LINKS: usize = 8;
const SHIFT: usize = 1234;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut values: Vec<u32> = (0..LEN as u32).collect();
    let mut link = stream.upload(&values)?;
    for _ in 0..LINKS {
        let mut next = stream.alloc(LEN)?;
        let (front, back) = next.split_at_mut(LEN - SHIFT)?;
        stream.copy(link.slice(SHIFT..)?, front)?;
        stream.copy(link.slice(..SHIFT)?, back)?;
        // The old buffer is freed once the copies have read it.
        link = next;
    }

    values.rotate_left(LINKS * SHIFT);
    assert!(link.to_vec()? == values);
    println!(
        "{LEN} elements passed through {LINKS} buffers on {}.",
        stream.device()
    );
    Ok(())
}
