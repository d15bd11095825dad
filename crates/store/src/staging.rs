use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::object::{Encoded, Form, LARGEST_WHOLE, chunk_ids, chunks_of};
use crate::{Commit, Error, ObjectId, Quotas, Result, Store};

/// Staged bytes go to a database in batches of about this size.
const BATCH_BYTES: usize = 8 << 20;
/// With this much waiting, threads stop producing until it is written.
const BACKLOG_BYTES: usize = 3 * BATCH_BYTES;

/// A project whose commits are all smaller than this gains nothing from room in its log.
const SIZEABLE_COMMIT: usize = 16 << 10;
const LARGE_COMMIT: usize = 512 << 10;
/// Decoded objects are forgotten once they stand for this many bytes.
const DECODED_BYTES: usize = 4 << 20;

/// The store's objects, plus new ones that no commit has sealed yet.
///
/// Everything read is checked against its name.
pub struct Staging<'a> {
    store: &'a Store,
    overflow: Overflow,
    pending: Mutex<Pending>,
    decoded: Mutex<Decoded>,
    /// Each is kept for one read.
    fetched: Mutex<FxHashMap<ObjectId, Encoded>>,
    distrusts_store: AtomicBool,
    /// An empty store is not worth asking what it holds.
    store_was_empty: OnceLock<bool>,
}

/// Where objects go when too many have gathered in memory.
enum Overflow {
    Store(Quotas),
    Temporary(Box<OnceLock<Store>>),
}

#[derive(Default)]
struct Decoded {
    values: FxHashMap<ObjectId, Arc<dyn Any + Send + Sync>>,
    bytes: usize,
    largest: usize,
}

#[derive(Default)]
struct Pending {
    objects: FxHashMap<ObjectId, Encoded>,
    /// Objects whose stored copy is damaged and must make way.
    repairs: FxHashSet<ObjectId>,
    bytes: usize,
    /// A batch was dropped, so what remains may name objects that are nowhere.
    abandoned: bool,
}

impl<'a> Staging<'a> {
    /// For objects that are meant to be kept. Large amounts reach the store before the commit.
    pub fn new(store: &'a Store, quotas: Quotas) -> Self {
        Self {
            store,
            overflow: Overflow::Store(quotas),
            pending: Mutex::default(),
            decoded: Mutex::default(),
            fetched: Mutex::default(),
            distrusts_store: false.into(),
            store_was_empty: OnceLock::new(),
        }
    }

    /// For looking only: nothing put here reaches the store.
    pub fn scratch(store: &'a Store) -> Self {
        Self { overflow: Overflow::Temporary(Box::default()), ..Self::new(store, Quotas::WAIVED) }
    }

