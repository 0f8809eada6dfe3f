#[cfg(feature = "large")]
mod sizes {
    pub const SIZE: u32 = 5678;
}

#[cfg(not(feature = "large"))]
mod sizes {
    pub const SIZE: u32 = 1234;
}

mod shared {
    pub fn size() -> u32 {
        crate::sizes::SIZE
    }

    #[cfg(feature = "std")]
    pub fn print(size: u32) {
        crate::print(size.to_string());
    }
}

fn print(text: String) {
    println!("{text}");
}

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub fn fill(t: Thread, mut y: Out<u32>) {
        y.mine(&t).for_each(|(_, y)| *y = crate::shared::size());
    }
}

fn main() -> cupric::Result<()> {
    let stream = cupric::Device::best()?.stream()?;
    let mut y = stream.zeros(1)?;
    kernels::fill(stream.over(1), &mut y)?;
    let size = y.to_vec()?[0];
    assert!(kernels::ptx().unwrap().contains(&format!(", {size}")));
    shared::print(size);
    Ok(())
}
