//! Random programs, whose tensors share work, and are written, computed and dropped in any order.

use cupric::tensor::{AnyTensor, Keep, eval};
use cupric::{Result, Tensor};
use ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice, Zip, concatenate};

use crate::model::{Case, Model, Pair, same};

/// The tensors that a program holds. Their elements are whole numbers that every type holds
/// exactly, so that no order of summation shows.
struct Program<T> {
    case: Case,
    held: Vec<Pair<T>>,
}

const MODULUS: f64 = 61.0;

fn wrapped<T: Model>((tensor, array): Pair<T>) -> Pair<T> {
    let modulus = T::of(MODULUS);
    (tensor % modulus, array.mapv(|x| x.arithmetic('%', modulus)))
}

fn position<T: Model>(line: &[T], is_better: impl Fn(T, T) -> bool) -> T {
    let better = |best: usize, at: usize| {
        if is_better(line[at], line[best]) {
            at
        } else {
            best
        }
    };
    T::of((0..line.len()).fold(0, better) as f64)
}

impl<T: Model> Program<T> {
    fn fresh(&mut self, shape: &[usize]) -> Pair<T> {
        (self.case).strided(shape, &|random| T::of(random.i8(-9..10).into()))
    }

    /// The position of a held tensor, usually a recent one.
    fn any(&mut self) -> usize {
        let recent = self.held.len().saturating_sub(self.case.random.usize(1..8));
        self.case.random.usize(recent..self.held.len())
    }

    /// A tensor that broadcasts to `shape`.
    fn partner(&mut self, shape: &[usize]) -> Pair<T> {
        let suits = |(_, array): &&Pair<T>| array.broadcast(shape).is_some();
        let suitable = Vec::from_iter(self.held.iter().filter(suits));
        match self.case.random.choice(suitable) {
            Some(pair) if self.case.random.u8(..8) > 0 => pair.clone(),
            _ => self.fresh(shape),
        }
    }

    fn indices(&mut self, shape: &[usize], len: usize) -> (Tensor<i64>, ArrayD<usize>) {
        let (tensor, array) =
            (self.case).strided(shape, &|random| random.i64(-(len as i64)..len as i64));
        (
            tensor,
            array.mapv(|index| index.rem_euclid(len as i64) as usize),
        )
    }

