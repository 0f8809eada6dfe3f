//! Draws a case's shapes and inputs. Both sides compute the elements from their indices, so that
//! none passes between them.

use anyhow::Result;
use cupric::tensor::Storable;
use cupric::{Complex64, DType, Stream, Tensor};
use fastrand::Rng;
use serde_json::json;

/// The prime by which an index is hashed. torch_wide.py has the same formula.
const PRIME: i64 = (1 << 31) - 1;
/// The most elements of a result that are compared.
const SAMPLED: usize = 512;

pub(super) struct Draw {
    pub(super) stream: Stream,
    pub(super) random: Rng,
    /// How the peer makes each input. It names them `a`, `b` and so on.
    pub(super) inputs: Vec<serde_json::Value>,
    descriptions: Vec<String>,
    /// The rounding error of the least precise input.
    epsilon: f64,
}

pub(super) struct Case {
    /// Queues the work once.
    pub(super) work: Box<dyn FnMut() -> Result<Box<dyn Sampled>>>,
    /// The same work as a Python expression. Of a tuple, the first element is compared.
    pub(super) peer: String,
    /// Python statements that run once before.
    pub(super) setup: String,
    /// The results may differ by this fraction of their greatest magnitude, or of `floor`.
    pub(super) tolerance: f64,
    pub(super) floor: f64,
    /// The number of compared elements that may differ by more.
    pub(super) ties: usize,
}

pub(super) trait Sampled {
    /// The number of elements, and the real and imaginary parts of some evenly spaced ones.
    fn sample(&self) -> Result<(usize, Vec<f64>)>;
}

impl<T: Storable> Sampled for Tensor<T> {
    fn sample(&self) -> Result<(usize, Vec<f64>)> {
        let step = (self.len()? / SAMPLED) | 1;
        let sample = self.flatten().step(0, step as isize).cast::<Complex64>();
        Ok((self.len()?, bytemuck::pod_collect_to_vec(&sample.to_vec()?)))
    }
}

impl Case {
    pub(super) fn setup(self, setup: impl Into<String>) -> Self {
        Self {
            setup: setup.into(),
            ..self
        }
    }

    /// For a result whose error is relative to terms of this size, rather than to itself.
    pub(super) fn floor(self, floor: f64) -> Self {
        Self { floor, ..self }
    }

    pub(super) fn loosely(self, factor: f64) -> Self {
        Self {
            tolerance: self.tolerance * factor,
            ..self
        }
    }
}

impl Draw {
    pub(super) fn new(stream: &Stream, seed: u64) -> Self {
        Self {
            stream: stream.clone(),
            random: Rng::with_seed(seed),
            inputs: Vec::new(),
            descriptions: Vec::new(),
            epsilon: 0.0,
        }
    }

    pub(super) fn description(&self) -> String {
        self.descriptions.join(", ")
    }

    /// Returns a parameter of the work, and adds it to the description.
    pub(super) fn note<V: std::fmt::Debug>(&mut self, name: &str, value: V) -> V {
        self.descriptions.push(format!("{name} {value:?}"));
        value
    }

    pub(super) fn pick<V: Copy>(&mut self, choices: &[V]) -> V {
        choices[self.random.usize(..choices.len())]
    }

    pub(super) fn axis(&mut self, rank: usize) -> usize {
        let axis = self.random.usize(..rank);
        self.note("axis", axis)
    }

    /// The first on a GPU, and the second on the CPU.
    pub(super) fn by_device<V>(&self, on_gpu: V, on_cpu: V) -> V {
        if self.stream.device().is_gpu() {
            on_gpu
        } else {
            on_cpu
        }
    }

    /// A length that is log-uniform between two powers of two. Half of them are round.
    pub(super) fn len(&mut self, least_bits: u32, most_bits: u32) -> usize {
        let bits = f64::from(least_bits) + self.random.f64() * f64::from(most_bits - least_bits);
        self.with_bits(bits)
    }

    fn with_bits(&mut self, bits: f64) -> usize {
        let len = bits.exp2().round() as usize;
        let unit = if self.random.bool() {
            1
        } else {
            (len / 8).next_power_of_two()
        };
        len / unit * unit
    }

    /// A shape of 2^8 elements or more, up to what fills the device for a while, less `spare_bits`.
    pub(super) fn shape<const RANK: usize>(&mut self, spare_bits: u32) -> [usize; RANK] {
        let bits = 8.0 + self.random.f64() * f64::from(self.by_device(27, 23) - spare_bits - 8);
        let shares = [(); RANK].map(|()| self.random.f64() + 0.1);
        let total: f64 = shares.iter().sum();
        shares.map(|share| self.with_bits(1.0 + (bits - RANK as f64) * share / total))
    }

