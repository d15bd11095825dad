//! What is recorded of a step.

use backtrail_snapshot::plan::Conflict;
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CHECKPOINT_PROTOCOL, Checkpoint, Origin, RecoveryLevel, Trigger};
use crate::{CheckpointId, Code, RunId, StepId, Timestamp, TurnId, WorkspaceId};

/// One step: the change from a before to an after checkpoint, and who made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Transaction {
    /// Its name.
    pub id: StepId,
    /// Always `workspace-checkpoint.v1`.
    pub protocol_version: String,
    /// A digest of the caller's operation key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation_key_digest: Option<ObjectId>,
    /// A digest of the request that came with that key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_fingerprint: Option<ObjectId>,
    /// The Run that made it.
    pub run_id: RunId,
    /// Where.
    pub workspace_id: WorkspaceId,
    /// The turn that it is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// What sort of step.
    pub kind: TransactionKind,
    /// The command, the file or the target, with credentials masked.
    pub title: String,
    /// The caller's name for the event that caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger_receipt_id: Option<String>,
    /// The workspace before it.
    pub before_checkpoint_id: CheckpointId,
    /// The workspace after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_checkpoint_id: Option<CheckpointId>,
    /// The cursor that the request expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_current_checkpoint_id: Option<CheckpointId>,
    /// The checkpoint that a restore or fork aimed for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_checkpoint_id: Option<CheckpointId>,
    /// The draft that it applies or syncs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft_id: Option<WorkspaceId>,
    /// The steps that it takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverses: Vec<StepId>,
    /// How far it got.
    pub status: Status,
    /// How much of it can be taken back.
    pub recovery_level: RecoveryLevel,
    /// Why not all of it.
    pub incomplete_reasons: Vec<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_code: Option<Code>,
    /// The first of the conflicts that it skipped or failed on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Conflict>,
    /// When it began.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Timestamp>,
}

/// The sorts of step.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TransactionKind {
    /// A tool that edits named files.
    FileTool,
    /// A command.
    CommandBatch,
    /// A Git operation.
    GitMutation,
    /// A merge of another line of work.
    AgentMerge,
    /// A return to a checkpoint.
    Rewind,
    /// The taking back of steps.
    Undo,
    /// The taking back of an undo.
    Redo,
    /// A new workspace made from a checkpoint.
    Fork,
    /// The landing of a draft's changes in trunk.
    Apply,
    /// The bringing of trunk's changes into a draft.
    Sync,
}

/// How far a step got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Its before checkpoint is taken, and somebody else is at work.
    Prepared,
    /// Backtrail is writing.
    Applying,
    /// It is done.
    Completed,
    /// It was rolled back.
    Failed,
    /// Its process died, and a later one closed it.
    Interrupted,
}

/// A transaction together with what only the engine needs to know of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub transaction: Transaction,
    pub before: TreeId,
    /// The after checkpoint's tree; for a write of ours, the tree that was planned.
    pub after: TreeId,
    pub credit: Credit,
    /// The paths that the request was narrowed to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub narrowed_to: Vec<RelPath>,
    /// The ignored and uncertain paths that it left for a request that names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<RelPath>,
    /// The interrupted steps that this one finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resumes: Vec<StepId>,
    /// The steps that wrote extra roots together with this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub siblings: Vec<StepId>,
    /// Whether it is an undo that recovery made unasked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
    /// The base that it gives a draft, if that is a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft_base: Option<TreeId>,
    /// The watcher's epoch when it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watched_in: Option<i64>,
    /// For the after checkpoint.
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
    /// The calls that have yet to end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
}

/// Which of the changes between a step's trees are its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Credit {
    /// Its own for certain, even if Git ignores them.
    pub named: Vec<RelPath>,
    /// Whether it may have changed other paths too.
    pub anything: bool,
    /// Whether those other changes may be somebody else's.
    pub uncertain: bool,
    /// Other Runs' steps that had lapsed when it began. If one then ends after all, it was at work meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lapsed_beside: Vec<StepId>,
}

/// One tool call or command inside an open step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub hold: Hold,
    /// For an agent's file tool, the paths that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<RelPath>,
    pub expires_at: Timestamp,
}

/// What shows that a call is still at work, besides its lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// A lock that its processes hold.
    Process,
    /// Nothing: a host said that it began. It also lasts while its Run holds a lease.
    Host,
    /// Nothing: an agent's hook said that it began. Its end may come long after its lease has lapsed, or never.
    Hook,
}

