//! The figures, as a Markdown table and as JSON.

use std::path::Path;

use serde::Serialize;

use crate::process::{Cost, Scratch, Timed, take_turns};
use crate::{Result, tree};

#[derive(Serialize)]
pub struct Report {
    files: u64,
    bytes: u64,
    cores: usize,
    versions: Vec<String>,
    rows: Vec<Row>,
}

/// One kind of work. The first figure is Backtrail's.
#[derive(Serialize)]
pub struct Row {
    pub work: String,
    pub unit: &'static str,
    pub figures: Vec<(String, f64)>,
}

impl Report {
    pub fn new(source: &Path, scratch: &Scratch) -> Result<Self> {
        let peers: [&[&str]; 3] = [&["git", "--version"], &["jj", "--version"], &["restic", "version"]];
        Ok(Self {
            files: tree::total(source, |_| 1)?,
            bytes: tree::total(source, |metadata| metadata.len())?,
            cores: std::thread::available_parallelism()?.get(),
            versions: peers
                .iter()
                .map(|words| {
                    scratch.version(words).unwrap_or_else(|| format!("{} is not installed", words[0]))
                })
                .collect(),
            rows: Vec::new(),
        })
    }

    /// Adds each contender's median time.
    pub fn times<'a>(&mut self, work: &str, samples: impl IntoIterator<Item = (&'a str, &'a [Cost])>) {
        self.add(work, "ms", samples.into_iter().map(|(name, costs)| (name, percentile(costs, 50))));
    }

    /// Times `works` in turn, and adds their medians.
    pub fn compare(&mut self, work: &str, runs: usize, works: &[Timed<'_>]) -> Result {
        self.times(work, take_turns(runs, works)?.iter().map(|(name, costs)| (*name, costs.as_slice())));
        Ok(())
    }

    /// Adds one run's time, and its memory if that was a process of its own.
    pub fn cost(&mut self, work: &str, cost: Cost) {
        let memory = (cost.peak_bytes > 0).then(|| format!(" ({} MB)", cost.peak_bytes / 1_000_000));
        self.times(&format!("{work}{}", memory.unwrap_or_default()), [("", &[cost][..])]);
    }

    pub fn megabytes<'a>(&mut self, work: &str, bytes: impl IntoIterator<Item = (&'a str, u64)>) {
        self.add(work, "MB", bytes.into_iter().map(|(name, bytes)| (name, bytes as f64 / 1e6)));
    }

    pub fn add<'a>(
        &mut self,
        work: &str,
        unit: &'static str,
        figures: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        let figures = figures
            .into_iter()
            .map(|(name, figure)| (name.to_owned(), (figure * 100.0).round() / 100.0))
            .collect();
        let row = Row { work: work.to_owned(), unit, figures };
        eprintln!("{}", row.line());
        self.rows.push(row);
    }

    pub fn chart(&self) -> String {
        let caption = format!(
            "{} files, {} MB, {} cores. Whole processes, medians; shorter is better.",
            self.files,
            self.bytes / 1_000_000,
            self.cores
        );
        crate::chart::svg(&caption, &self.rows)
    }

    pub fn print(&self) {
        println!(
            "{} files, {} MB, {} cores; {}\n",
            self.files,
            self.bytes / 1_000_000,
            self.cores,
            self.versions.join("; ")
        );
        println!("| Work | Backtrail | Beside it (that figure divided by Backtrail's) |\n|---|---|---|");
        self.rows.iter().for_each(|row| println!("{}", row.line()));
    }
}

impl Row {
    pub fn show(&self, figure: f64) -> String {
        format!("{figure:.*} {}", usize::from(figure < 100.0), self.unit)
    }

    fn line(&self) -> String {
        let ours = self.figures.first().map_or(0.0, |first| first.1);
        let peers = self
            .figures
            .iter()
            .skip(1)
            .map(|(name, figure)| format!("{name} {} ({:.1}x)", self.show(*figure), figure / ours));
        format!("| {} | {} | {} |", self.work, self.show(ours), peers.collect::<Vec<_>>().join("; "))
    }
}

/// In milliseconds.
pub fn percentile(costs: &[Cost], percent: usize) -> f64 {
    let mut times: Vec<_> = costs.iter().map(|cost| cost.time).collect();
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3
}
