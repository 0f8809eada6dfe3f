//! Modules of PTX, and launches that are checked but not run.

use std::ffi::{CStr, c_char};
use std::slice;

use super::memory::Mode;
use super::state::{Data, Kind, State};
use super::{NOT_FOUND, Status, UNSUPPORTED_PTX_VERSION};

const MODULE_BYTES: usize = 2 << 20;
/// That of CUDA 12.4.
const NEWEST_PTX: f32 = 8.4;

/// `cuLaunchKernel`'s `extra`, with the arguments in one buffer.
#[repr(C)]
struct Packed<'a> {
    _pointer_tag: usize,
    arguments: *const u8,
    _size_tag: usize,
    size: &'a usize,
}

fn text(string: *const c_char) -> String {
    // SAFETY: the driver's caller passes a string that ends with a zero.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into()
}

exports!(
    fn cuModuleLoadDataEx(s: &mut State, module: &mut usize, image: *const c_char) -> Status {
        let ptx = text(image);
        let mut words = ptx
            .split_whitespace()
            .skip_while(|word| *word != ".version");
        if words.nth(1).and_then(|word| word.parse().ok()) > Some(NEWEST_PTX) {
            return Err(UNSUPPORTED_PTX_VERSION);
        }
        *module = s.create(Kind::Module, MODULE_BYTES, Data::default())?;
        s.object(*module).data.ptx = ptx;
        Ok(())
    }

    fn cuModuleUnload(s: &mut State, module: usize) -> Status {
        s.release(Kind::Module, module)?;
        let launches = s.object(module).data.launches.clone();
        let is_idle = launches.iter().all(|&launch| s.order.host.covers(launch));
        s.require(is_idle, "a kernel of the module may still be running")
    }

    fn cuModuleGetFunction(
        s: &mut State,
        function: &mut usize,
        module: usize,
        name: *const c_char,
    ) -> Status {
        let ptx = &s.own(Kind::Module, module)?.data.ptx;
        if !ptx.contains(&format!(".entry {}(", text(name))) {
            return Err(NOT_FOUND);
        }
        *function = s.create(Kind::Function, 0, Data::default())?;
        s.object(*function).data.parent = Some(module);
        Ok(())
    }

    fn cuFuncSetAttribute(s: &mut State, function: usize) -> Status {
        s.own(Kind::Function, function).map(drop)
    }

    fn cuLaunchKernel(
        s: &mut State,
        function: usize,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        _shared_bytes: u32,
        stream: usize,
        _parameters: usize,
        extra: Option<&Packed>,
    ) -> Status {
        let sizes = [grid_x, grid_y, grid_z, block_x, block_y, block_z];
        s.require(!sizes.contains(&0), "the launch is empty")?;
        let module = s.own(Kind::Function, function)?.data.parent.unwrap();
        let work = s.enqueue(stream)?;
        s.own(Kind::Module, module)?.data.launches.push(work.0);
        let arguments = extra.filter(|extra| *extra.size > 0).map(|extra| {
            // SAFETY: the driver's caller passes a buffer of this size.
            unsafe { slice::from_raw_parts(extra.arguments, *extra.size) }
        });
        // What a kernel does is unknown, so it is taken to read the byte that each pointer names.
        for word in arguments.unwrap_or_default().as_chunks().0 {
            let address = u64::from_ne_bytes(*word);
            if s.block_at(address).is_some() {
                s.reach(address)?;
                s.access(&work, Mode::Read, address, 1)?;
            }
        }
        Ok(())
    }
);