impl TransactionKind {
    /// Whether somebody else carries out such a step, and tells us of its beginning and end.
    pub(crate) fn is_reported(self) -> bool {
        matches!(self, Self::FileTool | Self::CommandBatch | Self::GitMutation | Self::AgentMerge)
    }

    /// The trigger of the checkpoint before such a step, and of the one after it.
    pub(crate) fn triggers(self) -> [Trigger; 2] {
        match self {
            Self::FileTool => [Trigger::FileTool; 2],
            Self::CommandBatch => [Trigger::CommandBatch; 2],
            Self::GitMutation => [Trigger::GitMutation; 2],
            Self::AgentMerge | Self::Apply | Self::Sync => [Trigger::AgentMerge; 2],
            Self::Rewind | Self::Undo | Self::Redo => [Trigger::RewindPreflight, Trigger::RewindResult],
            Self::Fork => [Trigger::Fork; 2],
        }
    }
}

impl Status {
    /// Whether the step has yet to end.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Prepared | Self::Applying)
    }
}

impl Credit {
    /// For a write of ours, which changed exactly what it planned.
    pub fn planned() -> Self {
        Self { named: vec![RelPath::root()], anything: true, ..Self::default() }
    }

    /// Every path that may be the step's.
    pub fn paths(&self) -> PathSet {
        if self.anything { PathSet::everything().clone() } else { self.named.iter().collect() }
    }
}

impl Step {
    /// How far back to look for a step that began before a newer one and ended after it.
    pub const MOST_OVERLAPPING: usize = 8;

    /// A step that begins now, from `before`. It gets its id from the ledger.
    pub fn begin(
        run: RunId,
        kind: TransactionKind,
        title: String,
        status: Status,
        before: &Checkpoint,
        credit: Credit,
    ) -> Self {
        let now = Timestamp::now();
        let transaction = Transaction {
            id: StepId(0),
            protocol_version: CHECKPOINT_PROTOCOL.into(),
            operation_key_digest: None,
            request_fingerprint: None,
            run_id: run,
            workspace_id: before.workspace_id,
            turn_id: None,
            kind,
            title,
            trigger_receipt_id: None,
            before_checkpoint_id: before.id,
            after_checkpoint_id: None,
            expected_current_checkpoint_id: None,
            target_checkpoint_id: None,
            draft_id: None,
            reverses: Vec::new(),
            status,
            recovery_level: RecoveryLevel::Complete,
            incomplete_reasons: Vec::new(),
            error_code: None,
            conflicts: Vec::new(),
            created_at: now,
            updated_at: now,
            completed_at: None,
        };
        Self {
            transaction,
            before: before.tree,
            after: before.tree,
            credit,
            narrowed_to: Vec::new(),
            spared: Vec::new(),
            resumes: Vec::new(),
            siblings: Vec::new(),
            automatic: false,
            draft_base: None,
            watched_in: None,
            origin: Origin::default(),
            calls: Vec::new(),
        }
    }

    pub fn id(&self) -> StepId {
        self.transaction.id
    }

    /// Whether Backtrail wrote it, as opposed to being told of it.
    pub fn is_own_write(&self) -> bool {
        self.credit.named.first().is_some_and(RelPath::is_root)
    }

    /// The checkpoints that it cannot do without.
    pub fn checkpoints(&self) -> impl Iterator<Item = CheckpointId> + use<> {
        [Some(self.transaction.before_checkpoint_id), self.transaction.after_checkpoint_id]
            .into_iter()
            .flatten()
    }

    /// Whether this took back all that the steps it reverses did within `paths`.
    pub fn takes_back(&self, paths: &PathSet) -> bool {
        let covered = PathSet::filter(&self.narrowed_to);
        self.transaction.status == Status::Completed
            && paths.paths().iter().all(|path| covered.covers(path.as_bytes()))
    }

    /// Ends the step, in memory.
    pub fn close(&mut self, status: Status, after: Option<CheckpointId>) {
        let transaction = &mut self.transaction;
        transaction.updated_at = Timestamp::now();
        (transaction.status, transaction.after_checkpoint_id, transaction.completed_at) =
            (status, after, Some(transaction.updated_at));
        self.calls.clear();
    }
}
