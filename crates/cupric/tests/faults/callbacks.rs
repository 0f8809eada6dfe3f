//! Host callbacks, from which the fake allows no call.

use std::panic::resume_unwind;
use std::sync::mpsc;

use cupric::ErrorKind::{InvalidState, KernelPanic};
use cupric::allocator_api2::boxed::Box as BoxIn;
use cupric::{Device, HostAllocator, Module, Result, Stream};

use crate::machine::{Machine, ONE_GPU, TWO_GPUS};
use crate::modules::PTX;
use crate::probe::{self, assert_error};

type Make = fn(&Stream) -> Result<Box<dyn Send>>;

const HANDLES: [Make; 10] = [
    |stream| Ok(Box::new(stream.zeros::<u32>(4)?)),
    |stream| Ok(Box::new(stream.pinned::<u32>(4)?)),
    |stream| Ok(Box::new(stream.unified::<u32>(4)?)),
    |stream| Ok(Box::new(stream.clone())),
    |stream| Ok(Box::new(stream.record()?)),
    |stream| Ok(Box::new(stream.device().clone())),
    |stream| Ok(Box::new(stream.device().new_pool()?)),
    |stream| Ok(Box::new(Module::load(stream.device(), PTX)?)),
    |stream| {
        Ok(Box::new(
            Module::load(stream.device(), PTX)?.function("touch")?,
        ))
    },
    |stream| {
        Ok(Box::new(BoxIn::new_in(
            1,
            HostAllocator::pinned(stream.device()),
        )))
    },
];

#[test]
fn a_callback_may_drop_the_last_handle_to_anything() {
    for machine in [TWO_GPUS, Machine::with("poolless poolless")] {
        machine.run(|| {
            // The handle is all that keeps its GPU open: the callback's own, or the other.
            for (make, gpu) in HANDLES.into_iter().flat_map(|make| [(make, 0), (make, 1)]) {
                let stream = Device::gpu(0)?.stream()?;
                let handle = match gpu {
                    0 => make(&stream)?,
                    _ => make(&Device::gpu(gpu)?.stream()?)?,
                };
                let (sender, ran) = mpsc::channel();
                stream.callback(move || {
                    drop(handle);
                    sender.send(()).unwrap();
                })?;
                drop(stream);
                probe::run_queued();
                assert_eq!(ran.try_recv(), Ok(()));
                probe::wait_for_releases();
            }
            Ok(())
        });
    }
}

#[test]
fn handles_may_end_with_a_callback_or_with_its_panic() {
    ONE_GPU.run(|| {
        for make in HANDLES {
            let stream = Device::gpu(0)?.stream()?;
            let (held, unwound, thrown) = (make(&stream)?, make(&stream)?, make(&stream)?);
            let mut x = stream.pinned::<u32>(1)?;
            stream.callback_on(&mut x, move |x| x[0] = size_of_val(&held) as u32)?;
            assert_ne!(x.host()?[0], 0);
            stream.callback(move || {
                let _unwound = unwound;
                resume_unwind(Box::new(thrown))
            })?;
            assert_error(stream.synchronize(), KernelPanic, &["callback panicked"]);
            drop((stream, x));
            probe::wait_for_releases();
        }
        Ok(())
    });
}

#[test]
fn any_use_of_a_device_in_a_callback_is_refused() {
    TWO_GPUS.run(|| {
        let (device, peer) = (Device::gpu(0)?, Device::gpu(1)?);
        let (stream, module) = (device.stream()?, Module::load(&device, PTX)?);
        let (mut x, pinned) = (stream.zeros::<u32>(4)?, stream.pinned::<u32>(4)?);
        let (event, function) = (stream.record()?, module.function("touch")?);
        let (own, (sender, outcomes)) = (stream.clone(), mpsc::channel());
        stream.callback(move || {
            let tried = [
                Device::best().map(drop),
                Device::gpu(1).map(drop),
                device.set_current(),
                device.stream().map(drop),
                device.synchronize(),
                device.free_memory_bytes().map(drop),
                device.enable_peer_access(&peer),
                device.pool().statistics().map(drop),
                device.pool().trim(0),
                own.zeros::<u8>(1).map(drop),
                own.pinned::<u8>(1).map(drop),
                own.fill(1, &mut x),
                own.record().map(drop),
                own.wait(&event),
                own.callback(|| {}),
                own.is_done().map(drop),
                own.priority().map(drop),
                own.synchronize(),
                x.to_vec().map(drop),
                pinned.host().map(drop),
                event.is_done().map(drop),
                event.synchronize(),
                Module::load(&device, PTX).map(drop),
                module.function("touch").map(drop),
                function.attributes().map(drop),
            ];
            sender.send(tried).unwrap();
        })?;
        stream.synchronize()?;
        for outcome in outcomes.try_recv().unwrap() {
            assert_error(outcome, InvalidState, &["host callback"]);
        }
        drop(stream);
        probe::wait_for_releases();
        Ok(())
    });
}
