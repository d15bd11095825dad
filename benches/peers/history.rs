//! A long history, beside shorter ones of the same small folder.

use std::fs;

use backtrail_core::{Home, NewStep, Place, TransactionKind};

use crate::checkpoints::{Contender, Tool};
use crate::process::{Cost, Scratch, Timed, settle};
use crate::served::Http;
use crate::{Bench, Result};

const FILES: usize = 200;
const LENGTHS: [(&str, usize); 3] = [("", 10_000), ("1,000", 1000), ("100", 100)];

struct History {
    ours: Contender,
    api: Http,
    pages: Http,
}

fn edit(ours: &Contender, number: usize) -> Result {
    Ok(fs::write(
        ours.root.join(format!("folder-{}/file-{}", number % 10, number % FILES)),
        format!("version {number}\n").repeat(20),
    )?)
}

/// Made through the library, which is quicker than ten thousand processes.
fn history(scratch: &Scratch, length: usize) -> Result<History> {
    let ours = Contender {
        tool: Tool::Backtrail,
        root: scratch.path(&format!("history-{length}")),
        store: scratch.path(&format!("history-{length}.store")),
    };
    (0..10).try_for_each(|folder| fs::create_dir_all(ours.root.join(format!("folder-{folder}"))))?;
    (0..FILES).try_for_each(|number| edit(&ours, number))?;
    ours.capture(scratch)?;
    // The retention rule would otherwise keep the history from growing this long.
    ours.run(scratch, &["config", "set", "quota.checkpoints", "100000"])?;
    let workspace = Home::at(&ours.store, Default::default())?.open(&Place::Root(ours.root.clone()))?;
    for number in 1..length {
        let step =
            workspace.begin_step(&NewStep::new(TransactionKind::CommandBatch, format!("step {number}")))?;
        edit(&ours, FILES + number)?;
        workspace.end_step(Some(step.id))?;
    }
    Ok(History { api: Http::api(scratch, &ours)?, pages: Http::pages(scratch, &ours)?, ours })
}

pub fn long_history(Bench { scratch, report, runs, .. }: &mut Bench) -> Result {
    let histories =
        LENGTHS.iter().map(|(_, length)| history(scratch, *length)).collect::<Result<Vec<_>>>()?;
    settle();
    let mut compare = |work: &str, time: &dyn Fn(&History, usize) -> Result<Cost>| {
        let works: Vec<_> = histories.iter().map(|history| move |round| time(history, round)).collect();
        let named: Vec<Timed<'_>> =
            LENGTHS.iter().zip(&works).map(|((name, _), work)| (*name, work as _)).collect();
        report.compare(&format!("{work}, at 10,000 checkpoints"), *runs, &named)
    };
    compare("First page over HTTP", &|history, _| history.api.get("/workspace-checkpoints"))?;
    compare("First page in the browser", &|history, _| history.pages.get(""))?;
    for line in ["status", "timeline", "diff @~1 @", "undo --confirm"] {
        compare(line, &|history, _| history.ours.time(scratch, &Vec::from_iter(line.split(' '))))?;
    }
    compare("capture", &|history, round| {
        edit(&history.ours, 20_000 + round).and_then(|()| history.ours.capture(scratch))
    })
}
