//! Printing.

use std::fmt::{self, Write};

use bytemuck::pod_read_unaligned;

use crate::command::Extents;
use crate::tensor::{Storable, Tensor};
use crate::{DType, Result};

/// A tensor with more elements than this is shown with only the ends of each axis.
const MAX_SHOWN: usize = 1000;
const END: usize = 3;

/// Waits for the elements, and prints them as NumPy does. A precision applies to floats. If the
/// elements cannot be read, prints the error instead.
impl<T: Storable> fmt::Display for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (axes, elements) = match self.shown() {
            Ok(shown) => shown,
            Err(error) => return write!(f, "<{error}>"),
        };
        let number = |number: &dyn fmt::Debug| match f.precision() {
            Some(digits) if T::DTYPE.is_float() => format!("{number:.digits$?}"),
            _ => format!("{number:?}"),
        };
        let text = |element: T| {
            let bytes = bytemuck::bytes_of(&element);
            let [real, imaginary] = match T::DTYPE {
                DType::C32 => pod_read_unaligned::<[f32; 2]>(bytes).map(|part| number(&part)),
                DType::C64 => pod_read_unaligned::<[f64; 2]>(bytes).map(|part| number(&part)),
                _ => return number(&element),
            };
            let sign = if imaginary.starts_with('-') { "" } else { "+" };
            format!("{real}{sign}{imaginary}i")
        };
        let texts: Vec<_> = elements.into_iter().map(text).collect();
        match texts.iter().map(String::len).max() {
            Some(width) => nest(f, &axes, 0, &texts, width),
            None => f.write_str("[]"),
        }
    }
}

/// How many of an axis's indices are shown, and whether some are left out.
type ShownAxis = (usize, bool);

impl<T: Storable> Tensor<T> {
    fn shown(&self) -> Result<(Vec<ShownAxis>, Vec<T>)> {
        let (mut ends, mut axes, is_large) = (None, Vec::new(), self.len()? > MAX_SHOWN);
        for (axis, &len) in self.shape()?.iter().enumerate() {
            let is_cut = is_large && len > 2 * END;
            if is_cut {
                let whole = ends.as_ref().unwrap_or(self);
                ends = Some(Self::concatenate(
                    &[whole.slice(axis, ..END), whole.slice(axis, len - END..)],
                    axis,
                ));
            }
            axes.push((if is_cut { 2 * END } else { len }, is_cut));
        }
        Ok((axes, ends.as_ref().unwrap_or(self).to_vec()?))
    }
}

fn nest(
    f: &mut fmt::Formatter<'_>,
    axes: &[(usize, bool)],
    depth: usize,
    texts: &[String],
    width: usize,
) -> fmt::Result {
    let [(len, is_cut), inner @ ..] = axes else {
        return write!(f, "{:>width$}", texts[0]);
    };
    let gap = match inner.len() {
        0 => ", ".into(),
        rank => format!(",{}{}", "\n".repeat(rank), " ".repeat(depth + 1)),
    };
    f.write_char('[')?;
    for (index, part) in texts.chunks(texts.len() / len).enumerate() {
        if index > 0 {
            f.write_str(&gap)?;
        }
        if *is_cut && index == END {
            write!(f, "...{gap}")?;
        }
        nest(f, inner, depth + 1, part, width)?;
    }
    f.write_char(']')
}

/// Prints the type, shape and device, without waiting.
impl<T: Storable> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value() {
            Ok(value) => write!(
                f,
                "Tensor<{}>({} on {})",
                T::DTYPE,
                Extents(value.shape()),
                value.stream_state().stream.device()
            ),
            Err(error) => write!(f, "Tensor<{}>({error})", T::DTYPE),
        }
    }
}
