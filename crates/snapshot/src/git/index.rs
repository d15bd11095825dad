use std::fs;
use std::io::{self, Read};
use std::path::Path;

use backtrail_store::{ObjectId, Staging};
use bstr::ByteSlice;
use filetime::FileTime;
use gix_index::entry::Flags;
use gix_index::{Entry, State, decode};
use xxhash_rust::xxh3::Xxh3;

use super::{HashKind, Repository, StoredIndex};
use crate::Result;
use crate::os::{Stat, if_present};

/// The flags that are part of what an entry means.
const MEANINGFUL: Flags =
    Flags::STAGE_MASK.union(Flags::ASSUME_VALID).union(Flags::INTENT_TO_ADD).union(Flags::SKIP_WORKTREE);

/// The bytes of an index.
pub struct IndexFiles {
    pub raw: Vec<u8>,
    /// For a split index, the hexadecimal suffix and the bytes of its shared file.
    pub shared: Option<(String, Vec<u8>)>,
    pub modified: i64,
}

/// A parsed index, of any version, split or sparse.
pub struct Index(pub(super) State);

impl IndexFiles {
    /// Reads the index in `git_dir`, and parses it if it can be parsed.
    pub fn read(git_dir: &Path, hash: HashKind) -> io::Result<Option<(Self, Option<Index>)>> {
        let Some(mut file) = if_present(fs::File::open(git_dir.join("index")))? else { return Ok(None) };
        let mut files = Self { raw: Vec::new(), shared: None, modified: Stat::of_file(&file)?.modified };
        file.read_to_end(&mut files.raw)?;
        let index = parse(&files.raw, hash, |suffix| {
            let shared = fs::read(git_dir.join(shared_name(suffix))).ok()?;
            files.shared = Some((suffix.to_owned(), shared.clone()));
            Some(shared)
        });
        Ok(Some((files, index)))
    }

    pub fn load(objects: &Staging<'_>, stored: &StoredIndex) -> Result<Self> {
        let shared =
            stored.shared.as_ref().map(|(suffix, id)| objects.read(*id).map(|bytes| (suffix.clone(), bytes)));
        Ok(Self { raw: objects.read(stored.raw)?, shared: shared.transpose()?, modified: stored.modified })
    }

    /// The digest that [`StoredIndex::entries`] would hold; `None` for an index without entries.
    pub fn staged(&self, parsed: Option<&Index>) -> Option<ObjectId> {
        parsed.map_or_else(|| Some(ObjectId::of(&self.raw)), Index::entries_digest)
    }

    /// Stages the bytes, whose entries have the digest `entries`.
    pub fn store(
        &self,
        objects: &Staging<'_>,
        parsed: Option<&Index>,
        entries: ObjectId,
    ) -> Result<StoredIndex> {
        let shared =
            self.shared.as_ref().map(|(suffix, bytes)| objects.put(bytes).map(|id| (suffix.clone(), id)));
        Ok(StoredIndex {
            raw: objects.put(&self.raw)?,
            shared: shared.transpose()?,
            modified: self.modified,
            entries,
            paths: parsed.map_or(0, Index::paths_digest),
            readable: parsed.is_some(),
        })
    }

    /// The name and bytes of the shared file.
    pub fn shared_file(&self) -> Option<(String, &[u8])> {
        self.shared.as_ref().map(|(suffix, bytes)| (shared_name(suffix), bytes.as_slice()))
    }
}

fn shared_name(suffix: &str) -> String {
    format!("sharedindex.{suffix}")
}

fn parse(raw: &[u8], hash: HashKind, shared: impl FnOnce(&str) -> Option<Vec<u8>>) -> Option<Index> {
    let options = decode::Options { thread_limit: Some(1), ..Default::default() };
    let (state, _) = State::from_bytes(raw, FileTime::zero(), hash.into(), options).ok()?;
    let Some(link) = state.link().filter(|link| !link.shared_index_checksum.is_null()) else {
        return Some(Index(state));
    };
    // gitoxide joins the two halves of a split index only when it finds them side by side on disk.
    let suffix = link.shared_index_checksum.to_string();
    let folder = tempfile::tempdir().ok()?;
    fs::write(folder.path().join(shared_name(&suffix)), shared(&suffix)?).ok()?;
    fs::write(folder.path().join("index"), raw).ok()?;
    gix_index::File::at(folder.path().join("index"), hash.into(), true, options)
        .ok()
        .map(|file| Index(file.into()))
}

impl Index {
    /// An index without entries.
    pub fn empty(hash: HashKind) -> Self {
        Self(State::new(hash.into()))
    }

    /// The index that a tree recorded; `None` if it cannot be parsed.
    pub fn load(objects: &Staging<'_>, repository: &Repository) -> Result<Option<Self>> {
        let Some(stored) = &repository.index else { return Ok(Some(Self::empty(repository.hash))) };
        let IndexFiles { raw, shared, .. } = IndexFiles::load(objects, stored)?;
        Ok(parse(&raw, repository.hash, |_| Some(shared?.1)))
    }

    /// Whether `path`, relative to the repository, has an entry.
    pub fn tracks(&self, path: &[u8]) -> bool {
        self.0.entry_index_by_path(path.as_bstr()).is_ok()
    }

    /// Whether anything under `folder` has an entry.
    pub fn tracks_under(&self, folder: &[u8]) -> bool {
        let prefix = [folder, b"/"].concat();
        let (Ok(position) | Err(position)) = self.0.entry_index_by_path(prefix.as_bstr());
        self.0.entries().get(position).is_some_and(|entry| entry.path(&self.0).starts_with(&prefix))
    }

    /// The paths that Git expects on disk, in order, each once.
    pub fn expected_paths(&self) -> impl Iterator<Item = &[u8]> {
        self.by_path()
            .filter(|(_, stages)| !stages[0].flags.contains(Flags::SKIP_WORKTREE))
            .map(|(path, _)| path)
    }

    /// Each path with its entries: one, or several during a merge.
    pub(super) fn by_path(&self) -> impl Iterator<Item = (&[u8], &[Entry])> {
        let groups = self.0.entries().chunk_by(|a, b| a.path(&self.0) == b.path(&self.0));
        groups.map(|stages| (stages[0].path(&self.0).as_bytes(), stages))
    }

    pub(super) fn entries_digest(&self) -> Option<ObjectId> {
        const BATCH_BYTES: usize = 64 << 10;
        let mut hasher = blake3::Hasher::new();
        let mut batch = Vec::with_capacity(2 * BATCH_BYTES);
        for entry in self.0.entries() {
            let (id, mode, flags) = meaning(entry);
            for part in [id.as_bytes(), &mode.to_le_bytes(), &flags.to_le_bytes(), entry.path(&self.0), b"\0"]
            {
                batch.extend_from_slice(part);
            }
            // BLAKE3 is several times faster on long inputs.
            if batch.len() >= BATCH_BYTES {
                hasher.update(&batch[..BATCH_BYTES]);
                batch.drain(..BATCH_BYTES);
            }
        }
        (!self.0.entries().is_empty()).then(|| hasher.update(&batch).finalize().into())
    }

    fn paths_digest(&self) -> u64 {
        let mut hasher = Xxh3::new();
        for (path, _) in self.by_path() {
            hasher.update(path);
            hasher.update(b"\0");
        }
        hasher.digest()
    }
}

/// An entry's object, mode and flags, without its stat data.
pub(super) fn meaning(entry: &Entry) -> (gix_hash::ObjectId, u32, u32) {
    (entry.id, entry.mode.bits(), (entry.flags & MEANINGFUL).bits())
}
