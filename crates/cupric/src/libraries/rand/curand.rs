//! All algorithms but Philox: cuRAND's generators on a GPU, and its host generators on the CPU.

use bytemuck::Pod;
use cupric_sys::curand::{
    Curand as Functions, curandGenerator_t, curandOrdering_t, curandRngType_t, curandStatus_t,
};

use super::output::{Request, Values, with_word};
use super::settings::Settings;
use super::shipped::finish;
use super::{Algorithm, Ordering};
use crate::backend::cuda::between_captures;
use crate::kernel::{Bf16, F16};
use crate::library::{Call, Handle, Mode, call, fit, library, output, refuse_capture, statuses};
use crate::{DType, Error, Result, Stream, ViewMut};

library!(
    /// cuRAND, which every [`Algorithm`] but Philox needs, on the CPU device too.
    CURAND: Functions, "cuRAND", curandGetProperty
);

statuses!(curandStatus_t:
    ALLOCATION_FAILED => OutOfMemory,
    TYPE_ERROR | OUT_OF_RANGE | LENGTH_NOT_MULTIPLE => InvalidArgument,
    ARCH_MISMATCH | DOUBLE_PRECISION_REQUIRED => Unsupported,
);

/// cuRAND rejects a larger Poisson mean.
const MAX_POISSON_MEAN: f64 = 400_000.0;
/// cuRAND does not document support for lengths past 32 bits, so a longer output takes several
/// calls.
const MAX_IN_A_CALL: usize = 1 << 30;
/// cuRAND's kernels use vector stores, and assume this alignment without checking it.
const ALIGNMENT: u64 = 16;

pub(super) struct Curand {
    functions: &'static Functions,
    handle: Handle<curandGenerator_t>,
    settings: Settings,
    /// The index of the next Sobol point.
    point: u128,
    has_started: bool,
}

/// One of cuRAND's functions, with its parameters.
#[derive(Clone, Copy)]
enum Function {
    Bits,
    Uniform,
    Normal(f64, f64),
    LogNormal(f64, f64),
    Poisson(f64),
}

impl Curand {
    pub(super) fn new(stream: &Stream, settings: Settings) -> Result<Self> {
        let Settings { algorithm, .. } = settings;
        let loaded = CURAND.load(Functions::load, Functions::load_major);
        let needs = format_args!("{algorithm} needs cuRAND, unlike Philox");
        let curand = loaded.map_err(|error| error.context(needs))?;
        let (kind, is_gpu) = (kind_of(algorithm), stream.device().is_gpu());
        let create = || {
            // SAFETY: the pointer is valid for one write.
            output(|raw| unsafe {
                if is_gpu {
                    call!(curand.curandCreateGenerator(raw, kind))
                } else {
                    call!(curand.curandCreateGeneratorHost(raw, kind))
                }
            })
        };
        // SAFETY: the generator is live, and destroyed once.
        let destroy = move |raw: &mut _| unsafe { call!(curand.curandDestroyGenerator(*raw)) };
        // SAFETY: a generator is bound to no thread.
        let handle = unsafe { Handle::new(stream, create, destroy) }?;
        // SAFETY: the generator is live, and the settings have been checked.
        handle.with(|&mut raw| unsafe {
            if algorithm.is_quasi_random() {
                let dimensions = settings.dimensions as u32;
                call!(curand.curandSetQuasiRandomGeneratorDimensions(raw, dimensions))?;
            } else {
                let ordering = ordering_of(settings.ordering, is_gpu);
                call!(curand.curandSetPseudoRandomGeneratorSeed(raw, settings.seed))?;
                call!(curand.curandSetGeneratorOrdering(raw, ordering))?;
            }
            match settings.offset {
                0 => Ok(()),
                offset => call!(curand.curandSetGeneratorOffset(raw, offset)),
            }
        })?;
        Ok(Self {
            functions: curand,
            handle,
            settings,
            point: settings.offset.into(),
            has_started: false,
        })
    }

