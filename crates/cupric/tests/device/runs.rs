//! Accesses that check once for several runs, at every alignment and across the end.

use cupric::Result;

use crate::support::{random, stream};

#[cupric::kernels]
mod kernels {
    use cupric::kernel::*;

    #[kernel]
    pub(super) fn gather(_t: Thread, from: &[u32], index: usize, step: usize, to: Cells<u32>) {
        to.store_runs(0, 4, from.load_runs::<4, 3>(index, step, 7));
    }

    #[kernel]
    pub(super) fn scatter(_t: Thread, index: usize, step: usize, to: Cells<u32>) {
        to.store_runs(index, step, [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]);
    }

    #[kernel]
    pub(super) fn cut(_t: Thread, from: In2<u32>, row: usize, column: usize, to: Cells<u32>) {
        to.store_runs(0, 4, from.piece::<3, 4>(row, column, 7));
        for (row, value) in from.column(1).enumerate() {
            to.set(12 + row, *value);
        }
    }
}

const FAR: usize = usize::MAX;

#[test]
fn runs_stop_at_the_end() -> Result<()> {
    let (stream, values) = (stream(), random(40, 1));
    let from = stream.upload(&values)?;
    for index in [0, 1, 20, 21, 38, 40, FAR - 3] {
        for step in [4, 5, 8, FAR / 2 + 1, FAR] {
            let place = |i: usize| {
                step.saturating_mul(i / 4)
                    .saturating_add(index)
                    .saturating_add(i % 4)
            };
            let (mut gathered, mut scattered) = (stream.zeros(12)?, stream.zeros(48)?);
            kernels::gather(stream.grid(1, 1), &from, index, step, &mut gathered)?;
            kernels::scatter(stream.grid(1, 1), index, step, scattered.slice_mut(..40)?)?;

            let (mut read, mut written) = ([7; 12], [0; 48]);
            for i in (0..12).filter(|&i| place(i) < 40) {
                (read[i], written[place(i)]) = (values[place(i)], i as u32 + 1);
            }
            assert_eq!(gathered.to_vec()?, read, "{index} {step}");
            assert_eq!(scattered.to_vec()?, written, "{index} {step}");
        }
    }
    Ok(())
}

#[test]
fn pieces_and_columns_stay_inside_their_rectangle() -> Result<()> {
    for stride in [12, 13] {
        let (stream, values) = (stream(), random(6 * stride, 1));
        let from = stream.upload(&values)?;
        for [row, column] in [[0, 0], [2, 4], [1, 1], [3, 4], [0, 8], [5, 0], [FAR, FAR]] {
            let (inner, mut to) = (from.shaped(6, stride)?.slice(..5, ..10)?, stream.zeros(17)?);
            kernels::cut(stream.grid(1, 1), inner, row, column, &mut to)?;

            let at = |row, column| {
                if row < 5 && column < 10 {
                    values[row * stride + column]
                } else {
                    7
                }
            };
            let piece =
                (0..12).map(|i| at(row.saturating_add(i / 4), column.saturating_add(i % 4)));
            let expected: Vec<_> = piece.chain((0..5).map(|row| at(row, 1))).collect();
            assert_eq!(to.to_vec()?, expected, "{stride} {row} {column}");
        }
    }
    Ok(())
}
