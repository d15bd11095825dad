use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Bytes shown so that they cannot move a terminal's cursor, break a line or reorder text.
#[derive(Clone, Copy)]
pub struct Printable<'a> {
    bytes: &'a [u8],
    keep_tabs: bool,
}

/// Shows any bytes as one harmless line.
pub fn printable<B: AsRef<[u8]> + ?Sized>(bytes: &B) -> Printable<'_> {
    Printable { bytes: bytes.as_ref(), keep_tabs: false }
}

/// Shows a path as one harmless line.
pub fn printable_path(path: &Path) -> Printable<'_> {
    printable(path.as_os_str().as_bytes())
}

impl Printable<'_> {
    /// Leaves tabs as they are, for lines of code.
    pub fn with_tabs(self) -> Self {
        Self { keep_tabs: true, ..self }
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                let steers_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                match character {
                    '\t' if self.keep_tabs => f.write_char('\t')?,
                    '\0'..='\x1f' | '\x7f' => write!(f, "{}", (character as u8).escape_ascii())?,
                    _ if character.is_control() || steers_direction => {
                        write!(f, "{}", character.escape_unicode())?
                    }
                    _ => f.write_char(character)?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}