    pub(super) fn fill(
        &mut self,
        stream: &Stream,
        request: Request,
        out: Values<'_>,
    ) -> Result<()> {
        let points = self.check(request, out.len)?;
        match request {
            Request::Integers { width, is_signed } => with_word!(width, T => {
                let mut out = out.typed::<T>();
                match self.settings.algorithm.sobol_bits() {
                    Some(_) => self.generate(stream, Function::Bits, out.view_mut())?,
                    None => self.generate::<u32>(stream, Function::Bits, Values::new(out.view_mut()).typed())?,
                }
                if is_signed {
                    finish::halve(stream.over(out.len()), out)
                } else {
                    Ok(())
                }
            }),
            Request::Uniform { float } => self.floats(stream, Function::Uniform, float, out),
            Request::Normal {
                float,
                mean,
                deviation,
                is_log,
            } => {
                let function = if is_log {
                    Function::LogNormal(mean, deviation)
                } else {
                    Function::Normal(mean, deviation)
                };
                self.floats(stream, function, float, out)
            }
            Request::Poisson { width, mean } => self.poisson(stream, mean, width, out),
        }?;
        self.point += points;
        self.has_started = true;
        Ok(())
    }

    /// Checks a request, and returns the number of Sobol points that it consumes.
    fn check(&self, request: Request, len: usize) -> Result<u128> {
        let (algorithm, dimensions) = (self.settings.algorithm, self.settings.dimensions);
        refuse_capture(
            algorithm,
            "cuRAND keeps its position on the host, so replays could repeat values; use Philox, or \
             draw between replays",
        )?;
        let Some(bits) = algorithm.sobol_bits() else {
            return Ok(0);
        };
        fit::<i32>("the length of Sobol's output", len)?;
        let points = (len / dimensions) as u128;
        let complaint = match request {
            _ if !len.is_multiple_of(dimensions) => format!(
                "has {dimensions} dimensions, so the length must be a multiple of that, not {len}"
            ),
            _ if self.point + points > 1 << bits => format!(
                "has only 2^{bits} points, so it cannot give {points} from point {} on",
                self.point
            ),
            Request::Integers { width, .. } if (width == DType::U32) != (bits == 32) => {
                format!("gives only {bits}-bit integers")
            }
            _ => return Ok(points),
        };
        Err(Error::invalid(format!("{algorithm} {complaint}")))
    }

    fn floats(
        &self,
        stream: &Stream,
        function: Function,
        float: DType,
        out: Values<'_>,
    ) -> Result<()> {
        let (launch, is_uniform) = (stream.over(out.len), matches!(function, Function::Uniform));
        macro_rules! direct {
            ($ty:ty) => {{
                let mut out = out.typed::<$ty>();
                self.generate(stream, function, out.view_mut())?;
                if is_uniform {
                    finish::below_one(launch, out)
                } else {
                    Ok(())
                }
            }};
        }
        macro_rules! narrowed {
            ($ty:ty) => {{
                let mut wide = stream.alloc::<f32>(out.len)?;
                self.generate(stream, function, wide.view_mut())?;
                finish::narrow(launch, is_uniform.into(), &wide, out.typed::<$ty>())
            }};
        }
        match float {
            DType::F16 => narrowed!(F16),
            DType::Bf16 => narrowed!(Bf16),
            DType::F32 => direct!(f32),
            DType::F64 => direct!(f64),
            other => other.unreachable(),
        }
    }

    fn poisson(&self, stream: &Stream, mean: f64, width: DType, out: Values<'_>) -> Result<()> {
        let launch = stream.over(out.len);
        if mean > MAX_POISSON_MEAN {
            let mut normal = stream.alloc::<f64>(out.len)?;
            self.generate(stream, Function::Normal(0.0, 1.0), normal.view_mut())?;
            return with_word!(width, T => finish::counts(launch, mean, &normal, out.typed::<T>()));
        }
        // cuRAND rejects a mean of 0. A tiny mean gives zeros too, and advances the generator like
        // any other.
        let function = Function::Poisson(mean.max(1e-30));
        if width == DType::U32 {
            return self.generate(stream, function, out.typed::<u32>());
        }
        let mut counts = stream.alloc::<u32>(out.len)?;
        self.generate(stream, function, counts.view_mut())?;
        finish::widen(launch, &counts, out.typed())
    }