    /// A new tensor that follows from the held one at `at`.
    fn derive(&mut self, at: usize) -> Pair<T> {
        let shape = self.held[at].1.shape().to_vec();
        let (partner, y) = self.partner(&shape);
        let y = y.broadcast(&shape[..]).unwrap().to_owned();
        let axis = self.case.random.usize(..shape.len().max(1));
        let axis = if self.case.random.bool() {
            shape.len().saturating_sub(1)
        } else {
            axis
        };
        let len = shape.get(axis).copied().unwrap_or(1);
        let (start, end) = (self.case.random.usize(..len), self.case.random.usize(..len));
        let range = start.min(end)..start.max(end) + 1;
        let mut picks = shape.clone();
        picks
            .get_mut(axis)
            .into_iter()
            .for_each(|len| *len = self.case.random.usize(1..=*len + 1));
        let (indices, picked) = self.indices(&picks, len);
        let (taken, slices) = self.indices(&picks[axis..(axis + 1).min(picks.len())], len);
        let (choice, keeps) = (
            self.case.random.u8(..if shape.is_empty() { 4 } else { 18 }),
            self.case.random.bool(),
        );

        let (a, x) = &self.held[at];
        let zipped = |sign| {
            Zip::from(x)
                .and(&y)
                .map_collect(|&x, &y| x.arithmetic(sign, y))
        };
        let reduced = |kept: Tensor<T>, line: &dyn Fn(&[T]) -> T| {
            let lines = x.map_axis(Axis(axis), |lane| line(&lane.to_vec()));
            if keeps {
                (kept, lines.insert_axis(Axis(axis)))
            } else {
                (kept.squeeze(axis), lines)
            }
        };
        let sum = |line: &[T]| T::of(line.iter().map(|x| x.real()).sum());
        let part = || {
            (
                a.slice(axis, range.clone()),
                x.slice_axis(Axis(axis), range.clone().into()).to_owned(),
            )
        };
        match choice {
            0 => wrapped((a + &partner, zipped('+'))),
            1 => wrapped((a * &partner, zipped('*'))),
            2 => (
                a.maximum(&partner),
                Zip::from(x)
                    .and(&y)
                    .map_collect(|&x, &y| if x > y { x } else { y }),
            ),
            3 => (a.clone(), x.clone()),
            4 | 5 => wrapped(reduced(a.sum_over(Keep(axis)).cast(), &sum)),
            6 => reduced(a.max_over(Keep(axis)), &|line| {
                line[position(line, |x, y| x > y).real() as usize]
            }),
            7 => reduced(a.argmin_over(Keep(axis)).cast(), &|line| {
                position(line, |x, y| x < y)
            }),
            8 => {
                let totals = x
                    .map_axis(Axis(axis), |lane| sum(&lane.to_vec()))
                    .insert_axis(Axis(axis));
                let centred = Zip::from(x)
                    .and_broadcast(&totals)
                    .map_collect(|&x, &total| x.arithmetic('-', total));
                wrapped((a - a.sum_over(Keep(axis)).cast(), centred))
            }
            9 => wrapped((
                a.sum().cast(),
                ndarray::arr0(sum(&Vec::from_iter(x.iter().copied()))).into_dyn(),
            )),
            10 => part(),
            11 => (
                a.step(axis, -1),
                x.slice_axis(Axis(axis), Slice::new(0, None, -1)).to_owned(),
            ),
            12 => {
                let mut swapped = x.clone();
                swapped.swap_axes(0, axis);
                (a.transpose(0, axis), swapped)
            }
            13 => {
                let to = if keeps {
                    vec![x.len() / len, len]
                } else {
                    vec![len, 1, x.len() / len]
                };
                (a.reshape(&to), x.to_shape(to).unwrap().to_owned())
            }
            14 => {
                let source = |mut index: IxDyn| {
                    index[axis] = picked[index.slice()];
                    x[index]
                };
                (
                    a.gather(axis, &indices),
                    ArrayD::from_shape_fn(picks, source),
                )
            }
            15 => (
                a.take(axis, &taken),
                x.select(Axis(axis), &Vec::from_iter(slices)),
            ),
            // A rotation keeps the shape, so that the result meets its source again.
            16 => {
                let halves = [a.slice(axis, start..), a.slice(axis, ..start)];
                let rotated = x.select(
                    Axis(axis),
                    &Vec::from_iter((0..len).map(|at| (start + at) % len)),
                );
                (Tensor::concatenate(&halves, axis), rotated)
            }
            _ => {
                let (few, (b, z)) = (
                    if x.len() > 2000 {
                        1
                    } else {
                        2 + 5 * usize::from(keeps)
                    },
                    part(),
                );
                let arrays = Vec::from_iter([x.view(), z.view()].into_iter().cycle().take(few));
                let tensors = Vec::from_iter([a, &b].into_iter().cycle().take(few));
                (
                    Tensor::concatenate(&tensors, axis),
                    concatenate(Axis(axis), &arrays).unwrap(),
                )
            }
        }
    }

    fn write(&mut self, at: usize) -> Result<()> {
        let (source, y) = self.derive(at);
        let shape = self.held[at].1.shape().to_vec();
        let (source, y) = if y.broadcast(&shape[..]).is_some() {
            (source, y)
        } else {
            self.partner(&shape)
        };
        let (a, x) = &mut self.held[at];
        if self.case.random.bool() {
            x.assign(&y);
            return a.assign(source);
        }
        x.zip_mut_with(&y, |x, &y| {
            *x = x.arithmetic('-', y).arithmetic('%', T::of(MODULUS))
        });
        *a -= &source;
        *a %= T::of(MODULUS);
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let at = self.any();
        match self.case.random.u8(..16) {
            0 => same(&self.held[at])?,
            1 => self.write(at)?,
            2 => {
                let some = [at, self.any(), self.any()];
                eval(&some.map(|at| &self.held[at].0 as &dyn AnyTensor))?
            }
            3..6 if self.held.len() > 1 => drop(self.held.remove(at)),
            6..11 => self.held[at] = self.derive(at),
            _ => {
                let derived = self.derive(at);
                self.held.push(derived)
            }
        }
        Ok(())
    }
}

fn random_programs<T: Model>() -> Result<()> {
    // A GPU compiles a kernel for nearly every step.
    let programs = if crate::support::device().is_gpu() {
        25
    } else {
        150
    };
    let seeds = std::env::var("CUPRIC_SEEDS").map_or(programs, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut program = Program::<T> {
            case: Case::new(seed + 1_000_000 * size_of::<T>() as u64),
            held: Vec::new(),
        };
        let shape = program.case.shape(1);
        let first = program.fresh(&shape[..shape.len().min(4)]);
        program.held.push(first);
        (0..50).try_for_each(|_| program.step())?;
        program.held.iter().try_for_each(same)?;
    }
    Ok(())
}
crate::for_types!(random_programs: i64 f32);
