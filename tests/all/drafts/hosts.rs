//! What the library offers to programs that host agents.

use std::path::Path;
use std::sync::{Arc, Mutex};

use backtrail_core::{
    Abandon, Backend, Capability, Code, CopyRequest, DraftEvent, Likeness, MadeCopy, NewDraft, Restore,
    Target, Unavailable, create_subfolder, subfolders,
};

use super::roots::{copy_of, with_roots};
use crate::support::{Ran, Sandbox};

/// Copies everything, `.git` included, with `cp`.
struct Cp(&'static [Capability], Mutex<u32>);

impl Backend for Cp {
    fn id(&self) -> &str {
        "cp"
    }

    fn priority(&self) -> i32 {
        99
    }

    fn capabilities(&self) -> &[Capability] {
        self.0
    }

    fn probe(&self, source: &Path, _: &Path) -> Result<(), Unavailable> {
        if source.join("no-cp").exists() {
            Err(Unavailable { reason: "it is forbidden".into(), hint: "allow it".into() })
        } else {
            Ok(())
        }
    }

    fn fork(&self, request: &CopyRequest<'_>) -> backtrail_core::Result<MadeCopy> {
        Ran::of(std::process::Command::new("cp").arg("-R").args([request.source, request.destination])).ok();
        Ok(MadeCopy::new("cp -R"))
    }

    fn discard(&self, root: &Path) -> backtrail_core::Result<()> {
        *self.1.lock().unwrap() += 1;
        std::fs::remove_dir_all(root).unwrap();
        Ok(())
    }
}

#[test]
fn the_best_backend_that_has_the_capabilities_serves() {
    let trunk = Sandbox::repository(&[("f", "1\n")]);
    trunk.sh("git worktree add -q ../linked");
    let workspace = trunk.open();
    let home = workspace.project().home();
    let backend_for = |request: NewDraft| workspace.create_draft(&request).map(|made| made.draft.backend);
    home.register_backend(Arc::new(Cp(&[Capability::IsolatedFork], Mutex::default())));
    assert_ne!(backend_for(NewDraft::default()).unwrap(), "cp");

    let cp = Arc::new(Cp(&Capability::FOR_DRAFTS, Mutex::default()));
    home.register_backend(cp.clone());
    assert_eq!(
        Vec::from_iter(home.backends().iter().map(|backend| backend.id())),
        ["cp", "snapshot", "clone", "copy"]
    );
    assert_ne!(
        backend_for(NewDraft { required: vec![Capability::ParallelSafe], ..NewDraft::default() }).unwrap(),
        "cp"
    );
    let draft = workspace.create_draft(&NewDraft::default()).unwrap().draft;
    assert_eq!((&*draft.mechanism, &draft.label), ("cp -R", &draft.id.to_string()));
    assert!(
        !draft.paths.root.join(".git/worktrees").exists()
            && !workspace.draft_status(&draft.label).unwrap().dirty
    );
    workspace.abandon_draft(&draft.label, &Abandon::default()).unwrap();
    workspace.clear_finished_drafts().unwrap();
    assert_eq!((*cp.1.lock().unwrap(), draft.paths.root.exists()), (1, false));

    trunk.write("no-cp", "");
    let refusal = backend_for(NewDraft { backend: Some("cp".into()), ..NewDraft::default() }).unwrap_err();
    assert_eq!((refusal.code, &*refusal.hint), (Code::Unavailable, "allow it"));
    assert!(!workspace.draft_backends().unwrap()[0].available);
}

#[test]
fn listeners_hear_of_each_event_even_if_one_panics() {
    let trunk = Sandbox::with(&[("f", "1\n")]);
    let (workspace, heard) = (trunk.open(), Arc::new(Mutex::new(Vec::new())));
    let (home, log) = (workspace.project().home(), heard.clone());
    home.on_draft(|_| std::panic::resume_unwind(Box::new(())));
    home.on_draft(move |event| {
        log.lock().unwrap().push(match event {
            DraftEvent::Spawned(draft) => format!("spawned {}", draft.label),
            DraftEvent::Applied(draft) => format!("applied {}", draft.label),
            DraftEvent::Discarded(draft) => format!("discarded {}", draft.label),
        })
    });
    for label in ["a", "b"] {
        workspace.create_draft(&NewDraft { label: Some(label.into()), ..NewDraft::default() }).unwrap();
    }
    let apply = Restore::new(Target::Apply { draft: "a".into(), discard_unsaved: false });
    workspace.plan(&apply).unwrap();
    workspace.restore(&apply).unwrap();
    workspace.abandon_draft("b", &Abandon::default()).unwrap();
    assert_eq!(*heard.lock().unwrap(), ["spawned a", "spawned b", "applied a", "discarded a", "discarded b"]);
}

#[test]
fn paths_map_into_the_draft_and_nothing_leads_out() {
    let trunk = with_roots();
    trunk.sh("ln -s \"$PWD/f\" absolute; ln -s ../private/f leak; ln -s .. up; ln -s loop loop; ln -s \"$PWD\" ../shared/back");
    let draft = trunk.draft("one");
    let (access, lib) = (draft.open().access().unwrap(), copy_of(&draft, "lib"));
    assert_eq!(access.allowed_roots()[0], draft.root);
    assert_eq!((access.allowed_roots().len(), access.mappings().len()), (5, 3));
    assert_eq!(
        (access.denied_roots(), access.no_search_roots()),
        (vec![&*trunk.outside("private")], vec![&*trunk.outside("shared")])
    );

    let resolve = |path: &Path| access.resolve(path, true).map_err(|error| error.code);
    for path in [
        "f".into(),
        trunk.path("f"),
        draft.path("f"),
        "absolute".into(),
        "../work/new/../f".into(),
        "up/work/f".into(),
        trunk.outside("shared/back/f"),
    ] {
        assert_eq!(resolve(&path), Ok(draft.path("f")), "{path:?}");
    }
    assert_eq!(resolve("../lib/new/file".as_ref()), Ok(lib.path("new/file")));
    assert_eq!(access.resolve("../frozen/f".as_ref(), false).unwrap(), trunk.outside("frozen/f"));
    for path in [
        "leak",
        "../private/f",
        "up/private",
        "..",
        "loop",
        "/etc/passwd",
        "../frozen/f",
        "../shared/../private/f",
    ] {
        assert_eq!(resolve(path.as_ref()), Err(Code::PolicyDenied), "{path}");
    }
    assert_eq!(
        trunk.open().access().unwrap().resolve("leak".as_ref(), true).unwrap(),
        trunk.outside("private/f")
    );
}

#[test]
fn folders_are_listed_and_made_safely() {
    let sandbox = Sandbox::with(&[("b/f", ""), ("C/f", ""), ("a/f", ""), (".hidden/f", ""), ("file", "")]);
    assert_eq!(subfolders(&sandbox.root), ["a", "b", "C"]);
    assert!(subfolders(&sandbox.path("file")).is_empty());
    assert_eq!(
        [(); 2].map(|()| create_subfolder(&sandbox.root, "new").unwrap()),
        [sandbox.path("new"), sandbox.path("new")]
    );
    sandbox.sh("ln -s .. link");
    for name in ["", " ", ".", "..", "a/b", "../x", "file", "link"] {
        assert_eq!(create_subfolder(&sandbox.root, name).unwrap_err().code, Code::InvalidArgument, "{name}");
    }
    assert!(create_subfolder(&sandbox.path("file"), "x").is_err());
}

/// Passes for a snapshot, just after which a file goes from the source.
struct Racing(Cp);

impl Backend for Racing {
    fn id(&self) -> &str {
        "racing"
    }

    fn priority(&self) -> i32 {
        self.0.priority()
    }

    fn capabilities(&self) -> &[Capability] {
        self.0.capabilities()
    }

    fn probe(&self, source: &Path, place: &Path) -> Result<(), Unavailable> {
        self.0.probe(source, place)
    }

    fn fork(&self, request: &CopyRequest<'_>) -> backtrail_core::Result<MadeCopy> {
        self.0.fork(request).inspect(|_| std::fs::remove_file(request.source.join("d/passing")).unwrap())
    }

    fn likeness(&self) -> Likeness {
        Likeness::Snapshot
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the watcher")]
fn a_file_that_only_the_snapshot_saw_is_no_change_of_the_draft() {
    let trunk = Sandbox::with(&[("d/f", "1\n")]);
    crate::support::settle();
    trunk.capture();
    trunk.ok("watch start");
    trunk.capture();
    trunk.write("d/passing", "");
    let workspace = trunk.open();
    workspace
        .project()
        .home()
        .register_backend(Arc::new(Racing(Cp(&Capability::FOR_DRAFTS, Mutex::default()))));
    let made = workspace.create_draft(&NewDraft::default());
    trunk.ok("watch stop");
    assert_eq!(made.unwrap().checkpoint.entry_count, 2);
}