    /// Fills an output of any length and alignment. cuRAND must have a form of `function` for `T`.
    fn generate<T: Pod>(
        &self,
        stream: &Stream,
        function: Function,
        mut out: ViewMut<'_, T>,
    ) -> Result<()> {
        let is_sobol = self.settings.algorithm.is_quasi_random();
        let in_pairs =
            !is_sobol && matches!(function, Function::Normal(..) | Function::LogNormal(..));
        let len = out.len();
        let direct = if !out.region.address().is_multiple_of(ALIGNMENT) {
            0
        } else if in_pairs {
            len & !1
        } else {
            len
        };
        let most = if is_sobol { len } else { MAX_IN_A_CALL };
        let call = |mut out: ViewMut<'_, T>| {
            let len = out.len();
            (0..len).step_by(most).try_for_each(|start| {
                let part = out.view_mut().slice_mut(start..len.min(start + most))?;
                self.call(stream, function, part)
            })
        };
        call(out.view_mut().slice_mut(..direct)?)?;
        if direct == len {
            return Ok(());
        }
        let mut rest = stream.alloc(len - direct + if in_pairs { len % 2 } else { 0 })?;
        call(rest.view_mut())?;
        stream.copy(rest.view().slice(..len - direct)?, out.slice_mut(direct..)?)
    }

    fn call<T: Pod>(&self, stream: &Stream, function: Function, out: ViewMut<'_, T>) -> Result<()> {
        let (curand, raw) = (self.functions, self.handle.raw());
        let (len, is_long) = (out.len(), size_of::<T>() == 8);
        let accesses = [
            out.region.access(Mode::Overwrite),
            self.handle.access(Mode::Overwrite),
        ];
        let work = move |call: &Call<'_>| {
            let (raw, out) = (raw.lock(), call.pointer::<u8>(0));
            if call.gpu().is_some() {
                // SAFETY: both are live.
                unsafe { call!(curand.curandSetStream(*raw, call.stream())) }?;
            }
            macro_rules! generate {
                ($name:ident $(, $parameter:expr)*) => {
                    // SAFETY: the output is in this generator's memory, and has `len` aligned values
                    // of the function's size.
                    unsafe { call!(curand.$name(*raw, out.cast(), len $(, $parameter as _)*)) }
                };
            }
            match (function, is_long) {
                (Function::Bits, false) => generate!(curandGenerate),
                (Function::Bits, true) => generate!(curandGenerateLongLong),
                (Function::Uniform, false) => generate!(curandGenerateUniform),
                (Function::Uniform, true) => generate!(curandGenerateUniformDouble),
                (Function::Normal(m, d), false) => generate!(curandGenerateNormal, m, d),
                (Function::Normal(m, d), true) => generate!(curandGenerateNormalDouble, m, d),
                (Function::LogNormal(m, d), false) => generate!(curandGenerateLogNormal, m, d),
                (Function::LogNormal(m, d), true) => generate!(curandGenerateLogNormalDouble, m, d),
                (Function::Poisson(mean), _) => generate!(curandGeneratePoisson, mean),
            }
        };
        // cuRAND may synchronise the whole context when it prepares its state, or a Poisson table.
        let may_wait = !self.has_started || matches!(function, Function::Poisson(_));
        let work = move |call: &Call<'_>| {
            if may_wait && call.gpu().is_some() {
                between_captures(|| work(call))
            } else {
                work(call)
            }
        };
        // SAFETY: the function touches only the output and the generator.
        unsafe { stream.call("cuRAND", &accesses, work) }
    }
}

fn kind_of(algorithm: Algorithm) -> curandRngType_t {
    match algorithm {
        Algorithm::Philox => curandRngType_t::PSEUDO_PHILOX4_32_10,
        Algorithm::Xorwow => curandRngType_t::PSEUDO_XORWOW,
        Algorithm::Mrg32k3a => curandRngType_t::PSEUDO_MRG32K3A,
        Algorithm::Mtgp32 => curandRngType_t::PSEUDO_MTGP32,
        Algorithm::Mt19937 => curandRngType_t::PSEUDO_MT19937,
        Algorithm::Sobol32 => curandRngType_t::QUASI_SOBOL32,
        Algorithm::ScrambledSobol32 => curandRngType_t::QUASI_SCRAMBLED_SOBOL32,
        Algorithm::Sobol64 => curandRngType_t::QUASI_SOBOL64,
        Algorithm::ScrambledSobol64 => curandRngType_t::QUASI_SCRAMBLED_SOBOL64,
    }
}

/// Maps an ordering to cuRAND's. Host generators reject those tuned for a GPU, so they get the
/// default.
fn ordering_of(ordering: Ordering, is_gpu: bool) -> curandOrdering_t {
    match ordering {
        Ordering::Legacy => curandOrdering_t::PSEUDO_LEGACY,
        Ordering::Seeded => curandOrdering_t::PSEUDO_SEEDED,
        Ordering::Best if is_gpu => curandOrdering_t::PSEUDO_BEST,
        Ordering::Dynamic if is_gpu => curandOrdering_t::PSEUDO_DYNAMIC,
        _ => curandOrdering_t::PSEUDO_DEFAULT,
    }
}
