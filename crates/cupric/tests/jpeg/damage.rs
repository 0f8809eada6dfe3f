//! Damaged coded data is the same error on both devices, and no image shows another's pixels.

use cupric::jpeg::{DecodeOptions, Decoder, EncodeOptions, Encoder, Encoding, Format, Planes};
use cupric::{Array, Result, Stream};

use crate::files::{
    GREY, HALF_EOI, OTHER, PROGRESSIVE, PROGRESSIVE_RESTART, RESTART, S420, S444, THREE_SCANS,
};
use crate::picture::{FORMATS, POISON, Picture};
use crate::support::refused;
use crate::{cpu_stream, decoders};

const END: &[u8] = &[0xff, 0xd9];
const SHAPE: [usize; 3] = [75, 113, 3];
/// One file for each way of coding blocks, all of [`SHAPE`].
const KINDS: [&[u8]; 7] = [
    S420.file,
    S444.file,
    GREY.file,
    RESTART.file,
    THREE_SCANS,
    PROGRESSIVE.file,
    PROGRESSIVE_RESTART,
];

/// A decoder that may fall back to the CPU, without and with the hardware.
fn lenient_decoders(stream: &Stream) -> Result<Vec<(&'static str, Decoder)>> {
    let software = Decoder::with_options(stream, &DecodeOptions::new().hardware(false))?;
    let (mut all, other) = (vec![("software, lenient", software)], Decoder::new(stream)?);
    all.extend(other.has_hardware().then_some(("hardware, lenient", other)));
    Ok(all)
}

/// Where markers with these codes start.
fn markers(file: &[u8], is_wanted: impl Fn(u8) -> bool) -> Vec<usize> {
    Vec::from_iter((0..file.len() - 1).filter(|&at| file[at] == 0xff && is_wanted(file[at + 1])))
}

fn first_scan(file: &[u8]) -> usize {
    markers(file, |code| code == 0xda)[0]
}

/// Flips a bit, or drops, repeats, zeroes or replaces up to 100 bytes, after the first scan's header.
fn damaged(file: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let start = random.usize(first_scan(file) + 14..file.len() - 2);
    let end = (start + random.usize(1..=100)).min(file.len() - 2);
    let mut piece = file[start..end].to_vec();
    match random.u8(..5) {
        0 => piece[0] ^= 1 << random.u8(..8),
        1 => piece.clear(),
        2 => piece.extend_from_within(..),
        3 => piece.fill(0),
        _ => random.fill(&mut piece),
    }
    [&file[..start], &piece, &file[end..]].concat()
}

pub(crate) fn damaged_files() -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(3);
    Vec::from_iter((KINDS.repeat(60).iter()).map(|file| damaged(file, &mut random)))
}

/// A file of [`SHAPE`] in one shade.
fn plain(shade: u8, encoding: Encoding) -> Result<Vec<u8>> {
    let cpu = cpu_stream()?;
    let image = Picture::from_fn(SHAPE, |_| shade).upload(&cpu)?;
    Encoder::new(&cpu)?.encode(
        &image,
        Format::Rgb,
        &EncodeOptions::new().encoding(encoding),
    )
}

/// Decodes a batch after the decoder's buffers and the images have been filled with one shade.
fn decode_after(shade: u8, decoder: &Decoder, files: &[Vec<u8>]) -> Result<Vec<Result<Vec<u8>>>> {
    let image = |_| Picture::from_fn(SHAPE, |_| shade).upload(decoder.stream());
    let mut images = files.iter().map(image).collect::<Result<Vec<_>>>()?;
    for encoding in [Encoding::Baseline, Encoding::Progressive] {
        // Enough for every lane and every feeder of a GPU.
        let count = if decoder.stream().device().is_gpu() {
            80
        } else {
            1
        };
        decoder.decode_batch(&vec![plain(shade, encoding)?; count], Format::Rgb)?;
    }
    let outcomes = decoder.decode_batch_into(files, Format::Rgb, &mut images)?;
    let read = |(outcome, image): (Result<()>, Array<u8, 3>)| {
        let samples = image.to_vec()?;
        assert!(outcome.is_ok() || samples.iter().all(|&sample| sample == shade));
        Ok(outcome.map(|()| samples))
    };
    outcomes.into_iter().zip(images).map(read).collect()
}

