//! Gathers what a session is told when it has lost its context.

use backtrail_handoff::{self as handoff, Brief, Identifier};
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
        let own = |corpus: &handoff::Corpus| corpus.latest(wanted.or(session.map(Session::id)));
        // Somebody who asks by hand wants the latest note, even if they wrote it outside any session.
        let latest = |corpus: &handoff::Corpus| {
            own(corpus).or_else(|| corpus.latest(None).filter(|_| wanted.is_none()))
        };
        Ok(self.brief_of(
            named.as_ref().map(|record| record.work_id.clone()).or_else(|| latest(site.corpus.as_ref()?)),
            session,
        ))
    }

    /// Only ever from the session's own record.
    pub(crate) fn brief_for(&self, session: &Session) -> Option<String> {
        self.brief_of(self.site().corpus?.latest(Some(session.id())), Some(session))
    }

    fn brief_of(&self, work_id: Option<Identifier>, session: Option<&Session>) -> Option<String> {
        let site = self.site();
        let current = work_id.and_then(|id| site.corpus.as_ref()?.current(&id));
        let listed = |ChangedSince { count, changes }| {
            let more = (count > changes.len()).then(|| format!("and {} more", count - changes.len()));
            changes.iter().map(|change| format!("{} ({})", change.path, change.kind)).chain(more).collect()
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
                .and_then(|(_, revision)| self.changed_since(revision))
                .map(listed),
            turns: recent.filter_map(|turn| self.workspace()?.describe_turn(turn).ok()?).collect(),
            prompts: turns
                .iter()
                .flat_map(|turn| turn.prompts.clone())
                .filter(|prompt| !prompt.is_empty())
                .collect(),
            current,
        })
    }
}

impl Workspace {
    /// `None` for a turn that changed no file.
    fn describe_turn(&self, TurnRecord { turn, .. }: &TurnRecord) -> Result<Option<String>> {
        let objects = Staging::scratch(self.project.store());
        let (from, to, paths) =
            self.stretch_of(&objects, &self.ledger().steps_of_turn(self.id(), turn.id)?)?;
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
                "{} \"{title}\" changed {}: {}",
                turn.id,
                crate::text::count(files as usize, "file"),
                names.join(", ")
            )
        }))
    }
}
