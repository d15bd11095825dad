//! The terminal: output as text or JSON, the pager, questions and progress.

mod pager;
mod progress;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::Child;

use backtrail_core::{Code, Error, Home};
use console::style;
use serde::Serialize;

use crate::failure::{self, Failure};

pub struct Ui {
    json: bool,
    out: BufWriter<Box<dyn Write>>,
    pager: Option<Child>,
    home: Option<Home>,
}

#[derive(Serialize)]
struct WithNotices<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<String>,
}

impl Ui {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            out: BufWriter::with_capacity(64 << 10, Box::new(io::stdout())),
            pager: None,
            home: None,
        }
    }

    /// Shows this home's progress and notices.
    pub fn watch(&mut self, home: Home) {
        self.home = Some(home);
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Whether a person is there to answer a question.
    pub fn can_ask(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    /// Prints `result` as JSON, or as `for_people` writes it.
    pub fn report(
        &mut self,
        result: &impl Serialize,
        for_people: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.json { self.json(result) } else { for_people(self) }
    }

    pub fn json(&mut self, result: &impl Serialize) -> io::Result<()> {
        let notices = self.home.iter().flat_map(Home::take_notices).collect();
        serde_json::to_writer_pretty(&mut self.out, &WithNotices { result, notices })?;
        writeln!(self.out)
    }

    /// Sends what follows through a pager, if a person is reading.
    pub fn page(&mut self) {
        if !self.json
            && let Some((pager, pipe)) = pager::start()
        {
            self.out = BufWriter::new(Box::new(pipe));
            self.pager = Some(pager);
        }
    }

    /// Runs `work`, showing its progress on a terminal if it takes a while, and then its notices.
    pub fn working<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let result = match self.home.as_ref().filter(|_| io::stderr().is_terminal()) {
            Some(home) => progress::show_during(home.progress(), work),
            None => work(),
        };
        if !self.json {
            self.show_notices();
        }
        result
    }

    /// Asks a question whose answer is no unless it is yes.
    pub fn confirm(&mut self, question: &str) -> io::Result<bool> {
        write!(self, "{} [y/N] ", style(question).bold())?;
        self.flush()?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            writeln!(self)?;
        }
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    /// Gets a person's consent to the plan that was just shown. A `harmless` one needs a person, but no answer.
    pub fn consent(&mut self, harmless: bool) -> failure::Result {
        if !self.can_ask() {
            let message = "nothing was changed, because there is no terminal to ask on";
            return Err(Error::new(Code::InvalidArgument, message, "add --confirm to go ahead").into());
        }
        if harmless || self.confirm("Go ahead?")? {
            return Ok(());
        }
        writeln!(self, "Nothing was changed.")?;
        Err(Failure::Exit(1))
    }

    /// Flushes the output, waits for the pager, and prints any notices that remain.
    pub fn finish(&mut self) -> io::Result<()> {
        let flushed = self.out.flush();
        self.out = BufWriter::with_capacity(0, Box::new(io::stdout()));
        self.pager.take().map(|mut pager| pager.wait()).transpose()?;
        self.show_notices();
        flushed
    }

    fn show_notices(&self) {
        for notice in self.home.iter().flat_map(Home::take_notices) {
            writeln!(io::stderr(), "{} {notice}", style("note:").for_stderr().yellow().bold()).ok();
        }
    }
}

impl Write for Ui {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
