//! Batches, the choice of a decoder, and the order with other work.

use std::ptr::null_mut;
use std::thread;

use cupric::jpeg::{Decoder, EncodeOptions, Encoder, Format, Planes};
use cupric::sys::nvjpeg::{Nvjpeg, nvjpegBackend_t, nvjpegStatus_t};
use cupric::{Array, ErrorKind, Graph, Result};

use crate::files::{ALL, CMYK, GREY, PNG, PROGRESSIVE, S420, S444};
use crate::picture::{POISON, Picture};
use crate::support::{delay, device, fails, refused, skip};
use crate::{decoders, strict, support};

/// What nvJPEG itself says to a request for the hardware decoder.
fn open_hardware() -> nvjpegStatus_t {
    let (nvjpeg, mut handle) = (Nvjpeg::load().unwrap(), Default::default());
    // SAFETY: null asks for the default allocators, and a handle that was made is destroyed once.
    unsafe {
        let status = nvjpeg.nvjpegCreateEx(
            nvjpegBackend_t::HARDWARE,
            null_mut(),
            null_mut(),
            0,
            &mut handle,
        );
        match status.unwrap() {
            nvjpegStatus_t::SUCCESS => nvjpeg.nvjpegDestroy(handle).unwrap(),
            status => status,
        }
    }
}

/// A sample in which the markers at some places start comments.
fn without_tables(code: u8, places: &[usize]) -> Vec<u8> {
    let mut file = S420.file.to_vec();
    for &at in places {
        assert_eq!(std::mem::replace(&mut file[at], 0xfe), code);
    }
    file
}

