use backtrail_snapshot::PathSet;
use backtrail_snapshot::diff::leaf_differences;
use backtrail_store::Staging;

use crate::Result;
use crate::ledger::{Credit, Step};

/// One step that stands for a turn's `steps`, which come newest first. It has the newest one's id.
pub fn collapse(objects: &Staging<'_>, steps: &[&Step]) -> Result<Step> {
    let (newest, oldest) = (steps[0], steps[steps.len() - 1]);
    let mut collapsed = Step {
        before: oldest.before,
        credit: credit(objects, steps)?,
        resumes: Vec::new(),
        ..newest.clone()
    };
    let transaction = &mut collapsed.transaction;
    transaction.title = format!("{} steps, collapsed", steps.len());
    transaction.before_checkpoint_id = oldest.transaction.before_checkpoint_id;
    transaction.created_at = oldest.transaction.created_at;
    for step in &steps[1..] {
        transaction.recovery_level = transaction.recovery_level.max(step.transaction.recovery_level);
    }
    Ok(collapsed)
}

/// The turn's own paths. One that somebody else changed between or beside its steps can no longer be told apart.
fn credit(objects: &Staging<'_>, steps: &[&Step]) -> Result<Credit> {
    let everything = PathSet::everything();
    let (mut own, mut others) = (Vec::new(), PathSet::default());
    for step in steps {
        let named: PathSet = step.credit.named.iter().collect();
        for found in leaf_differences(objects, step.before, step.after, everything)? {
            let is_named = named.covers(found.path.as_bytes());
            if !is_named && (!step.credit.anything || step.credit.uncertain) {
                others.insert(&found.path);
            } else if is_named || !found.sides().all(|entry| entry.is_ignored()) {
                own.push(found.path);
            }
        }
    }
    for pair in steps.windows(2) {
        others.extend(
            leaf_differences(objects, pair[1].after, pair[0].before, everything)?
                .iter()
                .map(|found| &found.path),
        );
    }
    if others.is_empty() {
        return Ok(Credit {
            named: steps.iter().flat_map(|step| step.credit.named.clone()).collect(),
            anything: true,
            ..Credit::default()
        });
    }
    let certain: PathSet = own.iter().filter(|path| others.at(path).is_empty()).collect();
    Ok(Credit { named: certain.paths(), anything: true, uncertain: true, ..Credit::default() })
}
