//! What a specialised entry assumes, and the test of whether a launch meets that.

use std::ops::RangeInclusive;

/// A buffer's alignment is used up to this many bytes, the width of the widest access.
const MAX_ALIGNMENT: u64 = 16;
/// The addresses that a buffer is assumed to have, so that adding an index cannot wrap to 0.
pub(super) const ADDRESSES: RangeInclusive<u64> = MAX_ALIGNMENT..=1 << 62;
/// The limits that an integer, or the blocks along an axis, are assumed to stay within if they change
/// between launches. Under the first, a product of two integers or a thread's index fits in 32 bits.
const INTEGERS: [u64; 2] = [i16::MAX as u64, i32::MAX as u64];
const GRIDS: [u32; 3] = [65535, 1 << 21, i32::MAX as u32];

/// One launch of an entry.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The blocks along each axis.
    pub grid: [u32; 3],
    /// The threads of a block along each axis.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// The arguments, laid out in order at their alignments.
    pub arguments: &'a [u8],
    /// The buffers that the arguments point to.
    pub buffers: &'a [BufferArgument],
}

/// One of a launch's buffers.
#[derive(Clone, Copy, Debug)]
pub struct BufferArgument {
    /// The offset of its address in the arguments.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
    /// Whether anything may write it during the launch.
    pub is_written: bool,
}

/// What a set of launches have in common.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub(super) grid: [RangeInclusive<u32>; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) integers: Vec<Integer>,
    pub(super) buffers: Vec<Buffer>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Integer {
    pub(super) offset: usize,
    pub(super) size: usize,
    pub(super) values: RangeInclusive<u64>,
    /// The offset of the first integer that equals this one, which may be its own.
    pub(super) first_equal: usize,
    /// Whether the launch has at least this many threads along `x`, and along `y`.
    pub(super) is_covered: [bool; 2],
}

impl Integer {
    /// Only such an integer's relations to others are tested, and so only they may be used.
    #[inline]
    pub(super) fn varies(&self) -> bool {
        self.values.start() != self.values.end()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Buffer {
    /// The buffer's place in [`Launch::buffers`].
    index: usize,
    pub(super) offset: usize,
    /// A power of two.
    pub(super) alignment: u64,
    pub(super) min_bytes: usize,
    pub(super) is_written: bool,
}

/// [`RangeInclusive::contains`] without its test of whether iteration has ended.
#[inline]
fn contains<T: Copy + Ord>(range: &RangeInclusive<T>, value: T) -> bool {
    *range.start() <= value && value <= *range.end()
}

impl Launch<'_> {
    #[inline]
    fn read(&self, offset: usize, size: usize) -> Option<u64> {
        let bytes = self.arguments.get(offset..)?;
        Some(match size {
            8 => u64::from_le_bytes(*bytes.first_chunk()?),
            4 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            _ => (bytes.get(..size)?.iter()).rfold(0, |high, &byte| high << 8 | u64::from(byte)),
        })
    }

    #[inline]
    fn covers(&self, axis: usize, len: u64) -> bool {
        len <= u64::from(self.grid[axis]) * u64::from(self.block[axis])
    }

    /// A buffer and its address, if that is at `offset`.
    #[inline]
    fn buffer(&self, index: usize, offset: usize) -> Option<(u64, BufferArgument)> {
        let &buffer = self.buffers.get(index).filter(|one| one.offset == offset)?;
        let address = self.read(offset, 8).filter(|at| ADDRESSES.contains(at))?;
        Some((address, buffer))
    }
}

impl Facts {
    /// All that can be used of a launch. `integers` has the offset and size of each that matters.
    pub(super) fn of(launch: &Launch<'_>, integers: &[(usize, usize)]) -> Self {
        let is_address = |offset| {
            (launch.buffers.iter()).any(|one| (one.offset..one.offset + 8).contains(&offset))
        };
        let integer = |&(offset, size): &(usize, usize)| {
            let value = launch.read(offset, size).filter(|_| !is_address(offset))?;
            let is_same = |other: &&(usize, usize)| {
                other.1 == size && !is_address(other.0) && launch.read(other.0, size) == Some(value)
            };
            Some(Integer {
                offset,
                size,
                values: value..=value,
                first_equal: integers.iter().find(is_same)?.0,
                is_covered: [0, 1].map(|axis| launch.covers(axis, value)),
            })
        };
        let buffer = |(&BufferArgument { offset, .. }, index)| {
            let (address, found) = launch.buffer(index, offset)?;
            Some(Buffer {
                index,
                offset,
                alignment: 1 << (address | MAX_ALIGNMENT).trailing_zeros(),
                min_bytes: found.bytes,
                is_written: found.is_written,
            })
        };
        Self {
            grid: launch.grid.map(|blocks| blocks..=blocks),
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            integers: integers.iter().filter_map(integer).collect(),
            buffers: launch.buffers.iter().zip(0..).filter_map(buffer).collect(),
        }
    }

