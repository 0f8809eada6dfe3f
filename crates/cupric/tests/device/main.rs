//! The suite that runs on the best device.
