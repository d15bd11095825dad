//! Reads JSON lines of any length in little memory.

use std::io::{self, BufRead, BufReader, Read};

use serde::de::DeserializeOwned;

/// A longer line is parsed as it is read, which is slower.
const LONGEST_HELD: u64 = 4 << 20;

/// The next line that is not blank, parsed; `None` at the end.
pub fn next<T: DeserializeOwned>(
    source: &mut impl BufRead,
    held: &mut Vec<u8>,
) -> io::Result<Option<serde_json::Result<T>>> {
    loop {
        held.clear();
        if source.take(LONGEST_HELD).read_until(b'\n', held)? == 0 {
            return Ok(None);
        }
        if held.len() as u64 == LONGEST_HELD && !held.ends_with(b"\n") {
            let parsed = serde_json::from_reader(BufReader::new(held.chain(RestOfLine(source))));
            return source.skip_until(b'\n').map(|_| Some(parsed));
        }
        if !held.trim_ascii().is_empty() {
            return Ok(Some(serde_json::from_slice(held)));
        }
    }
}

/// Ends just before the next newline.
struct RestOfLine<'a, R>(&'a mut R);

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length =
            self.0.fill_buf()?.split(|&byte| byte == b'\n').next().map_or(0, <[u8]>::len).min(buffer.len());
        self.0.read(&mut buffer[..length])
    }
}
