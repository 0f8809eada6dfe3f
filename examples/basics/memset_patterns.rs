// Zeroing and filling buffers, and parts of them.
// CUDA's memset stops at elements of 4 bytes, but `fill` takes any size.

use bytemuck::Pod;
use cupric::{Device, Stream};

const LEN: usize = 1001;

fn fill_with<T: Pod + PartialEq>(stream: &Stream, value: T) -> cupric::Result<()> {
    let mut expected = vec![T::zeroed(); LEN];
    let mut buffer = stream.zeros::<T>(LEN)?;
    assert!(buffer.to_vec()? == expected);

    stream.fill(value, buffer.slice_mut(3..500)?)?;
    expected[3..500].fill(value);
    assert!(buffer.to_vec()? == expected);

    stream.fill(value, &mut buffer)?;
    assert!(buffer.to_vec()? == [value; LEN]);
    println!("Filled {buffer:?}.");
    Ok(())
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    fill_with(&stream, 0xabu8)?;
    fill_with(&stream, 0x1234u16)?;
    fill_with(&stream, [255u8, 128, 0])?;
    fill_with(&stream, 1.5f32)?;
    fill_with(&stream, std::f64::consts::PI)?;
    fill_with(&stream, [1u32, 2, 3, 4, 5])
}
