use crate::{BASE, Number};

pub fn offset(x: Number) -> Number {
    x + 995 + BASE
}

pub trait Halve {
    fn halve(self) -> Self;
}

impl Halve for Number {
    fn halve(self) -> Self {
        self / 2
    }
}
