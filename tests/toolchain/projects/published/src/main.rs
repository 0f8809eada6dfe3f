fn main() {
    print!("{}", library::kernels::ptx().unwrap_or("no PTX"));
}