    /// The store that it stages for.
    pub fn store(&self) -> &'a Store {
        self.store
    }

    /// False for a scratch area.
    pub fn can_commit(&self) -> bool {
        matches!(self.overflow, Overflow::Store(_))
    }

    /// From now on, whatever is put replaces the stored copy if that does not read back.
    pub fn distrust_store(&self) {
        self.distrusts_store.store(true, Relaxed);
    }

    /// Stages `bytes` and returns their name.
    pub fn put(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        self.put_named(id, bytes, 0).map(|()| id)
    }

    /// Stages `bytes`, whose name the caller has worked out. A tree node's `entries` count against the quota.
    pub fn put_named(&self, id: ObjectId, bytes: &[u8], entries: usize) -> Result<()> {
        debug_assert_eq!(id, ObjectId::of(bytes));
        let damaged = self.distrusts_store.load(Relaxed) && self.check(id).is_err();
        // A node is mostly digests, which do not compress.
        let encode = if entries > 0 { Encoded::plain } else { Encoded::compressed };
        self.stage(id, bytes, entries, encode, damaged)
    }

    /// Stages `bytes` to take the place of a missing or damaged copy.
    pub fn repair(&self, bytes: &[u8]) -> Result<()> {
        self.stage(ObjectId::of(bytes), bytes, 0, Encoded::compressed, true)
    }

    fn stage(
        &self,
        id: ObjectId,
        bytes: &[u8],
        entries: usize,
        encode: fn(&[u8]) -> Encoded,
        repair: bool,
    ) -> Result<()> {
        // A node needs no compressing, so asking the store for it first would save nothing.
        let is_whole_node = entries > 0;
        let object = if bytes.len() > LARGEST_WHOLE {
            // A stored list does not vouch for its chunks: a failed capture may have left only some.
            let stage_chunk = |chunk| {
                let id = ObjectId::of(chunk);
                self.stage(id, chunk, 0, encode, repair).map(|()| id)
            };
            let chunks: Vec<_> = chunks_of(bytes).map(stage_chunk).collect::<Result<_>>()?;
            Encoded::chunk_list(&chunks, bytes.len())
        } else if !repair && (self.is_at_hand(id) || (!is_whole_node && self.is_stored(id)?)) {
            return Ok(());
        } else {
            encode(bytes)
        };

        let mut pending = self.pending.lock();
        pending.bytes += object.data.len();
        pending.objects.insert(id, Encoded { entries, ..object });
        if repair {
            pending.repairs.insert(id);
        }
        let waiting = pending.bytes;
        drop(pending);
        if waiting >= BATCH_BYTES { self.spill(waiting >= BACKLOG_BYTES) } else { Ok(()) }
    }

    fn is_at_hand(&self, id: ObjectId) -> bool {
        self.pending.lock().objects.contains_key(&id) || self.decoded.lock().values.contains_key(&id)
    }

    /// Saves compressing what is already held. Not worth waiting for while another thread has the store.
    fn is_stored(&self, id: ObjectId) -> Result<bool> {
        match self.store.try_take_turn() {
            Some(_turn)
                if !self
                    .store_was_empty
                    .get_or_init(|| self.store.usage().is_ok_and(|usage| usage.blob_count == 0)) =>
            {
                Ok(self.store.row_of(id)?.is_some())
            }
            _ => Ok(false),
        }
    }

    fn spill(&self, must_wait: bool) -> Result<()> {
        // Holding the turn keeps readers from missing a batch that has left memory but is not yet committed.
        let turn = if must_wait { Some(self.store.take_turn()) } else { self.store.try_take_turn() };
        let pending = self.pending.lock();
        // After a failed batch, the thread that met the failure reports it.
        if turn.is_none() || pending.bytes < BATCH_BYTES || pending.abandoned {
            return Ok(());
        }
        drop(pending);
        let (database, quotas) = match &self.overflow {
            Overflow::Store(quotas) => (self.store, *quotas),
            Overflow::Temporary(cell) => match cell.get() {
                Some(temporary) => (temporary, Quotas::WAIVED),
                None => {
                    let temporary = Store::temporary()?;
                    (cell.get_or_init(|| temporary), Quotas::WAIVED)
                }
            },
        };
        self.write_to(database, Commit::unsynced(quotas), true, || Ok(()))
    }

    /// Writes the staged objects and runs `body` in the same transaction.
    pub fn commit<T, E: From<Error>>(
        &self,
        commit: Commit,
        body: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        assert!(self.can_commit(), "scratch objects are never committed");
        let _turn = self.store.take_turn();
        // A folder that is captured only once should not carry a long, empty log.
        let is_first = self.store_was_empty.get() == Some(&true);
        self.write_to(self.store, commit, !is_first, body)
    }

    fn write_to<T, E: From<Error>>(
        &self,
        database: &Store,
        commit: Commit,
        keep_room: bool,
        body: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let batch = std::mem::take(&mut *self.pending.lock());
        if keep_room && (SIZEABLE_COMMIT..LARGE_COMMIT).contains(&batch.bytes) {
            // Without the room, the commit is only slower.
            database.make_room_in_log().ok();
        }
        let written = if batch.abandoned {
            Err(Error::Abandoned.into())
        } else {
            database.write(commit, || {
                batch.repairs.iter().try_for_each(|id| database.remove_object(*id))?;
                database.insert_objects(&batch.objects)?;
                body()
            })
        };
        if written.is_err() {
            self.pending.lock().abandoned = true;
        } else if batch.bytes > LARGE_COMMIT || !keep_room {
            // This one is slow anyway, and every later process would have to read what it left in the log.
            database.empty_log(keep_room).ok();
        }
        written
    }

    /// Reads an object whole.
    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        self.stream(id, |piece| {
            if whole.is_empty() {
                whole = piece;
            } else {
                whole.extend_from_slice(&piece);
            }
            Ok::<_, Error>(())
        })?;
        Ok(whole)
    }

    /// Reads an object through `decode`, which refuses a damaged one. A recent result is used again.
    pub fn read_as<T: Any + Send + Sync>(
        &self,
        id: ObjectId,
        decode: fn(&[u8]) -> Option<T>,
    ) -> Result<Arc<T>> {
        if let Some(value) =
            self.decoded.lock().values.get(&id).and_then(|value| value.clone().downcast().ok())
        {
            return Ok(value);
        }
        let bytes = self.read(id)?;
        let value = Arc::new(decode(&bytes).ok_or(Error::ObjectDamaged(id))?);
        self.remember(id, bytes.len(), value.clone());
        Ok(value)
    }

    /// Lets [`Staging::read_as`] give `value` for the object `id`, of this `size`, without reading it.
    pub fn remember(&self, id: ObjectId, size: usize, value: Arc<dyn Any + Send + Sync>) {
        let mut decoded = self.decoded.lock();
        decoded.largest = decoded.largest.max(size);
        // A plan looks at three versions of a folder at once, however large that is.
        if decoded.bytes > DECODED_BYTES + 2 * decoded.largest {
            *decoded = Decoded::default();
        }
        if decoded.values.insert(id, value).is_none() {
            decoded.bytes += size;
        }
    }

    /// Hands an object to `receive` piece by piece. The pieces can be trusted only once this returns `Ok`.
    pub fn stream<E: From<Error>>(
        &self,
        id: ObjectId,
        mut receive: impl FnMut(Vec<u8>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut hasher = blake3::Hasher::new();
        let mut pass_on = |object: Encoded| {
            let piece = object.unpack().ok_or(Error::ObjectDamaged(id))?;
            hasher.update(&piece);
            receive(piece)
        };
        let object = self.find(id)?;
        if object.form == Form::Chunks {
            chunk_ids(&object.data).try_for_each(|chunk| pass_on(self.find(chunk)?))?;
        } else {
            pass_on(object)?;
        }
        if ObjectId::from(hasher.finalize()) == id { Ok(()) } else { Err(Error::ObjectDamaged(id).into()) }
    }

    /// Proves that an object reads back.
    pub fn check(&self, id: ObjectId) -> Result<()> {
        self.stream(id, |_| Ok(()))
    }

    /// Spares the next read of `id` its turn at the store. That read is left to meet any failure.
    pub(crate) fn fetch_ahead(&self, id: ObjectId) {
        if !self.is_at_hand(id)
            && let Ok(Some(object)) = self.store.encoded_object(id)
        {
            self.fetched.lock().insert(id, object);
        }
    }

    fn find(&self, id: ObjectId) -> Result<Encoded> {
        if let Some(object) = self.pending.lock().objects.get(&id) {
            return Ok(object.clone());
        }
        if let Some(object) = self.fetched.lock().remove(&id) {
            return Ok(object);
        }
        let mut found = self.store.encoded_object(id)?;
        if let (None, Overflow::Temporary(cell)) = (&found, &self.overflow)
            && let Some(temporary) = cell.get()
        {
            found = temporary.encoded_object(id)?;
        }
        found.ok_or(Error::ObjectMissing(id))
    }
}
