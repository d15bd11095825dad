//! A hook is a whole process of a few milliseconds, of which loading the binary would take a third.

use std::process::{Command, Stdio};
use std::{env, fs, io};

/// The order of functions, which `scripts/order-code` writes.
const HOT_CODE: &str = "hot-code.ld";
/// The shared libraries that Rust asks the linker for.
const SYSTEM_LIBRARIES: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_CODE}");
    // Whoever names `crt-static` has chosen how to link.
    if !setting("TARGET").ends_with("linux-gnu") || setting("CARGO_ENCODED_RUSTFLAGS").contains("crt-static")
    {
        return Ok(());
    }
    // Nothing is left to load or relocate. The price is that the code lies at a fixed address; stack and heap still move.
    link_if_possible(&["-no-pie".into(), "-static".into(), format!("-L{}", static_stand_ins()?)])?;
    if setting("PROFILE") == "release" {
        link_if_possible(&[format!("-T{}/{HOT_CODE}", setting("CARGO_MANIFEST_DIR"))])?;
    }
    Ok(())
}

/// A package cannot ask for `crt-static`, so in this folder linker scripts lead from each shared library to the archives.
fn static_stand_ins() -> io::Result<String> {
    let folder = format!("{}/static", setting("OUT_DIR"));
    fs::create_dir_all(&folder)?;
    for name in SYSTEM_LIBRARIES {
        fs::write(format!("{folder}/lib{name}.so"), "GROUP(-l:libm.a -l:libc.a -l:libgcc.a -l:libgcc_eh.a)")?;
    }
    Ok(folder)
}

/// Not every linker understands every argument, and not every system has the archives.
fn link_if_possible(arguments: &[String]) -> io::Result<()> {
    let folder = setting("OUT_DIR");
    let source = format!("{folder}/probe.rs");
    fs::write(&source, "fn main() { std::thread::spawn(|| ()); }")?;
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args([&source, "--out-dir", &folder, "--target", &setting("TARGET")]).args(linker);
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f')).stderr(Stdio::null());
    if rustc.status()?.success() {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
    Ok(())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
