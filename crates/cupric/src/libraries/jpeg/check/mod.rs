//! Walks a file's Huffman codes, without computing a pixel, to see that they cover the image exactly.
//!
//! nvJPEG does not check this. Where the codes stop short, it reports success and leaves the pixels
//! of an earlier image in the output. So nvJPEG decodes only files that have passed here. The CPU
//! device runs the same check, so that both devices refuse the same files in the same words.

mod ahead;
mod bits;
mod blocks;
mod huffman;
mod intervals;
mod scan;
mod tables;
#[cfg(test)]
mod tests;

pub(super) use ahead::run_ahead;

use super::info::{Frame, corrupt, marker, segment, truncated, unsupported};
use super::{Encoding, Info};
use crate::Result;
use scan::{Component, Scan};
use tables::Tables;

/// The most scans in a file, as in zune-jpeg. A scan of a few bytes can cost a pass over the whole image.
const MAX_SCANS: usize = 100;

/// What the check says of a file in which it found no damage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Conformance {
    /// The file follows the standard, so every decoder finds the same blocks in it.
    Standard,
    /// The file has the named feature, with which nvJPEG is not known to write every pixel.
    CpuOnly(&'static str),
}

/// The state that a file's segments build up.
struct Checker<'a> {
    file: &'a [u8],
    info: &'a Info,
    components: Vec<Component>,
    tables: Tables,
    /// MCUs between restart markers, or 0 if there are no such markers.
    restart_interval: usize,
    conformance: Conformance,
}

pub(super) fn check(file: &[u8], info: &Info) -> Result<Conformance> {
    // Arithmetic codes may legally stop early, so a truncated file looks like a whole one.
    if info.encoding == Encoding::Arithmetic {
        return Err(unsupported(
            "it has arithmetic codes, in which damage cannot be detected; convert it without loss \
             by `jpegtran -copy all -outfile new.jpg old.jpg`",
        ));
    }
    if info.encoding == Encoding::Lossless {
        return Ok(Conformance::CpuOnly("lossless coding"));
    }
    let mut checker = Checker {
        file,
        info,
        components: Component::all(&Frame::of(file, info)?, info),
        tables: Tables::default(),
        restart_interval: 0,
        conformance: Conformance::Standard,
    };
    checker.check_segments()?;
    if !checker.components.iter().all(Component::is_complete) {
        return Err(truncated("before its last scan"));
    }
    Ok(checker.conformance)
}

impl Checker<'_> {
    fn check_segments(&mut self) -> Result<()> {
        let (file, mut at, mut scans) = (self.file, 2, 0);
        loop {
            let (code_at, body) =
                segment(file, at).ok_or_else(|| truncated("before its end marker"))?;
            if file[at..code_at].iter().any(|&byte| byte != 0xff) {
                if scans > 0 {
                    return Err(corrupt(format!("it has stray data at byte {at}")));
                }
                self.leave_to_cpu("stray bytes in its header");
            }
            at = code_at + body.map_or(1, |body| 3 + body.len());
            match (file[code_at], body.unwrap_or_default()) {
                (marker::END, _) => return Ok(()),
                (marker::SCAN, _) if scans == MAX_SCANS => {
                    return Err(unsupported(format!("it has over {MAX_SCANS} scans")));
                }
                (marker::SCAN, header) => {
                    let scan = Scan::read(header, self)?;
                    at = self.check_scan(&scan, at)?;
                    scans += 1;
                }
                (marker::HUFFMAN_TABLE, body) => self.tables.add_huffman(body)?,
                (marker::QUANTISATION_TABLE, body) => self.tables.add_quantisation(body)?,
                (marker::RESTART_INTERVAL, &[high, low]) => {
                    self.restart_interval = u16::from_be_bytes([high, low]).into();
                }
                (marker::JFIF..=marker::LAST_APPLICATION | marker::COMMENT, _) => {}
                _ if code_at == self.info.frame_at => {}
                (code, _) if scans > 0 && !matches!(code, marker::RESTART..marker::START) => {
                    let reason = format!("the marker ff {code:02x} cannot follow a scan");
                    return Err(corrupt(reason));
                }
                _ => self.leave_to_cpu("a marker that is out of place"),
            }
        }
    }

    fn leave_to_cpu(&mut self, feature: &'static str) {
        self.conformance = Conformance::CpuOnly(feature);
    }
}
