use bstr::ByteSlice;
use gix_glob::pattern::Case;
use gix_glob::{Pattern, wildmatch};

/// A list of patterns in the syntax of `.gitignore`.
#[derive(Debug, Default)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    /// Reads one pattern from each line.
    pub fn parse(text: &[u8]) -> Self {
        Self(gix_ignore::parse(text, false).map(|(pattern, _, _)| pattern).collect())
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What the last matching pattern says of `path`: true, or false if it is negated.
    pub fn verdict(&self, path: &[u8], folder: bool, ignore_case: bool) -> Option<bool> {
        let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
        let case = if ignore_case { Case::Fold } else { Case::Sensitive };
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        let matches = |pattern: &&Pattern| {
            pattern.matches_repo_relative_path(path.as_bstr(), name_start, Some(folder), case, mode)
        };
        self.0.iter().rev().find(matches).map(|pattern| !pattern.is_negative())
    }
}
