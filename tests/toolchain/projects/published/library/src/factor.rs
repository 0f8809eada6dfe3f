pub const FACTOR: f32 = 21.5;
