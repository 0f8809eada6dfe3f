//! `#[kernels(fmad)]`.

use cupric::Result;

use crate::support::{device, stream};

/// Stands for a dependency, which knows nothing of the option.
fn dot(a: [f32; 2], b: [f32; 2]) -> f32 {
    a[0] * b[0] + b[1]
}

#[cupric::kernels(fmad)]
mod fused {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn compute(t: Thread, x: &[[f32; 3]], mut y: Out<[f32; 4]>, mut z: Out<[f64; 4]>) {
        for ((i, y), (_, z)) in y.mine(&t).zip(z.mine(&t)) {
            let [a, b, c] = x[i];
            *y = [
                a * b + c,
                a * b - c,
                c - a * b,
                super::dot([b, 0.0], [c, a]),
            ];
            let [a, b, c] = x[i].map(|x| f64::from(x) / 3.0);
            *z = [c - a * b, a.sin(), b.exp(), c.abs().powf(a)];
        }
    }
}

#[cupric::kernels]
mod plain {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn functions(t: Thread, x: &[[f32; 3]], mut z: Out<[f64; 3]>) {
        for (i, z) in z.mine(&t) {
            let [a, b, c] = x[i].map(|x| f64::from(x) / 3.0);
            *z = [a.sin(), b.exp(), c.abs().powf(a)];
        }
    }
}

#[cupric::kernels(fmad)]
mod doubled {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn less_twice(t: Thread, x: &[f64], mut y: Out<f64>) {
        for (i, y) in y.mine(&t) {
            *y -= 2.0 * x[i];
        }
    }
}

#[test]
fn doubling_fuses_though_llvm_writes_it_as_a_sum() -> Result<()> {
    assert!(crate::ptx::entry(doubled::ptx(), "cupric_less_twice").contains("fma.rn.f64"));
    let stream = stream();
    let mut y = stream.upload(&[1.0, 0.1])?;
    doubled::less_twice(stream.over(2), &stream.upload(&[0.25, 1e-3])?, &mut y)?;
    assert_eq!(y.to_vec()?, [0.5, 0.1 - 2e-3]);
    Ok(())
}

#[test]
fn a_gpu_rounds_once_and_the_maths_functions_do_not_change() -> Result<()> {
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(1));
    let x = Vec::from_iter((0..500).map(|_| [(); 3].map(|()| 200.0 * random.f32() - 100.0)));
    let (input, mut y) = (stream.upload(&x)?, stream.filled(500, [f32::NAN; 4])?);
    let (mut z, mut functions) = (stream.filled(500, [f64::NAN; 4])?, stream.zeros(500)?);
    fused::compute(stream.over(500), &input, &mut y, &mut z)?;
    plain::functions(stream.over(500), &input, &mut functions)?;

    let (y, z, functions) = (y.to_vec()?, z.to_vec()?, functions.to_vec()?);
    let is_fused = device().is_gpu();
    let narrow = |a: f32, b: f32, c: f32| if is_fused { a.mul_add(b, c) } else { a * b + c };
    for (i, &[a, b, c]) in x.iter().enumerate() {
        assert_eq!(
            y[i],
            [
                narrow(a, b, c),
                narrow(a, b, -c),
                narrow(-a, b, c),
                narrow(b, c, a)
            ]
        );
        let [a, b, c] = x[i].map(|x| f64::from(x) / 3.0);
        assert_eq!(
            z[i][0],
            if is_fused {
                (-a).mul_add(b, c)
            } else {
                c - a * b
            }
        );
        assert_eq!(z[i][1..], functions[i]);
    }
    Ok(())
}
