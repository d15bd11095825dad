use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Ran;

/// A file system that is mounted until this is dropped. Mounting needs root.
pub struct Mount(PathBuf);

impl Mount {
    /// Memory of a fixed size, such as "8m".
    pub fn tmpfs(at: &Path, size: &str) -> Self {
        Self::new(at, &["-t", "tmpfs", "-o", &format!("size={size},mode=755"), "tmpfs"])
    }

    /// A new file system of this kind, in the image file `at` with `.img` added.
    pub fn image(at: &Path, kind: &str) -> Self {
        let image = at.with_extension("img");
        fs::File::create(&image).unwrap().set_len(320 << 20).unwrap();
        Ran::of(Command::new(format!("mkfs.{kind}")).arg("-q").arg(&image)).ok();
        Self::new(at, &["-o", "loop", image.to_str().unwrap()])
    }

    pub fn new(at: &Path, arguments: &[&str]) -> Self {
        fs::create_dir_all(at).unwrap();
        Ran::of(Command::new("mount").args(arguments).arg(at)).ok();
        Self(at.to_owned())
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        Ran::of(Command::new("umount").arg("--lazy").arg(&self.0));
    }
}
