//! What is stored and what is left out.

use std::io::{self, Write};

use backtrail_core::{Coverage, StoragePolicy};
use console::style;

use super::words::{count, number, size};

const PATHS_SHOWN: usize = 5;

/// "120 files, 3.1 MiB, and the Git index".
pub fn stored(coverage: &Coverage) -> String {
    let git = match coverage.repositories.len() {
        0 => String::new(),
        1 => ", and the Git index".into(),
        several => format!(", and the Git indexes of {several} repositories"),
    };
    format!("{}, {}{git}", count(coverage.files, "file"), size(coverage.bytes))
}

pub fn left_out(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    if coverage.excluded.is_empty() {
        return writeln!(out, "Nothing is left out.");
    }
    writeln!(out, "{}", style("Not protected:").bold())?;
    for group in &coverage.excluded {
        let mut paths: Vec<_> = group.paths.iter().take(PATHS_SHOWN).map(ToString::to_string).collect();
        if group.count > paths.len() as u64 {
            paths.push(format!("and {} more (see `backtrail ls`)", number(group.count - paths.len() as u64)));
        }
        let reason = style(group.reason);
        let reason = if group.policy == StoragePolicy::ExcludedGenerated { reason } else { reason.yellow() };
        writeln!(out, "  {reason}: {}", paths.join(", "))?;
        if let Some(hint) = group.hint {
            writeln!(out, "    {}", style(hint).dim())?;
        }
    }
    Ok(())
}
