//! Tool calls as steps.

use std::path::Path;

use backtrail_snapshot::RelPath;

use super::{Action, ToolCall};
use crate::home::real_path;
use crate::ledger::{Call, Credit, Hold, Session, Step};
use crate::steps::{LEASE, Opening};
use crate::text::title_from;
use crate::{Origin, Result, Status, Timestamp, TransactionKind, Workspace};

impl Workspace {
    pub(super) fn begin_call(&self, session: &Session, call: &ToolCall, folder: &Path) -> Result<()> {
        self.opening(session, call, folder)
            .map_or(Ok(()), |opening| self.lock()?.open_step(opening).map(drop))
    }

    pub(super) fn finish_call(
        &self,
        session: &Session,
        call: &ToolCall,
        announced: bool,
        folder: &Path,
    ) -> Result<()> {
        let Some(opening) = self.opening(session, call, folder) else { return Ok(()) };
        let locked = self.lock()?;
        let mut step = match (locked.own_open_step()?, self.ledger().head(self.id())?) {
            (Some(open), _) => open,
            (None, None) => return locked.record_present(false),
            // Its beginning was lost, or is never told, so the newest checkpoint has to serve.
            (None, Some(head)) => {
                let overlapped =
                    self.ledger().open_steps(self.id())?.iter().any(|other| self.is_at_work(other));
                let credit = Credit { uncertain: announced || overlapped, ..opening.credit.clone() };
                let mut step = Step::begin(
                    self.run().id,
                    opening.kind,
                    opening.title.clone(),
                    Status::Prepared,
                    &head,
                    credit,
                );
                step.transaction.turn_id = opening.turn;
                step.calls.push(opening.call.clone());
                locked.add_late_step(&mut step)?;
                step
            }
        };
        step.join(opening);
        locked.end_calls(step, |open| open.id == call.id).map(drop)
    }

    pub(super) fn drop_calls(&self, ids: &[String]) -> Result<()> {
        let is_over = |call: &Call| ids.contains(&call.id);
        // Nearly always they have ended already, and then there is no need to wait for the lock.
        if self.ledger().open_steps(self.id())?.iter().any(|step| step.calls.iter().any(is_over)) {
            let locked = self.lock()?;
            locked.own_open_step()?.map(|step| locked.end_calls(step, is_over)).transpose()?;
        }
        Ok(())
    }

    /// `None` for a tool that names only files outside the workspace.
    fn opening(&self, session: &Session, call: &ToolCall, folder: &Path) -> Option<Opening> {
        let named = self.named_paths(call, folder);
        let (kind, title) = match &call.action {
            Action::Edit(_) => {
                let more = if call.files().len() > 1 {
                    format!(" and {} more", call.files().len() - 1)
                } else {
                    String::new()
                };
                (TransactionKind::FileTool, format!("edit {}{more}", named.first()?))
            }
            Action::Command(line) if line.trim_start().starts_with("git ") => {
                (TransactionKind::GitMutation, title_from(line))
            }
            Action::Command(line) | Action::Other(line) => (TransactionKind::CommandBatch, title_from(line)),
        };
        Some(Opening {
            kind,
            title,
            turn: session.turn,
            credit: Credit { anything: named.is_empty(), named, ..Credit::default() },
            origin: Origin::default(),
            call: Call { id: call.id.clone(), hold: Hold::Hook, expires_at: Timestamp::now() + LEASE },
        })
    }

    /// Each file as it is named, and where links lead it: a tool may write through a link, or replace it.
    fn named_paths(&self, call: &ToolCall, folder: &Path) -> Vec<RelPath> {
        let spellings = call
            .files()
            .iter()
            .map(|file| folder.join(file))
            .flat_map(|file| [real_path(&file).ok(), Some(file)]);
        let mut paths: Vec<_> =
            spellings.flatten().filter_map(|file| self.relative(self.root(), &file).ok()).collect();
        paths.retain(|path| !path.is_root());
        paths.dedup();
        paths
    }
}
