//! Every way of looking at files or changing them, once each, to find what does not scale.

use serde_json::json;

use crate::checkpoints::{Contender, Tool};
use crate::process::{Cost, settle};
use crate::served::{Http, Server};
use crate::tree::{self, Editor};
use crate::{Bench, Result};

const LOOKS: [&str; 10] = [
    "capture",
    "status",
    "timeline",
    "timeline -s nowhere",
    "show s1",
    "show first --stat",
    "diff first",
    "ls @",
    "preview first",
    "verify",
];
const ENDPOINTS: [&str; 5] =
    ["/workspace-checkpoints", "/status", "/diff?from=first", "/history/first", "/files?checkpoint=@"];
const PAGES: [&str; 4] = ["", "?at=first", "/preview?plan=undo:", "/coverage"];
const WRITES: [&str; 14] = [
    "undo --confirm",
    "redo --confirm",
    "rewind first --confirm",
    "exec -- true",
    "export @ ../exported",
    "draft new try",
    "draft status try",
    "draft diff try",
    "draft sync try --confirm",
    "draft apply try --confirm",
    "chore clear-drafts",
    "handoff brief",
    "prune",
    "prune --older-than 1ms --confirm",
];

pub fn each(bench: &mut Bench) -> Result {
    let ours = Contender::new(&bench.scratch, Tool::Backtrail, &tree::copy(bench, "backtrail", true)?)?;
    let editor = Editor::new(bench, &ours.root)?;
    let Bench { scratch, report, .. } = bench;
    let mut note = |work: &str, cost: Cost| report.cost(work, cost);
    let time = |line: &str| ours.time(scratch, &Vec::from_iter(line.split(' ')));
    settle();
    note("The first capture", time("capture --title first")?);
    time("--run r1 run step begin --kind command_batch")?;
    editor.edit(&ours.root, 0)?;
    settle();
    note("The end of a step", time("--run r1 run step end")?);
    LOOKS.into_iter().try_for_each(|line| time(line).map(|cost| note(line, cost)))?;

    let (api, pages, mut mcp) =
        (Http::api(scratch, &ours)?, Http::pages(scratch, &ours)?, Server::mcp(scratch, &ours)?);
    ENDPOINTS
        .into_iter()
        .try_for_each(|tail| api.get(tail).map(|cost| note(&format!("GET {tail}"), cost)))?;
    PAGES.into_iter().try_for_each(|tail| {
        pages.get(tail).map(|cost| note(&format!("Page /{}", tail.trim_start_matches('/')), cost))
    })?;
    for (tool, arguments) in
        [("timeline", json!({})), ("diff", json!({ "of": "s1" })), ("preview", json!({ "action": "undo" }))]
    {
        note(&format!("MCP {tool}"), mcp.call(tool, &arguments)?);
    }
    WRITES.into_iter().try_for_each(|line| time(line).map(|cost| note(line, cost)))
}
