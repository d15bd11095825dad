//! Colours for code. They are a nicety, so what cannot be had quickly stays plain.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use backtrail_core::{LineKind, RelPath};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

const PATIENCE: Duration = Duration::from_millis(400);
const LONGEST_LINE: usize = 400;
/// Languages that look enough like one that is built in.
const LOOKALIKES: [(&str, &str); 9] = [
    ("ts", "js"),
    ("tsx", "js"),
    ("jsx", "js"),
    ("mjs", "js"),
    ("cjs", "js"),
    ("kt", "scala"),
    ("swift", "scala"),
    ("scss", "css"),
    ("vue", "html"),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "constant"),
        ("keyword.operator", "operator"),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name", "name"),
        ("markup.heading", "name"),
        ("support", "support"),
    ];
    classes.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

/// Where in a line each class begins.
pub type Colours = Vec<(usize, Option<&'static str>)>;

/// For one page.
pub struct Highlighter {
    deadline: Instant,
}

/// For one hunk, whose removed lines branch off from the lines above them.
pub struct Painter {
    deadline: Instant,
    new: Option<(ParseState, ScopeStack)>,
    old: Option<(ParseState, ScopeStack)>,
}

impl Highlighter {
    pub fn new() -> Self {
        Self { deadline: Instant::now() + PATIENCE }
    }

    pub fn for_hunk(&self, path: &RelPath) -> Painter {
        let name = path.to_text();
        let ending = name.rsplit(['.', '/']).next().unwrap_or_default();
        let ending = LOOKALIKES.iter().find(|(other, _)| *other == ending).map_or(ending, |(_, known)| known);
        let new = SYNTAXES
            .find_syntax_by_extension(ending)
            .map(|syntax| (ParseState::new(syntax), ScopeStack::new()));
        Painter { deadline: self.deadline, new, old: None }
    }
}

impl Painter {
    pub fn colours(&mut self, kind: LineKind, text: &str) -> Colours {
        if Instant::now() > self.deadline || text.len() > LONGEST_LINE {
            return Colours::new();
        }
        self.old =
            (kind == LineKind::Removed).then(|| self.old.take().or_else(|| self.new.clone())).flatten();
        let Some((state, stack)) = self.old.as_mut().or(self.new.as_mut()) else { return Colours::new() };
        let mut colours = vec![(0, class_of(stack))];
        for (start, operation) in state.parse_line(&format!("{text}\n"), &SYNTAXES).unwrap_or_default() {
            if stack.apply(&operation).is_ok()
                && start < text.len()
                && colours.last().is_some_and(|(_, class)| *class != class_of(stack))
            {
                colours.push((start, class_of(stack)));
            }
        }
        colours
    }
}

fn class_of(stack: &ScopeStack) -> Option<&'static str> {
    stack.as_slice().iter().rev().find_map(|scope| {
        CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope)).map(|(_, class)| *class)
    })
}
