pub fn area(side: u32) -> u32 {
    side * side
}

pub fn perimeter(side: u32) -> u32 {
    side * super::SIDES
}