    /// Whether an entry that was specialised for these facts may run this launch.
    #[inline]
    pub fn hold_for(&self, launch: &Launch<'_>) -> bool {
        let is_within = |one: &Integer| {
            let is_related = |value| {
                (one.first_equal == one.offset
                    || launch.read(one.first_equal, one.size) == Some(value))
                    && (0..2).all(|axis| !one.is_covered[axis] || launch.covers(axis, value))
            };
            (launch.read(one.offset, one.size)).is_some_and(|value| {
                if one.varies() {
                    contains(&one.values, value) && is_related(value)
                } else {
                    value == *one.values.start()
                }
            })
        };
        let suits = |one: &Buffer| {
            let found = launch.buffer(one.index, one.offset);
            found.is_some_and(|(address, found)| {
                address & (one.alignment - 1) == 0
                    && found.bytes >= one.min_bytes
                    && found.is_written <= one.is_written
            })
        };
        // Variants most often differ in the ranges of their integers, so those come first.
        self.integers.iter().all(is_within)
            && (self.block, self.shared_bytes) == (launch.block, launch.shared_bytes)
            && (0..3).all(|axis| contains(&self.grid[axis], launch.grid[axis]))
            && self.buffers.iter().all(suits)
    }

    /// Weakens the facts so that they hold for another launch, if its blocks are alike. What differs
    /// gets a wide range at once, so that further changes seldom need a new entry.
    pub fn widen(&mut self, launch: &Launch<'_>) {
        if (self.block, self.shared_bytes) != (launch.block, launch.shared_bytes) {
            return;
        }
        for (range, &blocks) in self.grid.iter_mut().zip(&launch.grid) {
            if !range.contains(&blocks) {
                let most = blocks.max(*range.end());
                *range = 1..=GRIDS
                    .into_iter()
                    .find(|&limit| most <= limit)
                    .unwrap_or(u32::MAX);
            }
        }
        let old = self.integers.clone();
        self.integers.retain_mut(|one| {
            let Some(value) = launch.read(one.offset, one.size) else {
                return false;
            };
            let is_same = |other: &&Integer| {
                other.first_equal == one.first_equal
                    && launch.read(other.offset, other.size) == Some(value)
            };
            one.first_equal = old
                .iter()
                .find(is_same)
                .map_or(one.offset, |other| other.offset);
            one.is_covered = [0, 1].map(|axis| one.is_covered[axis] && launch.covers(axis, value));
            if !one.values.contains(&value) {
                let most = value.max(*one.values.end());
                let limit = INTEGERS.into_iter().find(|&limit| most <= limit);
                let Some(limit) = limit.filter(|_| one.size >= 4) else {
                    return false;
                };
                one.values = 0..=limit;
            }
            true
        });
        self.buffers.retain_mut(|one| {
            let found = launch.buffer(one.index, one.offset);
            if let Some((address, found)) = found {
                one.is_written |= found.is_written;
                if !address.is_multiple_of(one.alignment) {
                    one.alignment = 1;
                }
                if found.bytes != one.min_bytes {
                    one.min_bytes = 0;
                }
            }
            found.is_some()
        });
    }

    /// The value of [`Code::covered`](super::ir::Code::covered).
    pub(super) fn covered(&self) -> Vec<((usize, usize), usize, u32)> {
        let each = |one: &Integer| {
            let (place, is_covered) = ((one.offset, one.size), one.is_covered);
            let axes = (0..2).filter(move |&axis| is_covered[axis]);
            axes.map(move |axis| (place, axis, self.block[axis]))
        };
        self.integers
            .iter()
            .filter(|one| one.varies())
            .flat_map(each)
            .collect()
    }

    /// The threads in a block, and its bytes of dynamic shared memory.
    pub fn block(&self) -> (u32, u32) {
        (self.block.iter().product(), self.shared_bytes)
    }

    /// The fewest and the most blocks in a launch.
    pub fn blocks(&self) -> RangeInclusive<u64> {
        let count = |end: fn(&RangeInclusive<u32>) -> &u32| {
            self.grid.iter().map(|axis| u64::from(*end(axis))).product()
        };
        count(RangeInclusive::start)..=count(RangeInclusive::end)
    }
}
