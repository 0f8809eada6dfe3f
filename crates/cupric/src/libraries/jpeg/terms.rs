//! The names for what a file holds, and for how pixels lie in memory.

use std::fmt;

/// The channels of an image, and the order of its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `[height, width, 3]`: red, green and blue.
    Rgb,
    /// `[height, width, 3]`: blue, green and red.
    Bgr,
    /// `[3, height, width]`: red, green and blue.
    PlanarRgb,
    /// `[3, height, width]`: blue, green and red.
    PlanarBgr,
    /// `[height, width, 1]`: luma, which is the picture in grey.
    Y,
}

/// What separate planes hold. Each has the size of its component, so chroma stays subsampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Planes {
    /// The file's components, in its own [`ColourSpace`].
    Unchanged,
    /// Y, Cb and Cr, in JPEG's full range. A grey file has only Y, and one in RGB or CMYK is converted
    /// to three planes of the full size.
    Yuv,
}

/// How much coarser chroma is than luma.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subsampling {
    /// Chroma has the full resolution.
    S444,
    /// Half the width.
    S422,
    /// Half the width and half the height.
    S420,
    /// Half the height.
    S440,
    /// A quarter of the width.
    S411,
    /// A quarter of the width and half the height.
    S410,
    /// There is no chroma.
    Grey,
    /// Any other sampling, or a number of components other than 1 and 3.
    Unknown,
}

/// How the samples are coded. The first four use Huffman codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// What every decoder reads.
    #[default]
    Baseline,
    /// Baseline without its limits on tables and precision.
    ExtendedSequential,
    /// Several scans, from coarse to fine.
    Progressive,
    /// Exact samples, each predicted from its neighbours. Few decoders read it.
    Lossless,
    /// Any mode with arithmetic codes. It is neither decoded nor encoded.
    Arithmetic,
}

/// What a file's components mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColourSpace {
    /// Luma alone.
    Grey,
    /// Luma and two of chroma, as in nearly every photograph.
    YCbCr,
    /// Red, green and blue.
    Rgb,
    /// Cyan, magenta, yellow and black, where 255 is no ink.
    Cmyk,
    /// CMYK whose first three are stored as YCbCr.
    Ycck,
    /// Two components.
    Unknown,
}

/// What a back end reads or writes, whatever the strides.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channels {
    Rgb,
    Bgr,
    Y,
    Yuv,
    Unchanged,
}

impl Format {
    pub(super) fn channels(self) -> Channels {
        match self {
            Self::Rgb | Self::PlanarRgb => Channels::Rgb,
            Self::Bgr | Self::PlanarBgr => Channels::Bgr,
            Self::Y => Channels::Y,
        }
    }

    /// The axes that count rows, columns and channels.
    pub(super) fn axes(self) -> [usize; 3] {
        match self {
            Self::PlanarRgb | Self::PlanarBgr => [1, 2, 0],
            Self::Rgb | Self::Bgr | Self::Y => [0, 1, 2],
        }
    }

    pub(super) fn shape(self, height: usize, width: usize) -> [usize; 3] {
        match self {
            Self::Rgb | Self::Bgr => [height, width, 3],
            Self::PlanarRgb | Self::PlanarBgr => [3, height, width],
            Self::Y => [height, width, 1],
        }
    }
}

impl Planes {
    pub(super) fn channels(self) -> Channels {
        match self {
            Self::Unchanged => Channels::Unchanged,
            Self::Yuv => Channels::Yuv,
        }
    }
}

impl Subsampling {
    /// Each subsampling that has chroma, with the rows and the columns of luma that one chroma sample covers.
    pub(super) const WITH_CHROMA: [(Self, [usize; 2]); 6] = [
        (Self::S444, [1, 1]),
        (Self::S422, [1, 2]),
        (Self::S420, [2, 2]),
        (Self::S440, [2, 1]),
        (Self::S411, [1, 4]),
        (Self::S410, [2, 4]),
    ];

    pub(super) fn steps(self) -> [usize; 2] {
        let known = Self::WITH_CHROMA.iter().find(|(known, _)| *known == self);
        known.map_or([1, 1], |(_, steps)| *steps)
    }
}

/// Formats as, for example, `4:2:0`.
impl fmt::Display for Subsampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::S444 => "4:4:4",
            Self::S422 => "4:2:2",
            Self::S420 => "4:2:0",
            Self::S440 => "4:4:0",
            Self::S411 => "4:1:1",
            Self::S410 => "4:1:0",
            Self::Grey => "grey",
            Self::Unknown => "unknown",
        })
    }
}
