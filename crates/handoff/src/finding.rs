use schemars::JsonSchema;
use serde::Serialize;

/// Something that is wrong, or worth knowing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Finding {
    /// What sort of thing.
    pub code: FindingCode,
    /// Where, and why.
    pub detail: String,
}

/// The sorts of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "docs/handoffs.md describes each")]
pub enum FindingCode {
    StoreInconsistent,
    RecordMissing,
    RuntimeBehind,
    ProjectionUnreadable,
    ProjectionDigestMismatch,
    ProjectionStatusMismatch,
    ProjectionRecordMismatch,
    ParentUnresolved,
    ParentDigestMismatch,
    ParentNotContiguous,
    ProjectMismatch,
    GitObjectMissing,
    StaleArtifactLink,
    ArtifactCoverageInvalid,
    EntryDropped,
    CompactionParentUnresolved,
    RevisionIncomplete,
    DurabilityLocalOnly,
    StaleCommit,
    GroundedPathMissing,
}

impl Finding {
    pub(crate) fn new(code: FindingCode, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    /// Whether work must not resume while it stands.
    pub fn gates(&self) -> bool {
        use FindingCode::*;
        !matches!(self.code, RevisionIncomplete | DurabilityLocalOnly | StaleCommit | GroundedPathMissing)
    }
}
