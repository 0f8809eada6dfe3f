//! Parameters that are optional, or grouped in a struct.

use cupric::Result;

use crate::support;

#[cupric::kernels]
mod kernels {
    use core::num::NonZeroU64;
    use core::ops::Mul;

    use cupric::kernel::*;

    #[kernel]
    pub(super) fn optional(
        t: Thread,
        small: Option<u8>,
        wide: Option<NonZeroU64>,
        triple: Option<[u16; 3]>,
        x: Option<&[u64]>,
        copy: Option<Out<u64>>,
        mut y: Out<u64>,
    ) {
        let values = small.map_or(0, u64::from)
            + wide.map_or(0, NonZeroU64::get)
            + triple.map_or(0, |triple| triple[2].into());
        for (i, y) in y.mine(&t) {
            *y = values + x.map_or(0, |x| x[i]);
        }
        if let Some(mut copy) = copy {
            copy.mine(&t).for_each(|(_, copy)| *copy = values);
        }
    }

    #[kernel]
    pub(super) fn add(t: Thread, x: Option<&[u32]>, mut y: Out<u32>) {
        for (i, y) in y.mine(&t) {
            *y = y.wrapping_add(x.map_or(1, |x| x[i]));
        }
    }

    pub(super) struct Scaled<'a, T> {
        factor: T,
        values: &'a [T],
    }

    pub(super) struct Job<'a, E> {
        rows: Option<Ragged<'a, u32>>,
        input: Scaled<'a, E>,
        table: Constant<'a, u32, 2>,
        output: Out<'a, E>,
    }

    #[kernel(instances(<u8>, <f64>))]
    pub(super) fn run<T: Copy + Mul<Output = T>>(t: Thread, mut job: Job<T>) {
        assert!(job.rows.is_none());
        for (i, y) in job.output.mine(&t) {
            *y = job.input.factor * job.input.values[job.table.get(i) as usize];
        }
    }
}

#[test]
fn each_optional_parameter_is_there_or_not_on_its_own() -> Result<()> {
    let stream = support::stream();
    let x = stream.upload(&[1000, 2000])?;
    for given in 0..32 {
        let [small, wide, triple, has_x, has_copy] =
            [0, 1, 2, 3, 4].map(|bit| given >> bit & 1 == 1);
        let (mut copy, mut y) = (stream.upload(&[7; 3])?, stream.zeros(2)?);
        kernels::optional(
            stream.over(2),
            small.then_some(1),
            std::num::NonZeroU64::new(u64::from(wide) << 40),
            triple.then_some([9, 9, 100]),
            has_x.then(|| x.view()),
            has_copy.then(|| copy.view_mut()),
            &mut y,
        )?;
        let values = u64::from(small) + (u64::from(wide) << 40) + 100 * u64::from(triple);
        assert_eq!(
            y.to_vec()?,
            [1000, 2000].map(|x| values + x * u64::from(has_x))
        );
        assert_eq!(copy.to_vec()?, [if has_copy { values } else { 7 }; 3]);
    }
    Ok(())
}

#[test]
fn a_long_element_wise_launch_takes_an_optional_slice() -> Result<()> {
    let (stream, x) = (support::stream(), support::random((1 << 18) + 3, 1));
    let (on_device, mut y) = (stream.upload(&x)?, stream.zeros(x.len())?);
    kernels::add(stream.over(x.len()), Some(on_device.view()), &mut y)?;
    kernels::add(stream.over(x.len()), None, &mut y)?;
    assert!(
        y.to_vec()?
            .into_iter()
            .eq(x.iter().map(|x| x.wrapping_add(1)))
    );
    Ok(())
}

#[test]
fn groups_nest_and_errors_name_their_fields() -> Result<()> {
    let stream = support::stream();
    let (values, mut output) = (stream.upload(&[1.5, 2.5])?, stream.zeros(2)?);
    let mut run = |table: &[u32]| {
        let table = stream.upload(table)?;
        let job = kernels::JobArguments {
            rows: None,
            input: kernels::ScaledArguments {
                factor: 2.0,
                values: values.view(),
            },
            table: table.view(),
            output: output.view_mut(),
        };
        kernels::run(stream.over(2), job)
    };
    support::refused(run(&[0, 0, 0]), &["`job.table` has 3 elements"]);
    run(&[1, 0])?;
    assert_eq!(output.to_vec()?, [5.0, 3.0]);
    Ok(())
}
