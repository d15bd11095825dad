//! Checks the line of revisions behind a record.

use std::collections::BTreeSet;

use crate::FindingCode::*;
use crate::corpus::Work;
use crate::{Finding, Record, Revision, digest};

/// Walks from the current revision back to the first.
pub fn history_findings(work: &Work, record: &Record, current: &Revision) -> Vec<Finding> {
    let (revisions, projections) = (work.numbered("revisions"), work.numbered("projections"));
    let kept: BTreeSet<_> = record.entries().map(|entry| &entry.entry_id).collect();
    let (mut findings, mut chain, mut child) = (Vec::new(), BTreeSet::new(), current.clone());
    let mut note = |code, detail: String| findings.push(Finding::new(code, detail));
    // What the nearest later proof says of the proof before it.
    let mut claimed_prior = None;
    loop {
        let id = child.revision_id.clone();
        chain.insert(id.clone());
        child.applied_additions.iter().filter(|entry| !kept.contains(&entry.entry_id)).for_each(|entry| {
            note(EntryDropped, format!("{id} added {}, which the record lacks", entry.entry_id))
        });
        if let Some(proof) = &child.compaction
            && claimed_prior
                .replace(proof.prior_compaction_revision_id.clone())
                .is_some_and(|prior| prior.as_ref() != Some(&id))
        {
            note(CompactionParentUnresolved, format!("the next proof after {id} does not name it"));
        }
        let Some(parent_id) = &child.parent_revision_id else {
            if child.revision_number != 1 {
                note(ParentNotContiguous, format!("{id} has no parent, and is not the first"));
            }
            if claimed_prior.flatten().is_some() {
                note(CompactionParentUnresolved, "the first proof names an earlier one".into());
            }
            break;
        };
        let expected = (child.revision_number.saturating_sub(1), parent_id.clone());
        let listed = revisions
            .binary_search(&expected)
            .ok()
            .or_else(|| revisions.iter().position(|(_, found)| found == parent_id));
        let Some(parent) = listed
            .filter(|_| !chain.contains(parent_id))
            .and_then(|position| work.revision(revisions[position].0, parent_id).ok()?)
        else {
            note(
                ParentUnresolved,
                format!("{parent_id}, the parent of {id}, is missing or damaged, or follows it"),
            );
            return findings;
        };
        if (parent.revision_number, &parent.revision_id, &parent.work_id)
            != (expected.0, parent_id, &child.work_id)
        {
            note(ParentNotContiguous, format!("{id} does not follow on from {parent_id}"));
            return findings;
        }
        if child.parent_revision_digest != Some(digest::of_value(&parent)) {
            note(ParentDigestMismatch, format!("{parent_id} has been changed"));
        }
        if child.compaction.as_ref().is_some_and(|proof| {
            proof.rehydrated_from_revision_id != *parent_id
                || *proof.rehydrated_record_digest != parent.record_digest
        }) {
            note(CompactionParentUnresolved, format!("the proof in {id} is not of its parent"));
        }
        child = parent;
    }
    let is_whole = |file: &&(u64, _)| chain.contains(&file.1) && projections.binary_search(file).is_ok();
    for (_, id) in revisions
        .iter()
        .chain(&projections)
        .filter(|file| !is_whole(file) && file.1 != current.revision_id)
        .collect::<BTreeSet<_>>()
    {
        note(RevisionIncomplete, format!("{id} was never committed, or has lost its projection"));
    }
    findings
}
