//! A hook is a whole process of a few milliseconds, of which loading the binary would take a third.

use std::env;

/// Written by `scripts/order-code`.
const HOT_CODE: &str = "hot-code.ld";

fn main() {
    println!("cargo::rerun-if-changed={HOT_CODE}");
    let setting = |name| env::var(name).unwrap_or_default();
    if setting("TARGET").ends_with("linux-gnu") {
        // Nothing is left to relocate. The price is that the binary's own code lies at a fixed address; the
        // stack, heap and libraries still move.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // One shared library less to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    // Not every linker reads such a script.
    let has_default_linker =
        setting("RUSTC_LINKER").is_empty() && setting("CARGO_ENCODED_RUSTFLAGS").is_empty();
    if setting("TARGET") == "x86_64-unknown-linux-gnu"
        && setting("PROFILE") == "release"
        && has_default_linker
    {
        println!("cargo::rustc-link-arg-bins=-T{}/{HOT_CODE}", setting("CARGO_MANIFEST_DIR"));
    }
}
