//! Stat caches that borrow from each other, on a real database.

use backtrail_store::{CacheEdit, CacheRows, Commit, FolderCache, ObjectId, Quotas, Staging, Store};

const PATHS: [&[u8]; 6] = [b"", b"a", b"a-", b"a/b", b"a/b/c", b"a0"];

fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path == folder || path.starts_with(&[folder, b"/"].concat())
}

/// A borrower may lose a row that its lender writes or drops, but must never see the lender's newer one.
#[test]
fn a_cache_has_only_the_rows_that_it_put_or_borrowed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(&folder.path().join("store.sqlite")).unwrap();
    store.execute("PRAGMA synchronous = OFF", ()).unwrap();
    let caches = [1, 2, 3].map(|workspace| FolderCache::new(&store, workspace));
    let mut expected: [CacheRows; 3] = Default::default();
    let mut random = fastrand::Rng::with_seed(1);
    for turn in 0..2000_u32 {
        let (actor, path) = (random.usize(..3), PATHS[random.usize(..PATHS.len())].to_vec());
        let edit = |edit| caches[actor].edit(&[edit]).unwrap();
        let mut at_risk = Vec::new();
        match random.u8(..10) {
            0 => {
                let lender = (actor + random.usize(1..3)) % 3;
                caches[actor].borrow_from(caches[lender]).unwrap();
                expected[actor] = expected[lender].clone();
            }
            1 => {
                expected[actor].retain(|held, _| !is_within(held, &path));
                at_risk.extend(PATHS.into_iter().filter(|held| !path.is_empty() && is_within(held, &path)));
                edit(CacheEdit::Forget(path));
            }
            2 => {
                expected[actor].remove(&path);
                at_risk.extend(PATHS.into_iter().filter(|held| *held == path));
                edit(CacheEdit::Distrust(path));
            }
            3..6 => {
                let tail = turn.to_be_bytes().to_vec();
                at_risk.extend(PATHS.into_iter().filter(|held| *held == path));
                edit(CacheEdit::Amend { path: path.clone(), tree: ObjectId::of(&tail), tail: tail.clone() });
                if let Some(row) = expected[actor].get_mut(&path) {
                    // A tail that was borrowed stays, before the new one.
                    let amended = caches[actor].get(&path).unwrap().unwrap();
                    assert!(
                        amended
                            .strip_suffix(&tail[..])
                            .is_some_and(|kept| kept.len() >= 4 && row.starts_with(kept))
                    );
                    *row = amended;
                }
            }
            _ => {
                let data = turn.to_le_bytes().to_vec();
                expected[actor].insert(path.clone(), data.clone());
                at_risk.extend(PATHS.into_iter().filter(|held| *held == path));
                edit(CacheEdit::Put { path, tree: ObjectId::of(&data), data });
            }
        }
        for (position, (cache, expected)) in caches.iter().zip(&mut expected).enumerate() {
            let held = cache.load().unwrap();
            if position != actor {
                expected.retain(|path, _| held.contains_key(path) || !at_risk.contains(&&path[..]));
            }
            assert_eq!(held, *expected, "turn {turn}");
            PATHS.iter().for_each(|&path| assert_eq!(cache.get(path).unwrap().as_ref(), held.get(path)));
        }
    }
}

#[test]
fn amendments_read_the_same_once_they_have_joined_their_rows() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(&folder.path().join("store.sqlite")).unwrap();
    let (cache, tree) = (FolderCache::new(&store, 1), ObjectId::of(b"amended"));
    let edits = (0..=u8::MAX).flat_map(|name| {
        let put = CacheEdit::Put { path: vec![name], tree: ObjectId::of(b"put"), data: vec![0, name] };
        [put, CacheEdit::Amend { path: vec![name], tree, tail: vec![0xff, 0] }]
    });
    // A store's first commit empties its log.
    let staging = Staging::new(&store, Quotas::WAIVED);
    staging.put(b"first").unwrap();
    staging.commit(Commit::unsynced(Quotas::WAIVED), || cache.edit(&Vec::from_iter(edits))).unwrap();
    assert_eq!(store.one("SELECT count(*) FROM amendments", (), |row| row.get::<_, u64>(0)).unwrap(), 0);
    store.remove_objects(&[], |node| node == tree).unwrap();
    assert_eq!(
        cache.load().unwrap(),
        (0..=u8::MAX).map(|name| (vec![name], vec![0, name, 0xff, 0])).collect()
    );
}
