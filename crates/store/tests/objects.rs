//! Objects, staging and quotas, on a real database.
#![expect(clippy::unwrap_used, reason = "a failed step of a test is a failed test")]

use std::collections::HashMap;

use backtrail_store::{Commit, Error, ObjectId, Quota, Quotas, Staging, Store};
use tempfile::TempDir;

fn store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(&folder.path().join("store.sqlite")).unwrap();
    (folder, store)
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn keep(store: &Store, bytes: &[u8], quotas: Quotas) -> Result<ObjectId, Error> {
    let staging = Staging::new(store, quotas);
    let id = staging.put(bytes)?;
    staging.commit(Commit::durable(quotas), || Ok(id))
}

#[test]
fn objects_of_every_form_read_back_from_another_connection() {
    let (_folder, store) = store();
    let edge = 512 << 10;
    for bytes in
        [Vec::new(), vec![7; 100], noise(1, 100), vec![7; edge], vec![7; edge + 1], noise(2, 3 << 20)]
    {
        let id = keep(&store, &bytes, Quotas::WAIVED).unwrap();
        assert_eq!(id, ObjectId::of(&bytes));
        assert!(Staging::scratch(&Store::open(store.path()).unwrap()).read(id).unwrap() == bytes);
    }
}

#[test]
fn scratch_objects_can_be_read_and_never_reach_the_store() {
    let (_folder, store) = store();
    let (scratch, bytes) = (Staging::scratch(&store), noise(1, 30 << 20));
    assert!(scratch.read(scratch.put(&bytes).unwrap()).unwrap() == bytes);
    assert_eq!(store.usage().unwrap().blob_count, 0);
}

#[test]
fn a_quota_refuses_the_whole_commit_and_a_waiver_does_not_last() {
    let (_folder, store) = store();
    let tight = Quotas { bytes: 150, ..Quotas::WAIVED };
    keep(&store, &noise(1, 100), tight).unwrap();
    assert!(matches!(keep(&store, &noise(2, 100), tight), Err(Error::Quota(Quota::Bytes))));
    assert_eq!(store.usage().unwrap().blob_bytes, 100);
    keep(&store, &noise(2, 100), Quotas::WAIVED).unwrap();
    assert!(matches!(keep(&store, &noise(3, 100), tight), Err(Error::Quota(Quota::Bytes))));
    keep(&store, &noise(1, 100), tight).expect("what is already stored costs nothing");
}

#[test]
fn after_a_dropped_batch_nothing_more_is_committed() {
    let (_folder, store) = store();
    let staging = Staging::new(&store, Quotas { bytes: 1000, ..Quotas::WAIVED });
    assert!(matches!(staging.put(&noise(1, 10 << 20)), Err(Error::Quota(_))));
    assert!(matches!(staging.commit(Commit::durable(Quotas::WAIVED), || Ok(())), Err(Error::Abandoned)));
}

#[test]
fn a_lost_chunk_is_noticed_and_is_stored_again_with_its_file() {
    let (_folder, store) = store();
    let bytes = noise(1, 2 << 20);
    let id = keep(&store, &bytes, Quotas::WAIVED).unwrap();
    store
        .execute("DELETE FROM objects WHERE rowid = (SELECT min(rowid) FROM objects WHERE id != ?)", [id])
        .unwrap();
    assert!(Staging::scratch(&store).check(id).unwrap_err().is_lost_object());
    keep(&store, &bytes, Quotas::WAIVED).unwrap();
    Staging::scratch(&store).check(id).unwrap();
}

#[test]
fn the_log_stays_short_although_no_process_stays() {
    let (folder, created) = store();
    let path = created.path().to_owned();
    drop(created);
    for seed in 0..60 {
        keep(&Store::open(&path).unwrap(), &noise(seed, 300_000), Quotas::WAIVED).unwrap();
    }
    assert!(folder.path().join("store.sqlite-wal").metadata().unwrap().len() < 5 << 20);
}

#[test]
fn objects_of_small_commits_are_found_before_and_after_their_names_are_filed() {
    let (_folder, store) = store();
    let names = |recent| {
        store
            .one("SELECT count(*) FROM names WHERE recent = ?", [recent], |row| row.get::<_, u64>(0))
            .unwrap()
    };
    let mut ids = Vec::new();
    while names(false) == 0 || names(true) == 0 {
        assert!(ids.len() < 5000, "no name was filed");
        let staging = Staging::new(&store, Quotas::WAIVED);
        let first = ids.len() as u64;
        ids.extend((first..first + 50).map(|seed| staging.put(&noise(seed, 2000)).unwrap()));
        staging.commit(Commit::unsynced(Quotas::WAIVED), || Ok::<_, Error>(())).unwrap();
    }
    keep(&store, &noise(0, 2000), Quotas::WAIVED).unwrap();
    assert_eq!(store.usage().unwrap().blob_count, ids.len() as u64);
    ids.iter().for_each(|&id| Staging::scratch(&store).check(id).unwrap());
    store.remove_objects(&ids, |_| true).unwrap();
    assert_eq!((store.usage().unwrap().blob_count, names(false), names(true)), (0, 0, 0));
}

#[test]
fn objects_whose_names_begin_alike_are_told_apart() {
    let (_folder, store) = store();
    let mut met = HashMap::new();
    let meet = |number: u32| {
        let prefix = ObjectId::of(&number.to_le_bytes()).as_bytes()[..4].to_vec();
        met.insert(prefix, number).map(|earlier| [earlier, number].map(u32::to_le_bytes))
    };
    let [one, other] = (0..).find_map(meet).unwrap();
    let [removed, kept] = [one, other].map(|bytes| keep(&store, &bytes, Quotas::WAIVED).unwrap());
    assert_eq!(Staging::scratch(&store).read(removed).unwrap(), one);
    store.remove_objects(&[removed], |_| true).unwrap();
    assert!(Staging::scratch(&store).check(removed).unwrap_err().is_lost_object());
    assert_eq!(Staging::scratch(&store).read(kept).unwrap(), other);
}
