//! Gathers what a session is told when it has lost its context.

use backtrail_handoff::{self as handoff, Brief, Record};
use backtrail_store::Staging;

use super::{ChangedSince, Handoffs};
use crate::ledger::{Session, TurnRecord};
use crate::{Result, Summary, Workspace};

const MOST_TURNS: usize = 20;
const LONGEST_TURN_TITLE: usize = 60;

impl Handoffs {
    /// The brief for a work, for a session, or else for the session that was heard from last.
    /// `None` if there is nothing to tell.
    pub fn brief(&self, work_id: Option<&str>, session_id: Option<&str>) -> handoff::Result<Option<String>> {
        let site = self.site();
        let named = work_id.map(|id| site.show(id)).transpose()?.map(|shown| shown.record);
        let wanted = session_id.or(named.as_ref().and_then(|record| Some(&**record.session_ids.first()?)));
        let sessions =
            self.workspace().and_then(|workspace| workspace.ledger().sessions().ok()).unwrap_or_default();
        let is_wanted =
            |session: &&Session| wanted.map_or(named.is_none(), |id| session.id().eq_ignore_ascii_case(id));
        let session = sessions.iter().filter(is_wanted).max_by_key(|session| session.told_until);
        let (mut own, mut others) = self.records_of(wanted.or(session.map(Session::id)), session);
        match named {
            Some(record) => own = vec![record],
            // Somebody who asks by hand wants the latest note, even if they wrote it outside any session.
            None if own.is_empty() && wanted.is_none() => own.extend(others.drain(..others.len().min(1))),
            None => {}
        }
        Ok(self.brief_of(own, others, session))
    }

    /// Only ever from the session's own records.
    pub(crate) fn brief_for(&self, session: &Session) -> Option<String> {
        let (own, others) = self.records_of(Some(session.id()), Some(session));
        self.brief_of(own, others, Some(session))
    }

    /// Those that a session has written or resumed, and the rest; the last written first.
    fn records_of(&self, id: Option<&str>, session: Option<&Session>) -> (Vec<Record>, Vec<Record>) {
        let is_own = |record: &Record| {
            record.session_ids.iter().any(|writer| id.is_some_and(|id| writer.eq_ignore_ascii_case(id)))
                || session.is_some_and(|session| session.resumed.contains(&record.work_id))
        };
        self.site().corpus.iter().flat_map(handoff::Corpus::records).partition(is_own)
    }

    fn brief_of(&self, own: Vec<Record>, others: Vec<Record>, session: Option<&Session>) -> Option<String> {
        let (site, mut own) = (self.site(), own.into_iter());
        let current = own.next();
        let mut others = if current.is_some() { own.collect() } else { others };
        others.retain(|other| !other.is_done());
        let listed = |ChangedSince { count, changes }| {
            let more = (count > changes.len()).then(|| format!("and {} more", count - changes.len()));
            changes.iter().map(|change| format!("{} ({})", change.place(), change.kind)).chain(more).collect()
        };
        let turns = self
            .workspace()
            .zip(session)
            .and_then(|(workspace, session)| workspace.ledger().turns_of(session.run).ok())
            .unwrap_or_default();
        let recent = turns[turns.len().saturating_sub(MOST_TURNS)..].iter().filter(|_| current.is_none());
        site.render_brief(Brief {
            changed_files: current
                .as_ref()
                .and_then(|record| self.changed_since(&site.corpus.as_ref()?.current(&record.work_id)?.1))
                .map(listed),
            turns: recent.filter_map(|turn| self.workspace()?.describe_turn(turn).ok()?).collect(),
            prompts: turns
                .iter()
                .flat_map(|turn| turn.prompts.clone())
                .filter(|prompt| !prompt.is_empty())
                .collect(),
            current,
            others,
        })
    }
}

impl Workspace {
    /// `None` for a turn that changed no file.
    fn describe_turn(&self, TurnRecord { turn, .. }: &TurnRecord) -> Result<Option<String>> {
        let objects = Staging::scratch(self.project.store());
        let steps = self.ledger().steps_of_turn(self.id(), turn.id)?;
        let (from, to, paths) = self.stretch_of(&objects, &steps)?;
        let mut newer_and_own = self
            .ledger()
            .history_with_undoing(self.id())
            .flatten()
            .take_while(|(step, _)| steps.last().is_some_and(|oldest| step.id() >= oldest.id()));
        let fate = if newer_and_own.any(|(step, undone)| undone && step.transaction.turn_id == Some(turn.id))
        {
            " (since undone)"
        } else {
            ""
        };
        let changed = backtrail_snapshot::diff::differences(&objects, from.1, to.1, &paths)?;
        let names: Vec<_> = changed
            .iter()
            .filter(|found| !found.is_repository())
            .take(30)
            .map(|found| found.path.to_string())
            .collect();
        let title: String =
            turn.title.lines().next().unwrap_or_default().chars().take(LONGEST_TURN_TITLE).collect();
        let files = Summary::between(&objects, from.1, to.1, &paths)?.files;
        Ok((files > 0).then(|| {
            format!(
                "{} \"{title}\"{fate} changed {}: {}",
                turn.id,
                crate::text::count(files as usize, "file"),
                names.join(", ")
            )
        }))
    }
}
