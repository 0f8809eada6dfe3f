pub const WEIGHTS: &[u8] = include_bytes!("weights.txt");
