#[cupric::kernels]
mod kernels {
    use bytemuck::{Pod, Zeroable};
    use cupric::kernel::*;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    pub struct Count(pub u32);

    #[kernel]
    pub fn scale(t: Thread, mut counts: Out<Count>) {
        for (_, count) in counts.mine(&t) {
            count.0 = renamed::scale(count.0);
        }
    }
}

fn main() -> cupric::Result<()> {
    let stream = cupric::Device::best()?.stream()?;
    let mut counts = stream.upload(&[kernels::Count(1)])?;
    kernels::scale(stream.over(1), &mut counts)?;
    let factor = counts.to_vec()?[0].0;
    assert!(kernels::ptx().unwrap().contains(&format!(", {factor}")));
    println!("{}", renamed::describe(factor));
    Ok(())
}