    /// Elements from -1 to 1, or integers from 0 to 100, in a random layout.
    pub(super) fn input<T: Storable>(&mut self, shape: &[usize]) -> Result<Tensor<T>> {
        let (last, mut stored) = (shape.len() - 1, shape.to_vec());
        let range = range_of(T::DTYPE);
        match self.random.u8(..8) {
            0 if last > 0 => {
                stored.swap(last - 1, last);
                Ok(self.stored(&stored, range, ".mT")?.t())
            }
            1 => {
                stored[last] += 1;
                Ok(self.stored(&stored, range, "[..., 1:]")?.slice(last, 1..))
            }
            2 => {
                stored[0] *= 2;
                Ok(self.stored(&stored, range, "[::2]")?.step(0, 2))
            }
            _ => self.stored(shape, range, ""),
        }
    }

    /// Like [`input`](Self::input), with length 1 along a random choice of axes.
    pub(super) fn broadcasting<T: Storable>(&mut self, shape: &[usize]) -> Result<Tensor<T>> {
        let len = |&len: &usize| if self.random.u8(..3) == 0 { 1 } else { len };
        let shape = Vec::from_iter(shape.iter().map(len));
        self.input(&shape)
    }

    pub(super) fn contiguous<T: Storable>(&mut self, shape: &[usize]) -> Result<Tensor<T>> {
        self.stored(shape, range_of(T::DTYPE), "")
    }

    /// Contiguous elements from `low` up to `high`.
    pub(super) fn between<T: Storable>(
        &mut self,
        shape: &[usize],
        low: f64,
        high: f64,
    ) -> Result<Tensor<T>> {
        self.stored(shape, [low, high], "")
    }

    pub(super) fn indices(&mut self, shape: &[usize], len: usize) -> Result<Tensor<i64>> {
        self.between(shape, 0.0, len as f64)
    }

    /// `view` is what the peer applies to the stored elements.
    pub(super) fn stored<T: Storable>(
        &mut self,
        shape: &[usize],
        [low, high]: [f64; 2],
        view: &str,
    ) -> Result<Tensor<T>> {
        let (ty, factors) = (T::DTYPE, [(); 2].map(|()| self.random.i64(1..PRIME)));
        self.epsilon = self.epsilon.max(epsilon_of(ty));
        self.descriptions.push(format!("{ty}{shape:?}{view}"));
        self.inputs.push(json!({
            "dtype": ty.to_string(), "shape": shape, "factors": factors, "range": [low, high], "view": view,
        }));
        let index = Tensor::arange(&self.stream, 0, shape.iter().product::<usize>() as i64, 1)?;
        let [real, imaginary] = factors.map(|factor| {
            let mixed = (&index * factor + factor / 3) % PRIME;
            let fraction = (mixed.square() % PRIME).cast::<f64>() / PRIME as f64;
            (fraction * (high - low) + low).reshape(shape)
        });
        let elements = match ty {
            DType::C32 | DType::C64 => Tensor::complex(&real, imaginary).cast(),
            // PyTorch rounds to these by way of `f32`.
            DType::F16 | DType::Bf16 => real.cast::<f32>().cast(),
            _ => real.cast(),
        };
        Ok(elements.eval()?)
    }

    /// A case whose work gives one tensor, which is then computed.
    pub(super) fn case<U: Storable>(
        &self,
        peer: impl Into<String>,
        mut work: impl FnMut() -> cupric::Result<Tensor<U>> + 'static,
    ) -> Result<Case> {
        Ok(Case {
            work: Box::new(move || Ok(Box::new(work()?.eval()?))),
            peer: peer.into(),
            setup: String::new(),
            // The peer fuses multiplies and adds, and sums in other orders.
            tolerance: 8.0 * self.epsilon.max(epsilon_of(U::DTYPE)),
            floor: 0.0,
            ties: 0,
        })
    }
}

fn range_of(ty: DType) -> [f64; 2] {
    if epsilon_of(ty) > 0.0 {
        [-1.0, 1.0]
    } else {
        [0.0, 100.0]
    }
}

/// One rounding of a 16-bit float, and the error of a long sum of wider ones.
fn epsilon_of(ty: DType) -> f64 {
    match ty {
        DType::Bf16 => 4e-3,
        DType::F16 => 5e-4,
        DType::F32 | DType::C32 => 2e-6,
        DType::F64 | DType::C64 => 1e-13,
        _ => 0.0,
    }
}
