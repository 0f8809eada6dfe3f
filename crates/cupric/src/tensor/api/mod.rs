//! The methods of [`Tensor`](crate::Tensor), with a file for each family.

mod arrange;
mod categorical;
mod close;
mod compare;
mod complex;
mod composite;
mod create;
mod cumulate;
mod display;
mod dlpack;
mod einsum;
mod eval;
mod index;
mod lend;
mod libraries;
mod masked;
mod maths;
mod matmul;
#[cfg(feature = "ndarray")]
mod ndarray;
mod new_shape;
mod normalise;
mod norms;
mod operators;
mod order;
mod part;
mod reduce;
mod search;
mod views;

pub use self::arrange::Pad;
pub use self::dlpack::DlPack;
pub use self::eval::{AnyTensor, eval};
#[cfg(feature = "dnn")]
pub use self::libraries::Convolution1d;
pub(super) use self::libraries::Handles;
pub use self::masked::Picked;
pub use self::new_shape::NewShape;
pub use self::part::Part;
