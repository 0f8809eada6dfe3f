// Every atomic operation, on 32 and 64 bits, with all threads contending for the same cells.
// Each check holds whatever order the threads come in.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    fn arithmetic<T: AtomicElement>(cells: Cells<T>, x: T) {
        cells.atomic(0).add(x);
        cells.atomic(1).sub(x);
        cells.atomic(2).min(x);
        cells.atomic(3).max(x);
    }

    fn all<T: AtomicInteger>(cells: Cells<T>, x: T) {
        arithmetic(cells, x);
        cells.atomic(4).and(x);
        cells.atomic(5).or(x);
        cells.atomic(6).xor(x);
        cells.atomic(7).update(|old| old ^ x);
        // Every value but the last is displaced once.
        cells.atomic(8).add(cells.atomic(9).exchange(x));
        // Only one thread finds the cell empty.
        if cells.atomic(10).compare_exchange(T::zeroed(), x).is_ok() {
            cells.atomic(11).store(cells.atomic(10).load());
            cells.atomic(12).add(x);
        }
    }

    #[kernel]
    pub fn integers(t: Thread, x: &[u64], narrow: Cells<u32>, wide: Cells<u64>) {
        if let Some(&x) = x.get(t.global_rank()) {
            all(narrow, x as u32);
            narrow.atomic(13).increment(16);
            narrow.atomic(14).decrement(16);
            all(wide, x);
            wide.atomic(13).increment(16);
            wide.atomic(14).decrement(16);
        }
    }

    #[kernel]
    pub fn floats(t: Thread, x: &[i16], narrow: Cells<f32>, wide: Cells<f64>) {
        if let Some(&x) = x.get(t.global_rank()) {
            arithmetic(narrow, x.into());
            arithmetic(wide, x.into());
        }
    }
}

const LEN: usize = 1001;

/// `ones` is the largest value of the cells' type.
fn check(found: &[u64], x: &[u64], ones: u64) {
    let fold =
        |first, step: fn(u64, u64) -> u64| x.iter().map(|x| x & ones).fold(first, step) & ones;
    let (sum, difference) = (fold(0, u64::wrapping_add), fold(0, u64::wrapping_sub));
    assert_eq!(
        found[..4],
        [sum, difference, fold(ones, u64::min), fold(0, u64::max)]
    );
    assert_eq!(
        found[4..6],
        [fold(ones, |a, b| a & b), fold(0, |a, b| a | b)]
    );
    assert_eq!(found[6..8], [fold(0, |a, b| a ^ b); 2]);
    assert_eq!(found[8].wrapping_add(found[9]) & ones, sum);
    assert!(x.iter().any(|x| found[10..13] == [x & ones; 3]));
    assert_eq!(found[13..], [LEN as u64 % 17, 17 - LEN as u64 % 17]);
}

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    // Some bits are fixed, or `and` and `or` would end as all zeros and all ones.
    let x = Vec::from_iter((0..LEN).map(|_| random.u64(..) & !0x10_0000_0010 | 0x1_0000_0001));
    let mut start = [0; 15];
    (start[2], start[4]) = (u64::MAX, u64::MAX);
    let mut narrow = stream.upload(&start.map(|cell| cell as u32))?;
    let mut wide = stream.upload(&start)?;
    kernels::integers(
        stream.over(LEN),
        &stream.upload(&x)?,
        &mut narrow,
        &mut wide,
    )?;
    let narrow = Vec::from_iter(narrow.to_vec()?.into_iter().map(u64::from));
    check(&narrow, &x, u32::MAX.into());
    check(&wide.to_vec()?, &x, u64::MAX);

    // Small whole numbers add up exactly in any order.
    let x = Vec::from_iter((0..LEN).map(|_| random.i16(-9999..9999)));
    let start = [0.0, 0.0, f32::INFINITY, f32::NEG_INFINITY];
    let (mut narrow, mut wide) = (
        stream.upload(&start)?,
        stream.upload(&start.map(f64::from))?,
    );
    kernels::floats(
        stream.over(LEN),
        &stream.upload(&x)?,
        &mut narrow,
        &mut wide,
    )?;
    let step = |[a, b, c, d]: [f32; 4], x: f32| [a + x, b - x, c.min(x), d.max(x)];
    let expected = x.into_iter().map(f32::from).fold(start, step);
    assert_eq!(narrow.to_vec()?, expected);
    assert_eq!(wide.to_vec()?, expected.map(f64::from));
    println!("{LEN} threads of {} lost no update.", stream.device());
    Ok(())
}
