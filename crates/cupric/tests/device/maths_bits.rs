//! Integer intrinsics, and the Philox generator.

use cupric::Result;

use crate::support;

#[cupric::kernels]
mod kernels {
    use cupric::kernel::bits::*;
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn integers(t: Thread, x: &[[u32; 3]], mut y: Out<[u32; 10]>) {
        for (i, y) in y.mine(&t) {
            let [a, b, c] = x[i];
            *y = [
                a.count_ones(),
                a.leading_zeros(),
                a.reverse_bits(),
                permute_bytes(a, b, c as u16),
                funnel_shift_left(a, b, c),
                funnel_shift_right(a, b, c),
                mul_high(a, b),
                mul_high(a as i32, b as i32) as u32,
                dp4a(a, b, c),
                dp4a(a as i32, b as i32, c as i32) as u32,
            ];
        }
    }

    #[kernel]
    pub(super) fn words(t: Thread, seed: u64, sequence: u64, block: u64, mut y: Out<[u32; 8]>) {
        let mut random = Philox::at(seed, sequence, block);
        y.mine(&t)
            .for_each(|(_, y)| y.fill_with(|| random.next_u32()));
    }

    pub(super) fn sample(sequence: usize) -> [f64; 6] {
        let mut random = Philox::new(7, sequence as u64);
        let (x, y) = random.normal_pair::<f32>();
        let (single, half) = (random.uniform::<f32>(), random.uniform::<F16>());
        [
            x.into(),
            y.into(),
            random.normal(),
            random.uniform(),
            single.into(),
            half.into(),
        ]
    }

    #[kernel]
    pub(super) fn samples(t: Thread, mut y: Out<[f64; 6]>) {
        y.mine(&t).for_each(|(i, y)| *y = sample(i));
    }
}

#[test]
fn integer_intrinsics_match_their_definitions() -> Result<()> {
    let stream = support::stream();
    let words = [vec![0, u32::MAX, 32], support::random(3000, 4)].concat();
    let x = words.as_chunks::<3>().0;
    let mut y = stream.zeros(x.len())?;
    kernels::integers(stream.over(x.len()), &stream.upload(x)?, &mut y)?;
    for (&[a, b, c], y) in x.iter().zip(y.to_vec()?) {
        let bytes = [a, b].map(u32::to_le_bytes).concat();
        let picked = [0, 4, 8, 12].map(|place| match (c >> place & 15) as usize {
            digit @ ..8 => bytes[digit],
            digit => bytes[digit - 8] / 128 * 255,
        });
        let dot = |of: fn(u8) -> i32| (0..4).map(|i| of(bytes[i]) * of(bytes[i + 4])).sum();
        let expected = [
            a.count_ones(),
            a.leading_zeros(),
            a.reverse_bits(),
            u32::from_le_bytes(picked),
            b << (c % 32) | a.unbounded_shr(32 - c % 32),
            a >> (c % 32) | b.unbounded_shl(32 - c % 32),
            a.carrying_mul(b, 0).1,
            (i64::from(a as i32) * i64::from(b as i32)).div_euclid(1 << 32) as u32,
            c.wrapping_add_signed(dot(|byte| byte.into())),
            c.wrapping_add_signed(dot(|byte| (byte as i8).into())),
        ];
        assert_eq!(y, expected, "{a:#x} {b:#x} {c:#x}");
    }
    let ptx = kernels::ptx().unwrap();
    for instruction in ["popc", "clz", "brev", "prmt", "shf.l", "shf.r", "dp4a"] {
        assert!(ptx.contains(instruction), "{instruction}");
    }
    Ok(())
}

#[test]
fn philox_gives_the_known_answers_of_random123() -> Result<()> {
    let stream = support::stream();
    let words = |[seed, sequence, block]: [u64; 3]| {
        let mut y = stream.zeros(1)?;
        kernels::words(stream.over(1), seed, sequence, block, &mut y)?;
        y.to_vec().map(|y| y[0])
    };
    let pi = [
        0x299f31d0_a4093822,
        0x03707344_13198a2e,
        0x85a308d3_243f6a88,
    ];
    assert_eq!(
        words([0; 3])?[..4],
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
    );
    assert_eq!(
        words([u64::MAX; 3])?[..4],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]
    );
    assert_eq!(
        words(pi)?[..4],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
    );
    assert_eq!(words([1, 2, 3])?[4..], words([1, 2, 4])?[..4]);
    Ok(())
}

#[test]
fn samples_have_their_moments_and_the_same_bits_as_the_host() -> Result<()> {
    const N: usize = 20_000;
    let stream = support::stream();
    let mut y = stream.zeros(N)?;
    kernels::samples(stream.over(N), &mut y)?;
    let y = y.to_vec()?;
    assert!(y.iter().copied().eq((0..N).map(kernels::sample)));
    for column in 0..6 {
        let moment = |k| y.iter().map(|y| y[column].powi(k)).sum::<f64>() / N as f64;
        let (mean, square, slack) = if column < 3 {
            (0.0, 1.0, 0.04)
        } else {
            (0.5, 1.0 / 3.0, 0.01)
        };
        assert!((moment(1) - mean).abs() < slack && (moment(2) - square).abs() < slack);
        assert!(column < 3 || y.iter().all(|y| (0.0..1.0).contains(&y[column])));
    }
    Ok(())
}