tests! {
    fn half_a_file_with_an_end_marker_does_not_show_the_previous_image(stream) {
        for (way, decoder) in decoders(&stream)?.into_iter().chain(lenient_decoders(&stream)?) {
            for format in FORMATS {
                decoder.decode(OTHER, format)?;
                refused(decoder.decode(HALF_EOI, format), &["truncated"]);
            }
            decoder.decode_planes(OTHER, Planes::Yuv)?;
            refused(decoder.decode_planes(HALF_EOI, Planes::Yuv), &["truncated"]);

            let other = Picture::of(&decoder.decode(OTHER, Format::Rgb)?)?;
            let mut image = Picture::from_fn(other.shape, |_| POISON).upload(&stream)?;
            refused(decoder.decode_into(HALF_EOI, Format::Rgb, &mut image), &["truncated"]);
            assert!(image.to_vec()?.iter().all(|&sample| sample == POISON), "{way}");

            let files = [OTHER, HALF_EOI].repeat(if stream.device().is_gpu() { 100 } else { 3 });
            for (file, image) in files.iter().zip(decoder.decode_batch(&files, Format::Rgb)?) {
                if *file == OTHER {
                    Picture::of(&image?)?.is_near(&other, 0.0, way);
                } else {
                    refused(image, &["truncated"]);
                }
            }
        }
        Ok(())
    }

    fn sound_files_with_several_scans_are_decoded(stream) {
        for (way, decoder) in decoders(&stream)? {
            for file in [THREE_SCANS, PROGRESSIVE_RESTART] {
                Picture::of(&decoder.decode(file, Format::Rgb)?)?.is_near(&S420.expected(), 3.0, way);
            }
        }
        Ok(())
    }

    fn a_file_that_is_cut_and_given_an_end_marker_is_refused(stream) {
        for (_, decoder) in decoders(&stream)? {
            for file in KINDS {
                let (start, end) = (first_scan(file) + 14, file.len() - 2);
                // The cuts between whole intervals and scans leave only valid codes.
                let cuts = markers(file, |code| code != 0).into_iter().chain(end - 8..end);
                let cuts = cuts.chain((start..end).step_by(41)).filter(|at| (start..end).contains(at));
                let files = Vec::from_iter(cuts.map(|at| [&file[..at], END].concat()));
                for image in decoder.decode_batch(&files, Format::Rgb)? {
                    refused(image, &["the JPEG is"]);
                }
            }
        }
        Ok(())
    }

    fn a_lossless_file_that_is_cut_is_refused(stream) {
        let (cpu, options) = (cpu_stream()?, EncodeOptions::new().encoding(Encoding::Lossless));
        let image = Picture::waves(9, 12, 1).upload(&cpu)?;
        let (file, decoder) = (Encoder::new(&cpu)?.encode(&image, Format::Rgb, &options)?, Decoder::new(&stream)?);
        for at in first_scan(&file) + 14..file.len() - 2 {
            refused(decoder.decode(&[&file[..at], END].concat(), Format::Rgb), &["the JPEG is"]);
        }
        Ok(())
    }

    fn arithmetic_codes_are_refused_whole_or_cut(stream) {
        // Any bytes are valid arithmetic codes, so only the frame's marker has to change.
        let mut file = S420.file.to_vec();
        file[markers(S420.file, |code| code == 0xc0)[0] + 1] = 0xc9;
        let (cut, decoder) = ([&file[..file.len() / 2], END].concat(), Decoder::new(&stream)?);
        for file in [file, cut] {
            let outcome = decoder.decode(&file, Format::Rgb);
            crate::support::fails(outcome, cupric::ErrorKind::Unsupported, &["arithmetic", "jpegtran"]);
        }
        Ok(())
    }

    fn a_header_that_claims_another_height_is_refused(stream) {
        let height_at = markers(S420.file, |code| code == 0xc0)[0] + 6;
        for (_, decoder) in decoders(&stream)? {
            for (height, reason) in [(81, "truncated"), (64, "more blocks than the image")] {
                let mut file = S420.file.to_vec();
                file[height_at] = height;
                refused(decoder.decode(&file, Format::Rgb), &[reason]);
            }
        }
        Ok(())
    }

    fn restart_markers_that_are_lost_or_misnumbered_are_refused(stream) {
        for (_, decoder) in decoders(&stream)? {
            for file in [RESTART.file, PROGRESSIVE_RESTART] {
                let restarts = markers(file, |code| matches!(code, 0xd0..=0xd7));
                let (at, next) = (restarts[1], restarts[2]);
                for parts in [
                    [&file[..at], &[], &file[at + 2..]],
                    [&file[..at], &[0xff, 0xd5], &file[at + 2..]],
                    [&file[..at], &[], &file[next..]],
                    [&file[..at + 2], &[], &file[next..]],
                    [&file[..at - 3], &[], &file[at..]],
                ] {
                    refused(decoder.decode(&parts.concat(), Format::Rgb), &["corrupt"]);
                }
            }
        }
        Ok(())
    }

    fn a_scan_that_is_lost_or_repeated_is_refused(stream) {
        for (_, decoder) in decoders(&stream)? {
            for file in [THREE_SCANS, PROGRESSIVE.file] {
                let bounds = markers(file, |code| matches!(code, 0xc4 | 0xd9 | 0xda));
                for scan in bounds.windows(2).filter(|scan| file[scan[0] + 1] == 0xda) {
                    for (head, tail) in [(scan[0], scan[1]), (scan[1], scan[0])] {
                        let file = [&file[..head], &file[tail..]].concat();
                        refused(decoder.decode(&file, Format::Rgb), &["the JPEG is"]);
                    }
                }
            }
        }
        Ok(())
    }

    fn random_damage_is_the_cpus_error_or_an_image_that_owes_nothing_to_earlier_ones(stream) {
        let files = damaged_files();
        let on_cpu = Decoder::new(&cpu_stream()?)?.decode_batch(&files, Format::Rgb)?;
        let errors = on_cpu.iter().filter(|image| image.is_err()).count();
        // The rest are valid files again, whose pixels the `pillow` tests compare.
        assert!((300..400).contains(&errors), "{errors}");
        for (way, decoder) in lenient_decoders(&stream)? {
            let (after_black, after_white) = (decode_after(0, &decoder, &files)?, decode_after(255, &decoder, &files)?);
            for (index, outcomes) in on_cpu.iter().zip(after_black.iter().zip(&after_white)).enumerate() {
                match outcomes {
                    (Ok(_), (Ok(black), Ok(white))) => assert!(black == white, "file {index} in {way}"),
                    (Err(cpu), (Err(black), Err(_))) => assert_eq!(black.to_string(), cpu.to_string()),
                    (cpu, _) => panic!("file {index} in {way} differs from the CPU's {cpu:?}"),
                }
            }
        }
        Ok(())
    }

    fn padding_that_cameras_write_is_harmless(stream) {
        let file = RESTART.file;
        let (restart, end) = (markers(file, |code| code == 0xd1)[0], file.len() - 2);
        let paddings = [&[0; 300][..], &[0x12, 0x34, 0x56], &[0xff; 3]];
        let pad = |at| paddings.map(|padding| [&file[..at], padding, &file[at..]].concat());
        let files = [pad(restart), pad(end)].concat();
        for (way, decoder) in lenient_decoders(&stream)? {
            for (index, samples) in decode_after(0, &decoder, &files)?.into_iter().enumerate() {
                let picture = Picture { shape: SHAPE, samples: samples? };
                picture.is_near(&RESTART.expected(), 3.0, format!("file {index} in {way}"));
            }
        }
        Ok(())
    }
}