tests! {
    fn bad_files_do_not_spoil_a_batch(stream) {
        let half = &S420.file[..S420.file.len() / 2];
        let files = [S420.file, half, &[], PNG, S444.file];
        let results = Decoder::new(&stream)?.decode_batch(&files, Format::Rgb)?;
        let [first, half, empty, png, last] = results.try_into().unwrap();
        Picture::of(&first?)?.is_near(&S420.expected(), 3.0, "the first image");
        refused(half, &["truncated"]);
        refused(empty, &["empty"]);
        refused(png, &["not a JPEG"]);
        Picture::of(&last?)?.is_near(&S444.expected(), 3.0, "the last image");
        Ok(())
    }

    fn a_file_that_fails_in_the_decoder_does_not_spoil_a_batch(stream) {
        // Without its quantisation tables the header still gives a size.
        let files = [S444.file, &without_tables(0xdb, &[21, 90]), S420.file];
        let results = Decoder::new(&stream)?.decode_batch(&files, Format::Rgb)?;
        let [first, broken, last] = results.try_into().unwrap();
        Picture::of(&first?)?.is_near(&S444.expected(), 3.0, "the first image");
        refused(broken, &["corrupt"]);
        Picture::of(&last?)?.is_near(&S420.expected(), 3.0, "the last image");
        Ok(())
    }

    fn a_webcams_frame_has_the_standard_huffman_tables(stream) {
        let frame = without_tables(0xc4, &[178, 211, 394, 427]);
        for image in Decoder::new(&stream)?.decode_batch(&[PROGRESSIVE.file, &frame], Format::Rgb)? {
            Picture::of(&image?)?.is_near(&S420.expected(), 3.0, "the image");
        }
        Ok(())
    }

    fn a_long_batch_of_every_kind_keeps_its_order(stream) {
        let len = if device().is_gpu() { 1200 } else { 140 };
        let mut random = fastrand::Rng::with_seed(1);
        let choices = Vec::from_iter((0..len).map(|_| random.usize(..ALL.len())));
        let files = Vec::from_iter(choices.iter().map(|&choice| ALL[choice].file));
        let expected = Vec::from_iter(ALL.iter().map(|sample| sample.expected().to(Format::PlanarRgb)));
        let decoder = Decoder::new(&stream)?;
        let images = decoder.decode_batch(&files, Format::PlanarRgb)?;
        assert_eq!(images.len(), len);
        for (index, (image, choice)) in images.into_iter().zip(choices).enumerate() {
            let what = format!("image {index}, {}", ALL[choice].name);
            Picture::of(&image?)?.is_near(&expected[choice], 3.0, what);
        }
        let tally = decoder.tally();
        assert_eq!(tally.hardware + tally.gpu + tally.cpu, len as u64);
        assert!(decoder.decode_batch(&files[..0], Format::Rgb)?.is_empty());
        Ok(())
    }

    fn damaged_files_do_not_spoil_the_others_of_a_long_batch(stream) {
        let len = if device().is_gpu() { 600 } else { 60 };
        let mut random = fastrand::Rng::with_seed(2);
        let samples = Vec::from_iter((0..len).map(|_| [&S420, &S444, &GREY][random.usize(..3)]));
        let mut files = Vec::from_iter(samples.iter().map(|sample| sample.file.to_vec()));
        let is_damaged = |index: usize| index.is_multiple_of(12);
        for (_, file) in files.iter_mut().enumerate().filter(|(index, _)| is_damaged(*index)) {
            // Past the frame's header, so that the size stays.
            for _ in 0..random.usize(1..20) {
                let at = random.usize(180..file.len() - 2);
                file[at] = random.u8(..);
            }
        }
        let images = Decoder::new(&stream)?.decode_batch(&files, Format::Rgb)?;
        for (index, (image, sample)) in images.into_iter().zip(samples).enumerate() {
            if !is_damaged(index) {
                Picture::of(&image?)?.is_near(&sample.expected(), 3.0, format!("image {index}"));
            }
        }
        Ok(())
    }

    fn a_batch_fills_the_parts_of_one_buffer(stream) {
        let (samples, shape) = ([S444, GREY, PROGRESSIVE, S420], [3, 75, 113]);
        let files = samples.each_ref().map(|sample| sample.file);
        for (way, decoder) in decoders(&stream)? {
            let mut all = stream.filled(4 * 3 * 75 * 113, POISON)?;
            let (mut rest, mut images) = (all.view_mut(), Vec::new());
            for _ in files {
                let image;
                (image, rest) = rest.split_at_mut(3 * 75 * 113)?;
                images.push(image.packed_mut(shape)?);
            }
            let results = decoder.decode_batch_into(&files, Format::PlanarBgr, images)?;
            for (index, (result, sample)) in results.into_iter().zip(&samples).enumerate() {
                result?;
                let image = Picture::of(all.packed([4, 3, 75, 113])?.at(0, index)?)?;
                let what = format!("{} in {way}", sample.name);
                image.is_near(&sample.expected().to(Format::PlanarBgr), 3.0, what);
            }
        }
        Ok(())
    }

    fn a_batch_of_planes_mixes_grey_and_colour(stream) {
        let samples = [(S420, 3), (GREY, 1), (S444, 3), (GREY, 1)];
        let files = samples.each_ref().map(|(sample, _)| sample.file);
        let images = Decoder::with_options(&stream, &strict())?.decode_planes_batch(&files, Planes::Yuv)?;
        for (planes, (sample, count)) in images.into_iter().zip(samples) {
            let planes = planes?;
            assert_eq!(planes.len(), count);
            Picture::of_plane(&planes[0])?.is_near(&sample.expected().to(Format::Y), 1.0, sample.name);
        }
        Ok(())
    }

    #[ignore = "needs a GPU"]
    fn each_file_goes_to_the_best_decoder_on_gpu(stream) {
        let decoder = Decoder::new(&stream)?;
        let status = open_hardware();
        assert_eq!(decoder.has_hardware(), status == nvjpegStatus_t::SUCCESS, "{status:?}");
        if !decoder.has_hardware() {
            skip(format!("the hardware decoder does not open: {status:?}"));
        }
        let files = [S420.file, PROGRESSIVE.file, CMYK.file, S444.file];
        decoder.decode_batch(&files, Format::Rgb)?.into_iter().try_for_each(|image| image.map(drop))?;
        let (tally, hardware) = (decoder.tally(), if decoder.has_hardware() { 2 } else { 0 });
        assert_eq!((tally.hardware, tally.gpu, tally.cpu), (hardware, 3 - hardware, 1));

        let outcome = Decoder::with_options(&stream, &strict())?.decode(CMYK.file, Format::Rgb);
        fails(outcome, ErrorKind::Unsupported, &["nvJPEG", "Cmyk"]);
        Ok(())
    }

    fn earlier_work_on_dropped_memory_is_undisturbed(stream) {
        let (decoder, other) = (Decoder::with_options(&stream, &strict())?, support::stream());
        let (files, len) = ([S420.file; 8], 75 * 113 * 3);
        // nvJPEG's first batch allocates, which could wait for the device by itself.
        decoder.decode_batch(&files, Format::Rgb)?;
        for reader in [&stream, &other] {
            let sevens = files.map(|_| stream.filled(len, 7u8).unwrap());
            let mut copies = files.map(|_| stream.zeros::<u8>(len).unwrap());
            delay(reader)?;
            for (from, to) in sevens.iter().zip(&mut copies) {
                reader.copy(from, to)?;
            }
            drop(sevens);
            for (image, copy) in decoder.decode_batch(&files, Format::Rgb)?.into_iter().zip(copies) {
                assert!(copy.to_vec()?.iter().all(|byte| *byte == 7));
                Picture::of(&image?)?.is_near(&S420.expected(), 3.0, "the image");
            }
        }
        Ok(())
    }

    fn a_decode_and_an_encode_wait_for_other_streams(stream) {
        let (decoder, other) = (Decoder::with_options(&stream, &strict())?, support::stream());
        let (encoder, expected) = (Encoder::new(&stream)?, S420.expected());
        let mut image = decoder.decode(S444.file, Format::Rgb)?;
        let mut copy = stream.zeros::<u8>(image.buffer().len())?;
        stream.fill(7, &mut image)?;
        delay(&other)?;
        other.copy(&image, &mut copy)?;
        decoder.decode_into(S420.file, Format::Rgb, &mut image)?;
        assert!(copy.to_vec()?.iter().all(|byte| *byte == 7));

        delay(&other)?;
        other.copy(&image, &mut copy)?;
        let options = EncodeOptions::new().quality(95);
        let file = encoder.encode(copy.packed(expected.shape)?, Format::Rgb, &options)?;
        Picture::from_jpeg(&file)?.is_near(&expected, 3.0, "the image");
        Ok(())
    }

    fn four_threads_share_a_decoder_and_an_encoder(stream) {
        let (decoder, encoder) = (Decoder::new(&stream)?, Encoder::new(&stream)?);
        let work = |seed: u64| {
            let picture = Picture::waves(40 + seed as usize, 56, seed);
            for _ in 0..3 {
                let options = EncodeOptions::new().quality(90 + seed as u8);
                let file = encoder.encode(&picture.upload(&stream)?, Format::Rgb, &options)?;
                for image in decoder.decode_batch(&[&file; 3], Format::Rgb)? {
                    Picture::of(&image?)?.is_near(&picture, 3.0, seed);
                }
            }
            Result::<()>::Ok(())
        };
        thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|seed| scope.spawn(move || work(seed)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    }

    fn nothing_can_be_captured(stream) {
        let (decoder, encoder) = (Decoder::new(&stream)?, Encoder::new(&stream)?);
        let image = Array::zeros(&stream, [16, 16, 3])?;
        Graph::capture(device(), || {
            let (kind, parts) = (ErrorKind::InvalidState, ["cannot be captured"]);
            fails(decoder.decode(S420.file, Format::Rgb), kind, &parts);
            fails(encoder.encode(&image, Format::Rgb, &EncodeOptions::new()), kind, &parts);
            Ok(())
        })?;
        let image = decoder.decode(S420.file, Format::Rgb)?;
        Picture::of(&image)?.is_near(&S420.expected(), 3.0, "the image");
        Ok(())
    }
}
