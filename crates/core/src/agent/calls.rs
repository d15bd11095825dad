//! Tool calls as steps.

use std::path::Path;

use backtrail_snapshot::RelPath;
use backtrail_snapshot::diff::differences;
use backtrail_store::Staging;

use super::{Action, ToolCall};
use crate::home::real_path;
use crate::ledger::{Call, Credit, Hold, Step};
use crate::locked::Locked;
use crate::steps::{LEASE, Opening};
use crate::text::title_from;
use crate::{Checkpoint, Origin, Result, Status, Timestamp, TransactionKind, TurnId, Workspace};

impl Workspace {
    pub(super) fn begin_call(&self, turn: Option<TurnId>, call: &ToolCall, folder: &Path) -> Result<()> {
        self.opening(turn, call, folder).map_or(Ok(()), |opening| self.lock()?.open_step(opening).map(drop))
    }

    pub(super) fn finish_call(
        &self,
        turn: Option<TurnId>,
        call: &ToolCall,
        announced: bool,
        folder: &Path,
    ) -> Result<()> {
        let Some(opening) = self.opening(turn, call, folder) else { return Ok(()) };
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
                    &if announced { head } else { locked.before_edit(&opening, head)? },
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
            if let Some(mut step) = locked.own_open_step()? {
                // A command that was refused never ran, so what changed meanwhile is somebody else's.
                step.credit.uncertain |= step.calls.iter().all(is_over);
                locked.end_calls(step, is_over)?;
            }
        }
        Ok(())
    }

    /// `None` for a tool that names only files outside the workspace.
    fn opening(&self, turn: Option<TurnId>, call: &ToolCall, folder: &Path) -> Option<Opening> {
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
            turn,
            credit: Credit { anything: named.is_empty(), named: named.clone(), ..Credit::default() },
            origin: Origin::default(),
            call: Call { id: call.id.clone(), hold: Hold::Hook, named, expires_at: Timestamp::now() + LEASE },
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

impl Locked<'_> {
    /// The checkpoint before an edit that was not announced. The hook of a parallel edit may have recorded it already.
    fn before_edit(&self, edit: &Opening, head: Checkpoint) -> Result<Checkpoint> {
        let (objects, paths) = (Staging::scratch(self.project.store()), edit.credit.paths());
        let differ = |old, new| differences(&objects, old, new, &paths).map(|found| !found.is_empty());
        let Some(turn) = edit.turn.filter(|_| !edit.credit.anything) else { return Ok(head) };
        if !differ(head.tree, self.look(&objects)?.tree)? {
            for step in self.ledger().steps_of_turn(self.id(), turn)? {
                if differ(step.before, step.after)? {
                    let is_credited = !step.credit.paths().intersection(&paths).is_empty();
                    return if is_credited {
                        Ok(head)
                    } else {
                        self.ledger().checkpoint(step.transaction.before_checkpoint_id)
                    };
                }
            }
        }
        Ok(head)
    }
}
