//! A hook is a whole process of a few milliseconds, of which relocating the binary at each start would take a fifth.
//! The price is that the binary's own code lies at a fixed address; the stack, heap and libraries still move.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // One shared library less to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
