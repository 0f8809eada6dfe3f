//! Constant memory in Rust kernels.

use cupric::{Graph, Result};

use crate::support::{delay, device, random, refused, stream, streams};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn look_up(
        t: Thread,
        table: Constant<u32, 4096>,
        bias: Constant<[u8; 3], 2>,
        mut out: Out<u32>,
    ) {
        for (i, out) in out.mine(&t) {
            *out = table.get(i % table.len())
                ^ bias.iter().map(|bias| u32::from(bias[2])).sum::<u32>();
        }
    }
}

const LEN: usize = 50_000;

#[test]
fn each_launch_sees_its_own_table_on_any_stream_and_in_a_graph() -> Result<()> {
    assert!(kernels::ptx().is_some_and(|ptx| ptx.contains("ld.const.b32")));
    let streams = streams::<4>();
    let (bias, mut graph) = (
        streams[0].upload(&[[0, 0, 1u8], [9, 9, 4]])?,
        Graph::new(device())?,
    );
    delay(&streams[0])?;
    let mut outputs = Vec::new();
    for (round, stream) in streams.iter().cycle().take(40).enumerate() {
        let (table, mut out) = (random(4096 - 100 * round, round as u64), stream.zeros(LEN)?);
        let on_device = stream.upload(&table)?;
        let mut launch = || kernels::look_up(stream.over(LEN), &on_device, &bias, &mut out);
        match round % 3 {
            0 => launch()?,
            _ => graph.add(&[], launch).and_then(|_| graph.replay(stream))?,
        }
        outputs.push((table, out));
    }
    for (table, out) in outputs {
        assert!(
            out.to_vec()?
                .into_iter()
                .eq(table.iter().cycle().take(LEN).map(|word| word ^ 5))
        );
    }
    Ok(())
}

#[test]
fn a_table_may_be_empty_but_not_too_long() -> Result<()> {
    let stream = stream();
    let (none, mut out) = (stream.zeros(0)?, stream.zeros(2)?);
    kernels::look_up(stream.over(2), &stream.upload(&[7])?, &none, &mut out)?;
    assert_eq!(out.to_vec()?, [7, 7]);
    let long = stream.zeros(4097)?;
    refused(
        kernels::look_up(stream.over(2), &long, &none, &mut out),
        &["`table` has 4097", "holds 4096"],
    );
    Ok(())
}
