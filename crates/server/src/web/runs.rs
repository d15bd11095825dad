//! The project's workspaces and Runs, to switch between.

use std::collections::BTreeMap;

use backtrail_core::Result;
use maud::html;

use super::visit::{Answer, Section, Visit};
use super::words::{folder_of, moment, name_of};
use crate::service::Scope;

const MOST_RUNS: usize = 50;

pub fn page(visit: &Visit<'_>) -> Result<Answer> {
    let mut workspaces = BTreeMap::<_, Vec<_>>::new();
    for run in visit.workspace.runs()? {
        workspaces.entry(run.workspace_id).or_default().push(run);
    }
    let pane = html! {
        h1 { (visit.say("Workspaces and Runs", "工作区与运行")) }
        @for (id, runs) in &workspaces {
            @if let Ok(workspace) = visit.workspace.as_workspace(*id) {
                h2 { a href=(visit.url_in(Scope::Workspace(*id), "")) { (name_of(&workspace)) } " " small { (folder_of(&workspace)) } }
                ul .list {
                    @for run in runs.iter().take(MOST_RUNS) {
                        li {
                            a .name href=(visit.url_in(Scope::Run(run.id), "")) { (run.name) } span .id { (run.id) }
                            @if let Some(policy) = run.policy { span .tag { (policy.state) } }
                            span .muted { (visit.veil.text(run.goal.as_deref().unwrap_or_default())) }
                            (moment(run.created_at))
                        }
                    }
                    (visit.and_more(runs.len(), MOST_RUNS))
                }
            }
        }
    };
    Ok(Answer::Page(Section::Runs, pane))
}
