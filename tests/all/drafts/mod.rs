//! Drafts. What depends on how a copy is made is in `conformance`, and runs on every backend.

#[cfg(target_os = "linux")]
mod confined;
mod conformance;
mod crossing;
#[cfg(target_os = "linux")]
mod faults;
mod hosts;
mod lifecycle;
mod property;
mod roots;

use std::fs;

use serde_json::Value;

use crate::support::Sandbox;

impl Sandbox {
    /// Makes a draft with `draft new ARGUMENTS`, and returns the sandbox as seen from it.
    #[track_caller]
    pub fn draft(&self, arguments: &str) -> Self {
        self.at(self.json(&format!("draft new {arguments}"))["draft"]["root"].as_str().unwrap())
    }

    #[track_caller]
    pub fn apply(&self, label: &str) -> Value {
        self.json(&format!("draft apply {label} --confirm"))
    }

    /// The state of each draft, as `draft list` orders them.
    pub fn drafts(&self) -> Vec<String> {
        let describe = |draft: &Value| {
            format!("{} {}", draft["label"].as_str().unwrap(), draft["state"].as_str().unwrap())
        };
        self.json("draft list")["drafts"].as_array().unwrap().iter().map(describe).collect()
    }

    /// Does now what is otherwise done in the background.
    pub fn clear_drafts(&self) {
        self.open().clear_finished_drafts().unwrap();
    }

    /// The names in the folder that holds this workspace's drafts.
    fn draft_folders(&self) -> Vec<String> {
        let place = self.open().draft_place(&self.root).unwrap();
        fs::read_dir(place)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }

    /// Sets the extra roots for all projects.
    fn set_roots(&self, roots: &[(&str, &str)]) {
        let entry =
            |(name, rest): &(&str, &str)| format!("[[roots]]\npath = {:?}\n{rest}\n", self.outside(name));
        fs::create_dir_all(self.outside("store")).unwrap();
        fs::write(self.outside("store/settings.toml"), roots.iter().map(entry).collect::<String>()).unwrap();
    }
}
