//! Watches and breaks the unchanged binary's system calls with `strace`.

use std::collections::BTreeMap;
use std::fs;

use super::{Ran, Sandbox};

/// Every call by which Backtrail or SQLite changes a file.
const WRITING_CALLS: &str = "write,pwrite64,ftruncate,fsync,fdatasync,syncfs,openat,?mkdir,mkdirat,symlinkat,?rename,?renameat,renameat2,\
    ?unlink,unlinkat,?rmdir,fchmod,utimensat,ioctl,copy_file_range,linkat";

#[derive(Clone, Debug)]
pub struct SystemCall {
    pub name: String,
    /// Its number among the calls of that name, from one.
    pub ordinal: usize,
    /// As `strace` shows it, with each descriptor's path.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    DiskFull,
    BadDisk,
}

impl Sandbox {
    /// Runs on one core, where Backtrail starts no threads and so makes its calls in one order.
    /// A file `input` beside the workspace is its standard input.
    fn under_strace(&self, options: &[&str], line: &str) -> Ran {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
        let cores: Vec<_> = allowed.trim().split([',', '-']).collect();
        let mut command = self.command("taskset");
        command
            .args(["-c", fastrand::choice(cores).unwrap(), "strace", "-y", "-s", "200", "-o"])
            .arg(self.outside("trace"))
            .args(options);
        fs::File::open(self.outside("input")).map(|input| command.stdin(input)).ok();
        Ran::of(command.arg(self.outside("bin/backtrail")).args(shlex::split(line).unwrap()))
    }

    /// The calls by which a command that succeeds changes files, and its writes to standard output.
    pub fn writes_of(&self, line: &str) -> Vec<SystemCall> {
        self.under_strace(&["-e", &format!("trace={WRITING_CALLS}")], line).ok();
        let mut seen = BTreeMap::<String, usize>::new();
        let trace = fs::read_to_string(self.outside("trace")).unwrap();
        let calls = trace.lines().filter_map(|text| {
            let name = text.split_once('(').filter(|_| text.starts_with(char::is_alphabetic))?.0.to_owned();
            let ordinal = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            Some(SystemCall { name, ordinal, text: text.to_owned() })
        });
        let writes = |call: &SystemCall| match call.name.as_str() {
            "openat" => call.text.contains("O_CREAT"),
            "ioctl" => call.text.contains("CLONE") || call.text.contains("BTRFS"),
            _ => true,
        };
        calls.filter(writes).collect()
    }

    /// Runs a command that meets `fault` in place of `call`.
    pub fn with_fault(&self, line: &str, call: &SystemCall, fault: Fault) -> Ran {
        let effect = match fault {
            Fault::Kill => "error=EINTR:signal=KILL",
            Fault::DiskFull => "error=ENOSPC",
            Fault::BadDisk => "error=EIO",
        };
        let (name, ordinal) = (&call.name, call.ordinal);
        self.under_strace(
            &["-e", &format!("trace={name}"), "-e", &format!("inject={name}:{effect}:when={ordinal}")],
            line,
        )
    }
}
