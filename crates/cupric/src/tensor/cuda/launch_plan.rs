//! A stream's cache of launch plans. Planning a small kernel again would take half as long as
//! launching it.

use std::sync::{Arc, LazyLock, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::forms;
use super::geometry::{Geometry, MAX_COUNTERS};
use crate::backend::cuda::Generated;
use crate::runtime::capture;
use crate::tensor::codegen::{self, Structure};
use crate::tensor::plan::{Anchor, Group, LoopPlan};
use crate::tensor::program::Steps;
use crate::tensor::stream_state::count;
use crate::{Buffer, Result, Stream};

/// The cache is cleared when it reaches this size. The kernels stay loaded.
const MAX_LAUNCH_PLANS: usize = 1024;

/// The loaded kernels, by GPU index and structure.
static FUNCTIONS: LazyLock<Mutex<Functions>> = LazyLock::new(Mutex::default);

type Functions = FxHashMap<(usize, Structure), Weak<Generated>>;

/// Everything needed to launch a group, except its addresses and scalars.
pub(super) struct LaunchPlan {
    /// If the kernel has been unloaded, the group is planned again.
    function: Weak<Generated>,
    pub(super) geometry: Geometry,
}

/// The cache key: every part of a group that its launch plan depends on.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    steps: Steps,
    anchor: Anchor,
    /// The rank and other counts, the shape, the outputs' steps, and each operand's type and strides.
    numbers: SmallVec<[isize; 20]>,
}

/// State shared by a stream's fused kernels.
#[derive(Default)]
pub(in crate::tensor) struct Kernels {
    launch_plans: Mutex<FxHashMap<Signature, Arc<LaunchPlan>>>,
    /// Counters by which the blocks of a reduction find which one finishes last. Each kernel leaves
    /// them at 0.
    counters: OnceLock<Buffer<u32>>,
}

impl Kernels {
    #[inline]
    pub(super) fn launch_plan(
        &self,
        stream: &Stream,
        group: &Group,
    ) -> Result<(Arc<LaunchPlan>, Arc<Generated>)> {
        let mut signature = Signature {
            steps: Steps::from_slice(&group.steps),
            anchor: group.anchor,
            numbers: SmallVec::new(),
        };
        let (numbers, rank) = (&mut signature.numbers, group.shape.len());
        let (scalars, checks) = (group.scalars.len(), group.checks.len());
        numbers.push((rank | group.outputs.len() << 8 | scalars << 16 | checks << 24) as isize);
        group
            .shape
            .iter()
            .for_each(|&len| numbers.push(len as isize));
        (group.outputs.iter()).for_each(|output| numbers.push(output.step.into()));
        for load in group.places() {
            numbers.push(load.storage.as_ref().map_or(-1, |_| load.ty as isize));
            // Strides past the rank are 0, so the key omits them.
            load.layout.strides[..rank]
                .iter()
                .for_each(|&stride| numbers.push(stride));
        }
        let known = self.launch_plans.lock().get(&signature).cloned();
        let known = known.and_then(|launch_plan| {
            launch_plan
                .function
                .upgrade()
                .map(|function| (launch_plan, function))
        });
        known.map_or_else(|| self.plan(stream, group, signature), Ok)
    }

    #[inline(never)]
    fn plan(
        &self,
        stream: &Stream,
        group: &Group,
        signature: Signature,
    ) -> Result<(Arc<LaunchPlan>, Arc<Generated>)> {
        let (mut plan, gpu) = (LoopPlan::of(group).0, stream.device().properties());
        let structure = forms::structure(&mut plan, gpu);
        let function = function(stream, &structure)?;
        let launch_plan = Arc::new(LaunchPlan {
            function: Arc::downgrade(&function),
            geometry: Geometry::of(&plan, structure, function.blocks_at_once, gpu)?,
        });
        let mut launch_plans = self.launch_plans.lock();
        if launch_plans.len() >= MAX_LAUNCH_PLANS {
            launch_plans.clear();
        }
        launch_plans.insert(signature, launch_plan.clone());
        Ok((launch_plan, function))
    }

    pub(super) fn counters(&self, stream: &Stream) -> Result<&Buffer<u32>> {
        if let Some(counters) = self.counters.get() {
            return Ok(counters);
        }
        let counters = capture::pause(|| stream.zeros(MAX_COUNTERS))?;
        Ok(self.counters.get_or_init(|| counters))
    }
}

fn function(stream: &Stream, structure: &Structure) -> Result<Arc<Generated>> {
    let (device, context) = (stream.device(), stream.device().gpu_for("PTX")?);
    let key = (context.index, structure.clone());
    let known = FUNCTIONS.lock().get(&key).and_then(Weak::upgrade);
    // The GPU may have been closed and opened again.
    if let Some(known) = known.filter(|known| known.is_of(context)) {
        return Ok(known);
    }
    count(|statistics| statistics.generated += 1);
    let (ptx, threads) = (
        codegen::generate(structure).to_string(),
        structure.threads.into(),
    );
    let function = device.with_memory(|| context.generated(&ptx, codegen::NAME, threads))?;
    let mut functions = FUNCTIONS.lock();
    functions.retain(|_, function| function.strong_count() > 0);
    functions.insert(key, Arc::downgrade(&function));
    Ok(function)
}
