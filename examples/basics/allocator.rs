// An ordinary `Vec` and `Box` in pinned and unified memory, through the `Allocator` trait.
// A kernel uses them where they are, with no copy.

use cupric::allocator_api2::boxed::Box;
use cupric::allocator_api2::vec::Vec;
use cupric::{Device, HostAllocator};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn look_up(t: Thread, table: &[u32], mut values: Out<u32>) {
        for (_, value) in values.mine(&t) {
            *value = table[*value as usize % table.len()];
        }
    }
}

const LEN: usize = 10_000;

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    for allocator in [
        HostAllocator::pinned(&device),
        HostAllocator::unified(&device),
    ] {
        let squares = Box::new_in([0, 1, 4, 9, 16], allocator.clone());
        let mut values = Vec::with_capacity_in(LEN, allocator.clone());
        values.extend(0..LEN as u32);

        // Each loan waits for the kernel before it gives the slice back.
        stream.lend(&squares[..], |squares| {
            stream.lend_mut(&mut values, |values| {
                kernels::look_up(stream.over(LEN), squares, values)
            })
        })?;

        // It still grows like any vector.
        values.push(0);
        assert!(
            values
                .into_iter()
                .eq((0..=LEN as u32).map(|i| (i % 5).pow(2)))
        );
        println!("{allocator:?} held a `Vec` and a `Box`.");
    }
    Ok(())
}
