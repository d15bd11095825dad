//! A hook is a whole process of a few milliseconds, of which loading the binary would take a third.

use std::env;
use std::process::{Command, Stdio};

/// The order of functions, which `scripts/order-code` writes.
const HOT_CODE: &str = "hot-code.ld";

fn main() {
    println!("cargo::rerun-if-changed={HOT_CODE}");
    if !setting("TARGET").ends_with("linux-gnu") {
        return;
    }
    // Nothing is left to relocate. The price is that the binary's own code lies at a fixed address; the stack,
    // heap and libraries still move.
    let fixed_address = "-no-pie".to_owned();
    let order = format!("-T{}/{HOT_CODE}", setting("CARGO_MANIFEST_DIR"));
    for argument in [fixed_address].into_iter().chain((setting("PROFILE") == "release").then_some(order)) {
        if links_with(&format!("-Clink-arg={argument}")) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    // One shared library less to load.
    let unwinder = "static:-bundle=gcc_eh";
    if links_with(&format!("-l{unwinder}")) {
        println!("cargo::rustc-link-lib={unwinder}");
    }
}

/// Whether an empty program can be built with `option`, which not every linker understands.
fn links_with(option: &str) -> bool {
    let folder = setting("OUT_DIR");
    let source = format!("{folder}/probe.rs");
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args([&source, "--out-dir", &folder, "--target", &setting("TARGET"), option]).args(linker);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f')).stderr(Stdio::null());
    std::fs::write(&source, "fn main() {}").and_then(|()| rustc.status()).is_ok_and(|status| status.success())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
