//! Orders new objects so that they fill the database's pages. SQLite only appends, and in a random order would
//! leave a fifth of each leaf page empty.

use std::collections::BTreeMap;

use crate::database::PAGE_SIZE;

const PAGE: usize = PAGE_SIZE as usize;
const PAGE_HEADER: usize = 8;
/// What a row holds beside its data, and a cell beside its row. A wrong guess only wastes a little space.
const ROW_HEADER: usize = 47;
const CELL_HEADER: usize = 12;

/// The choice is among this many, so the order in which they come is roughly kept.
const CANDIDATES: usize = 256;

/// The `objects`, each given with the length of its data: always the largest that still fits on the page.
pub(crate) fn page_by_page<T>(mut objects: impl Iterator<Item = (usize, T)>) -> impl Iterator<Item = T> {
    let mut waiting: BTreeMap<usize, Vec<T>> = BTreeMap::new();
    let (mut room, mut vacancies) = (0, CANDIDATES);
    std::iter::from_fn(move || {
        for (length, object) in objects.by_ref().take(std::mem::replace(&mut vacancies, 1)) {
            waiting.entry(room_on_leaf(length)).or_default().push(object);
        }
        if *waiting.first_key_value()?.0 > room {
            room = PAGE - PAGE_HEADER;
        }
        let (&needed, alike) = waiting.range_mut(..=room).next_back().expect("any row fits on an empty page");
        let object = alike.pop();
        if alike.is_empty() {
            waiting.remove(&needed);
        }
        room -= needed;
        object
    })
}

/// The rest of a long row goes to overflow pages, by the rule in <https://sqlite.org/fileformat2.html#cellformat>.
fn room_on_leaf(length: usize) -> usize {
    const MOST: usize = PAGE - 35;
    const LEAST: usize = (PAGE - 12) * 32 / 255 - 23;
    let row = length + ROW_HEADER;
    let kept = if row <= MOST { row } else { LEAST + (row - LEAST) % (PAGE - 4) };
    (PAGE - PAGE_HEADER).min(CELL_HEADER + if kept <= MOST { kept } else { LEAST })
}
