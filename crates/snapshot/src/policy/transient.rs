//! Ignored files that would mislead a program if they came back without the process that made them.

/// These pin the versions of dependencies, and lock nothing.
const DEPENDENCY_LOCKS: &[&str] = &[
    "bun", "cargo", "composer", "deno", "flake", "gemfile", "mix", "pdm", "pipfile", "pixi", "podfile",
    "poetry", "pubspec", "uv", "yarn",
];

/// Whether the name is that of a lock or a process id file.
pub fn is_lock_or_pid(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    if name
        .strip_suffix(b".lock")
        .is_some_and(|stem| DEPENDENCY_LOCKS.iter().any(|known| known.as_bytes() == stem))
    {
        return false;
    }
    matches!(&name[..], b"lock" | b"pid")
        || [&b".lock"[..], b".lck", b".pid"].iter().any(|ending| name.ends_with(ending))
}

/// The name of the database that a journal with this name belongs to.
pub fn database_of_journal(name: &[u8]) -> Option<&[u8]> {
    [&b"-journal"[..], b"-wal", b"-shm", b".wal"].iter().find_map(|ending| name.strip_suffix(*ending))
}
