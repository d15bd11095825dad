//! A stored folder. One that is accepted holds no name that could lead a writer astray, and survives being stored again.

#![no_main]

use backtrail_snapshot::RelPath;
use backtrail_snapshot::tree::Node;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(node) = Node::decode(bytes) else { return };
    node.totals();
    for (name, entry) in node.iter() {
        let path = RelPath::root().join(name);
        assert_eq!(path.names().count(), 1);
        assert_eq!(RelPath::from_text(&path.to_text()), Some(path));
        entry.as_repository().inspect(|repository| drop(repository.head.to_string()));
    }
    assert_eq!(Node::decode(&node.encode()), Some(node));
});
