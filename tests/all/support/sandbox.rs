use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use backtrail_core::{Home, Place, Workspace};
use backtrail_store::rusqlite::Connection;
use backtrail_store::rusqlite::config::DbConfig;
use serde_json::Value;
use tempfile::TempDir;

use super::{Picture, Ran, picture};

const BACKTRAIL: &str = env!("CARGO_BIN_EXE_backtrail");
const NOBODY: u32 = 65534;

/// A workspace beside a home. Commands see nothing of the real user's environment but `PATH`.
#[derive(Clone)]
pub struct Sandbox {
    top: Arc<Top>,
    pub root: PathBuf,
    /// Whom commands run as, if not the user who runs the tests.
    user: Option<u32>,
}

struct Top(TempDir, PathBuf);

impl Drop for Top {
    fn drop(&mut self) {
        // Tests leave folders that cannot be written, which would then not be removed.
        Ran::of(Command::new("chmod").args(["-R", "u+rwX"]).arg(self.0.path()));
    }
}

impl Sandbox {
    /// An empty plain folder.
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    /// The same, on the file system of `parent`.
    pub fn within(parent: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("bt").tempdir_in(parent).unwrap();
        let top = folder.path().canonicalize().unwrap();
        let sandbox = Self { root: top.join("work"), top: Arc::new(Top(folder, top)), user: None };
        ["work", "home", "bin"].iter().for_each(|name| fs::create_dir(sandbox.outside(name)).unwrap());
        std::os::unix::fs::symlink(BACKTRAIL, sandbox.outside("bin/backtrail")).unwrap();
        let identity = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n";
        fs::write(sandbox.outside("home/.gitconfig"), identity).unwrap();
        sandbox
    }

    /// A plain folder with these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files.iter().for_each(|(path, content)| sandbox.write(path, content));
        sandbox
    }

    /// A repository with these files committed.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::with(files);
        sandbox.sh("git init -q && git add -A && git commit -q --allow-empty -m base");
        sandbox
    }

    /// The same sandbox, in which commands run without the superuser's powers.
    pub fn for_ordinary_user(mut self) -> Self {
        if rustix::process::geteuid().is_root() {
            // The build folder may lie where this user cannot go.
            Ran::of(
                Command::new("cp")
                    .arg("--remove-destination")
                    .arg(BACKTRAIL)
                    .arg(self.outside("bin/backtrail")),
            )
            .ok();
            Ran::of(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(&self.top.1)).ok();
            self.user = Some(NOBODY);
        }
        self
    }

    /// The same home, seen from another folder, which is made if need be.
    pub fn at(&self, folder: impl AsRef<Path>) -> Self {
        let root = self.outside(folder);
        fs::create_dir_all(&root).unwrap();
        Self { root, ..self.clone() }
    }

    /// A path beside the workspace.
    pub fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.top.1.join(path)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn mode(&self, path: &str) -> u32 {
        self.path(path).symlink_metadata().unwrap().permissions().mode() & 0o7777
    }

    pub fn picture(&self) -> Picture {
        picture(&self.root)
    }

    pub fn variables(&self) -> Vec<(&'static str, PathBuf)> {
        let path = format!("{}:{}", self.outside("bin").display(), std::env::var("PATH").unwrap());
        vec![("PATH", path.into()), ("HOME", self.outside("home")), ("BACKTRAIL_HOME", self.outside("store"))]
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(self.variables()).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// `backtrail` with arguments split as a shell would.
    pub fn backtrail(&self, line: &str) -> Command {
        let mut command = self.command(self.outside("bin/backtrail"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.backtrail(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).ok()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// The error of a command that must fail with `code`, and change no file.
    #[track_caller]
    pub fn refused(&self, line: &str, code: &str) -> Value {
        let exit = match code {
            "INVALID_ARGUMENT" => 2,
            "NOT_FOUND" => 3,
            "CONFLICT" | "FAILED_PRECONDITION" => 4,
            "POLICY_DENIED" => 5,
            "UNAVAILABLE" => 6,
            "RESOURCE_EXHAUSTED" => 8,
            other => panic!("no exit code for {other}"),
        };
        let before = self.picture();
        let error = self.run(&format!("--json {line}")).exits(exit).json()["error"].take();
        assert_eq!(error["code"], code, "{error}");
        assert!(
            ["message", "hint"]
                .iter()
                .all(|field| error[field].as_str().is_some_and(|text| !text.is_empty())),
            "{error}"
        );
        assert_eq!(self.picture(), before, "a refused command changed files");
        error
    }

    /// Runs a script that must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script])).ok().stdout
    }

    /// Takes a checkpoint and returns its id.
    #[track_caller]
    pub fn capture(&self) -> String {
        self.json("capture")["checkpoint"]["id"].as_str().unwrap().to_owned()
    }

    /// Runs a script as one step, and returns the step's id.
    #[track_caller]
    pub fn step(&self, script: &str) -> String {
        let done = self.json(&format!("exec -- sh -ec {}", shlex::try_quote(script).unwrap()));
        done["transaction"]["id"]
            .as_str()
            .unwrap_or_else(|| panic!("the step changed nothing: {done}"))
            .to_owned()
    }

    #[track_caller]
    pub fn rewind(&self, checkpoint: &str) -> Value {
        self.json(&format!("rewind {checkpoint} --confirm"))
    }

    #[track_caller]
    pub fn undo(&self) -> Value {
        self.json("undo --confirm")
    }

    /// What is staged and what is changed, as Git sees it.
    pub fn git_state(&self) -> String {
        self.sh("git status --porcelain=v2 --branch --untracked-files=all; git ls-files --stage -v")
    }

    /// The storage policy that the newest checkpoint gives `path`.
    #[track_caller]
    pub fn policy(&self, path: &str) -> String {
        let listed = self.json(&format!("ls @ -- {path}"));
        listed["entries"][0]["policy"].as_str().unwrap_or("absent").to_owned()
    }

    /// The folder of this workspace's store.
    pub fn store(&self) -> PathBuf {
        Path::new(self.json("config path")["path"].as_str().unwrap()).parent().unwrap().to_owned()
    }

    /// The store's database, for tests that damage or inspect it.
    pub fn database(&self) -> Connection {
        Connection::open(self.store().join("store.sqlite")).unwrap()
    }

    /// Rewrites history as if it had all been made `days` earlier.
    pub fn age_history(&self, days: u32) {
        let earlier = |field: &str| {
            format!("'{field}', strftime('%Y-%m-%dT%H:%M:%fZ', record ->> '{field}', '-{days} days')")
        };
        let database = self.database();
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).unwrap();
        let (created, updated) = (earlier("$.created_at"), earlier("$.transaction.updated_at"));
        let sql = format!(
            "UPDATE checkpoints SET created_at = created_at - {days} * 86400000, record = json_set(record, {created});
             UPDATE runs SET record = json_set(record, {created});
             UPDATE transactions SET record = json_set(record, {updated})"
        );
        database.execute_batch(&sql).unwrap();
    }

    /// The workspace, opened through the library.
    pub fn open(&self) -> Workspace {
        Home::of_user(self.variables().into_iter().collect())
            .unwrap()
            .open_or_create(&Place::Near(self.root.clone()))
            .unwrap()
    }
}
