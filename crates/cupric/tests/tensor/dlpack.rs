//! DLPack, with a producer of our own making, and on a GPU with PyTorch.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::process::Command;
use std::ptr::{NonNull, null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use cupric::tensor::DlPack;
use cupric::{ErrorKind, Result, Tensor};

use crate::support::{alone, delay, device, fails, refused, stream};
use crate::{address, vector};

/// `DLManagedTensorVersioned`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Managed {
    version: [u32; 2],
    deletions: *const AtomicUsize,
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    element: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

unsafe extern "C" fn count(managed: *mut Managed) {
    // SAFETY: the test keeps both alive.
    unsafe { (*(*managed).deletions).fetch_add(1, SeqCst) };
}

#[test]
fn a_foreign_tensor_is_used_where_it_lies_and_deleted_once() -> Result<()> {
    let (stream, deletions) = (stream(), AtomicUsize::new(0));
    let memory = stream.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0])?;
    let (shape, strides) = ([2, 2], [1, -3]);
    let good = Managed {
        version: [1, 1],
        deletions: &deletions,
        deleter: count,
        flags: 0,
        data: memory.as_raw().cast(),
        device: device()
            .gpu_index()
            .map_or([1, 0], |index| [2, index as i32]),
        rank: 2,
        element: [2, 32, 1, 0],
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 16,
    };
    // SAFETY: each lasts as long as its tensor, and the memory is used on one stream.
    let import = |managed: &Managed| unsafe {
        Tensor::<f32>::from_dlpack(&stream, DlPack::from_raw(NonNull::from(managed).cast()))
    };

    let mut tensor = import(&good)?;
    let before = tensor.clone();
    tensor *= 10.0;
    assert_eq!(
        (before.to_vec()?, memory.to_vec()?),
        (
            vec![4.0, 1.0, 5.0, 2.0],
            vec![0.0, 10.0, 20.0, 3.0, 40.0, 50.0]
        )
    );
    refused(tensor.flat(), &["foreign code", "clone"]);
    assert_eq!(
        (tensor.clone().flat()?.to_vec()?, deletions.load(SeqCst)),
        (vec![40.0, 10.0, 50.0, 20.0], 0)
    );
    drop(tensor);
    assert_eq!(deletions.load(SeqCst), 1);

    let read_only = Managed {
        flags: 1,
        strides: null(),
        byte_offset: 0,
        ..good
    };
    let mut tensor = import(&read_only)?;
    tensor += 1.0;
    assert_eq!(
        (tensor.to_vec()?, memory.to_vec()?[0]),
        (vec![1.0, 11.0, 21.0, 4.0], 0.0)
    );

    fails(
        import(&Managed {
            version: [2, 0],
            ..good
        }),
        ErrorKind::Unsupported,
        &["DLPack 2.0"],
    );
    refused(
        import(&Managed {
            element: [0, 64, 1, 0],
            ..good
        }),
        &["holds `i64`, not `f32`"],
    );
    refused(
        import(&Managed {
            device: [4, 0],
            ..good
        }),
        &["kind 4"],
    );
    refused(
        import(&Managed {
            shape: strides.as_ptr(),
            ..good
        }),
        &["negative"],
    );
    refused(
        import(&Managed {
            data: null_mut(),
            strides: null(),
            byte_offset: 0,
            ..good
        }),
        &["null"],
    );
    fails(
        import(&Managed {
            strides: [i64::MAX; 2].as_ptr(),
            ..good
        }),
        ErrorKind::Overflow,
        &["strides"],
    );
    assert_eq!(deletions.load(SeqCst), 8);
    Ok(())
}

#[test]
fn an_exported_tensor_keeps_its_address_and_outlives_ours() -> Result<()> {
    let stream = stream();
    let mut x = Tensor::arange(&stream, 0, 6, 1)?.reshape([2, 3]);
    let (earlier, place) = (x.eval()?.t(), address(&mut x)?);
    // SAFETY: all work is on one stream.
    let shared = unsafe { Tensor::<i32>::from_dlpack(&stream, x.share_dlpack()?) }?;
    let clone = x.clone();
    x += 10;
    assert_eq!(
        (address(&mut x)?, clone.at(0, 0).to_vec()?),
        (place, vec![0, 1, 2])
    );
    drop(x);
    assert_eq!(
        (shared.to_vec()?, earlier.to_vec()?),
        (Vec::from_iter(10..16), vec![0, 3, 1, 4, 2, 5])
    );

    let raw = earlier.into_dlpack()?.into_raw();
    // SAFETY: it is ours until it is dropped.
    unsafe {
        let managed = raw.cast::<Managed>().read();
        let axes = [managed.shape, managed.strides].map(|list| list.cast::<[i64; 2]>().read());
        assert_eq!(
            (managed.version[0], managed.rank, managed.element, axes[0]),
            (1, 2, [0, 32, 1, 0], [3, 2])
        );
        assert!(axes[1] == [1, 3] || axes[1] == [2, 1]);
        drop(DlPack::from_raw(raw));
    }
    Ok(())
}

