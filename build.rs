//! A hook is a whole process of a few milliseconds, of which relocating the binary at each start would take a fifth.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
