//! A ray tracer: 64 mirrored spheres, at 2048×2048, with shadows and three bounces.

use anyhow::Result;
use rayon::prelude::*;

use super::Harness;
use crate::measure::{Times, random};

#[cupric::kernels(fmad)]
mod kernels {
    use cupric::kernel::*;

    use core::ops::{Add, Mul, Sub};

    #[derive(Clone, Copy)]
    pub(super) struct Vec3(pub(super) f32, pub(super) f32, pub(super) f32);

    impl Add for Vec3 {
        type Output = Self;
        fn add(self, other: Self) -> Self {
            Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
        }
    }

    impl Sub for Vec3 {
        type Output = Self;
        fn sub(self, other: Self) -> Self {
            Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
        }
    }

    impl Mul<f32> for Vec3 {
        type Output = Self;
        fn mul(self, scale: f32) -> Self {
            Self(self.0 * scale, self.1 * scale, self.2 * scale)
        }
    }

    impl Vec3 {
        pub(super) fn dot(self, other: Self) -> f32 {
            self.0 * other.0 + self.1 * other.1 + self.2 * other.2
        }

        pub(super) fn unit(self) -> Self {
            self * (1.0 / self.dot(self).sqrt())
        }
    }

    /// The nearest sphere that the ray hits, and how far away it is.
    pub(super) fn hit(spheres: &[[f32; 4]], origin: Vec3, direction: Vec3) -> Option<(usize, f32)> {
        let mut nearest = None;
        for (i, &[x, y, z, radius]) in spheres.iter().enumerate() {
            let to_centre = Vec3(x, y, z) - origin;
            let along = to_centre.dot(direction);
            let discriminant = along * along - to_centre.dot(to_centre) + radius * radius;
            if discriminant > 0.0 {
                let distance = along - discriminant.sqrt();
                if distance > 0.01 && nearest.is_none_or(|(_, least)| distance < least) {
                    nearest = Some((i, distance));
                }
            }
        }
        nearest
    }

    #[kernel]
    pub(super) fn rays(t: Thread, spheres: &[[f32; 4]], bounces: u32, mut image: Out2<f32>) {
        let (height, width) = (image.rows() as f32, image.columns() as f32);
        let light = Vec3(1.0, 1.0, -1.0).unit();
        for ((y, x), pixel) in image.mine(&t) {
            let mut origin = Vec3(0.0, 0.0, -10.0);
            let mut direction = Vec3(x as f32 / width - 0.5, y as f32 / height - 0.5, 1.0).unit();
            let (mut brightness, mut weight) = (0.0, 1.0);
            for _ in 0..bounces {
                let Some((i, distance)) = hit(spheres, origin, direction) else {
                    brightness += 0.2 * weight;
                    break;
                };
                origin = origin + direction * distance;
                let normal = (origin - Vec3(spheres[i][0], spheres[i][1], spheres[i][2])).unit();
                if hit(spheres, origin, light).is_none() {
                    brightness += weight * normal.dot(light).max(0.0);
                }
                direction = direction - normal * (2.0 * direction.dot(normal));
                weight *= 0.5;
            }
            *pixel = brightness;
        }
    }
}

const SIDE: usize = 2048;
const SPHERES: usize = 64;
const BOUNCES: u32 = 3;

pub(super) fn run(harness: &Harness) -> Result<Times> {
    let stream = harness.stream();
    let spheres = harness.input(random(SPHERES, 1, |random| {
        let [x, y, z] = [(); 3].map(|()| 10.0 * random.f32() - 5.0);
        [x, y, z, 0.4 + 0.6 * random.f32()]
    }))?;
    let mut image = harness.output::<f32>(SIDE * SIDE)?;
    let words = words![spheres, SPHERES, BOUNCES, SIDE, SIDE, image.cuda];
    let times = harness.time(
        || {
            let image = image.ours.shaped_mut(SIDE, SIDE)?;
            kernels::rays(stream.over([SIDE, SIDE]), &spheres.buffer, BOUNCES, image)
        },
        // SAFETY: these are the kernel's arguments, with their true sizes.
        |cuda| unsafe { cuda.over_2d(c"rays", [SIDE, SIDE], words) },
        || with_rayon(&spheres.host, BOUNCES, SIDE, &mut image.rayon),
    )?;
    // Each bounce magnifies rounding errors, above all for a ray that grazes a sphere.
    image.ensure_agree(1e-2, 1e-2)?;
    Ok(times)
}

fn with_rayon(spheres: &[[f32; 4]], bounces: u32, columns: usize, image: &mut [f32]) {
    use kernels::{Vec3, hit};

    let (height, width) = ((image.len() / columns) as f32, columns as f32);
    let light = Vec3(1.0, 1.0, -1.0).unit();
    let rows = image.par_chunks_mut(columns).enumerate();
    rows.for_each(|(y, row)| {
        for (x, pixel) in row.iter_mut().enumerate() {
            let mut origin = Vec3(0.0, 0.0, -10.0);
            let mut direction = Vec3(x as f32 / width - 0.5, y as f32 / height - 0.5, 1.0).unit();
            let (mut brightness, mut weight) = (0.0, 1.0);
            for _ in 0..bounces {
                let Some((i, distance)) = hit(spheres, origin, direction) else {
                    brightness += 0.2 * weight;
                    break;
                };
                origin = origin + direction * distance;
                let normal = (origin - Vec3(spheres[i][0], spheres[i][1], spheres[i][2])).unit();
                if hit(spheres, origin, light).is_none() {
                    brightness += weight * normal.dot(light).max(0.0);
                }
                direction = direction - normal * (2.0 * direction.dot(normal));
                weight *= 0.5;
            }
            *pixel = brightness;
        }
    });
}
