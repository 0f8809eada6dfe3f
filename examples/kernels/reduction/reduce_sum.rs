// The sum and the maximum of an array, in one pass.
// `block_reduce` combines any plain type, here the pair, and one thread of each block merges it.

use cupric::Device;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn sum_and_max(t: Thread, x: &[i32], results: Cells<i64>, scratch: Shared<[[i64; 2]; 32]>) {
        let combine = |a: [i64; 2], b: [i64; 2]| [a[0] + b[0], a[1].max(b[1])];
        let indices = (t.global_rank()..x.len()).step_by(t.global_count());
        let own = indices
            .map(|i| [x[i].into(); 2])
            .fold([0, i64::MIN], combine);
        let [sum, max] = t.block_reduce(scratch, own, combine);
        if t.thread_rank() == 0 {
            results.atomic(0).add(sum);
            results.atomic(1).max(max);
        }
    }
}

const LEN: usize = 50_021;

fn main() -> cupric::Result<()> {
    let stream = Device::best()?.stream()?;
    let mut random = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..LEN).map(|_| random.i32(..)));
    let mut results = stream.upload(&[0, i64::MIN])?;
    kernels::sum_and_max(stream.grid(7, 256), &stream.upload(&x)?, &mut results)?;

    let (found, x) = (results.to_vec()?, x.into_iter().map(i64::from));
    println!("The sum is {}, and the maximum {}.", found[0], found[1]);
    assert_eq!(found[0], x.clone().sum::<i64>());
    assert_eq!(Some(found[1]), x.max());
    Ok(())
}