/// Python, inside this process.
struct Python(ManuallyDrop<libloading::Library>);

impl Python {
    fn start() -> Self {
        let script = "import sys, sysconfig as s; print(s.get_config_var('LIBDIR'), s.get_config_var('INSTSONAME'), sep='/'); print(sys.path)";
        let output = Command::new("python3")
            .args(["-c", script])
            .output()
            .unwrap();
        let output = String::from_utf8(output.stdout).unwrap();
        let (library, path) = output.split_once('\n').unwrap();
        // SAFETY: this is Python's library, whose symbols its extensions must see.
        let python = unsafe {
            #[cfg(unix)]
            let library = libloading::os::unix::Library::open(
                Some(library),
                libc::RTLD_NOW | libc::RTLD_GLOBAL,
            )
            .unwrap()
            .into();
            #[cfg(not(unix))]
            let library = libloading::Library::new(library).unwrap();
            let python = Self(ManuallyDrop::new(library));
            python
                .0
                .get::<unsafe extern "C" fn(c_int)>("Py_InitializeEx")
                .unwrap()(0);
            python
        };
        python.run(&format!("import sys; sys.path = {path}"));
        python
    }

    #[track_caller]
    fn run(&self, code: &str) {
        let code = CString::new(code).unwrap();
        // SAFETY: this thread started the interpreter.
        let status = unsafe {
            self.0
                .get::<unsafe extern "C" fn(*const c_char) -> c_int>("PyRun_SimpleString")
                .unwrap()(code.as_ptr())
        };
        assert_eq!(status, 0);
    }
}

/// Otherwise this thread would end with the interpreter's lock, for which PyTorch waits at the exit.
impl Drop for Python {
    fn drop(&mut self) {
        // SAFETY: this thread started the interpreter.
        unsafe { self.0.get::<unsafe extern "C" fn()>("Py_Finalize").unwrap()() };
    }
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn pytorch_shares_memory_in_both_directions() -> Result<()> {
    alone(|| {
        let python = Python::start();
        python.run(include_str!("capsules.py"));
        // SAFETY: PyTorch's default stream is the legacy one.
        let (stream, theirs) = (stream(), unsafe { device().borrow_stream(null_mut()) }?);

        delay(&stream)?;
        let ours = (Tensor::arange(&stream, 0.0f32, 6.0, 1.0)? * 2.0)
            .eval()?
            .reshape([2, 3])
            .t();
        let place = ours.view::<2>()?.as_raw().addr();
        let moved = ours.to(&theirs)?;
        drop(ours);
        python.run(&format!(
            "ours = receive({})",
            moved.into_dlpack()?.into_raw().addr()
        ));
        python.run(&format!("assert (ours.data_ptr(), ours.tolist()) == ({place}, [[0, 6], [2, 8], [4, 10]])\ndel ours"));

        let mut raw = null_mut::<c_void>();
        python.run("theirs = torch.arange(12, device='cuda').bfloat16().reshape(3, 4)");
        python.run(&format!(
            "send(theirs[1:, ::2], {})",
            (&raw mut raw).expose_provenance()
        ));
        // SAFETY: both sides work on one stream.
        let mut part = unsafe {
            Tensor::<cupric::kernel::Bf16>::from_dlpack(
                &theirs,
                DlPack::from_raw(NonNull::new(raw).unwrap()),
            )
        }?;
        assert_eq!(part.cast::<i32>().to_vec()?, [4, 6, 8, 10]);
        part *= vector(&theirs, &[-1, -2]).cast::<cupric::kernel::Bf16>();
        python.run("assert theirs[1:].tolist() == [[-4, 5, -12, 7], [-8, 9, -20, 11]]");
        Ok(())
    })
}

#[test]
fn a_reduction_of_shared_memory_does_not_see_a_later_foreign_write() -> Result<()> {
    let stream = stream();
    let mut ours = vector(&stream, &[1.0f32, 3.0]);
    // SAFETY: the two are used on one stream, and no element-wise work is pending at a write.
    let mut theirs = unsafe { Tensor::<f32>::from_dlpack(&stream, ours.share_dlpack()?) }?;
    let first = vector(&stream, &[0]);
    let results = |x: &Tensor<f32>| {
        let joined = Tensor::stack(&[x, x], 0).at(0, 1);
        [
            (x * 2.0).sum(),
            x.take(0, &first),
            x.layer_norm(1.0, 0.0, 0.0),
            joined,
        ]
    };
    let before = results(&ours);
    theirs.assign(5.0)?;
    let after = results(&theirs);
    ours.assign(7.0)?;
    let read = |all: [Tensor<f32>; 4]| all.map(|x| x.flatten().at(0, 0).item().unwrap());
    assert_eq!(
        [read(before), read(after)],
        [[8.0, 1.0, -1.0, 1.0], [20.0, 5.0, 0.0, 5.0]]
    );
    Ok(())
}
