//! What each agent's tools do to files.

use std::path::PathBuf;

use backtrail_core::Action;
use bstr::BString;
use serde::Deserialize;

/// Tools that read, ask or wait. Those that run a subagent are here too: its own calls are reported.
/// Names are compared without case and underscores.
const HARMLESS: &[&str] = &[
    "activateskill",
    "agent",
    "askuser",
    "askuserquestion",
    "bashoutput",
    "closeagent",
    "codebaseinvestigator",
    "codesearch",
    "enterplanmode",
    "exitplanmode",
    "glob",
    "googlewebsearch",
    "grep",
    "grepsearch",
    "invokeagent",
    "list",
    "listdirectory",
    "listmcpresources",
    "listmcpresourcestool",
    "ls",
    "lsp",
    "question",
    "read",
    "readfile",
    "readlints",
    "readmanyfiles",
    "readmcpresource",
    "readmcpresourcetool",
    "requestuserinput",
    "searchfilecontent",
    "semanticsearch",
    "sendinput",
    "skill",
    "spawnagent",
    "task",
    "taskcreate",
    "taskget",
    "tasklist",
    "taskoutput",
    "taskupdate",
    "todoread",
    "todowrite",
    "toolsearch",
    "updateplan",
    "viewimage",
    "waitagent",
    "webfetch",
    "websearch",
    "writetodos",
];
const SHELLS: &[&str] = &["bash", "monitor", "powershell", "runshellcommand", "shell"];
const EDITORS: &[&str] =
    &["delete", "edit", "multiedit", "notebookedit", "replace", "strreplace", "write", "writefile"];
const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// Byte strings, because JavaScript can send half of a surrogate pair, which no `String` holds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    #[serde(alias = "patchText")]
    command: Option<BString>,
    #[serde(alias = "filePath", alias = "notebook_path")]
    file_path: Option<BString>,
    path: Option<BString>,
}

/// What `tool` does when given the JSON `input`; `None` if it changes no file.
pub fn action(tool: &str, input: &str) -> Option<Action> {
    let name = tool.replace('_', "").to_lowercase();
    if HARMLESS.contains(&name.as_str()) {
        return None;
    }
    let Input { command, file_path, path } = serde_json::from_str(input).unwrap_or_default();
    let [command, file] = [command, file_path.or(path)].map(|text| text.map(|text| text.to_string()));
    let patched = command.as_deref().filter(|_| name == "applypatch").map(patched_files).unwrap_or_default();
    Some(match (command, file) {
        (Some(line), _) if SHELLS.contains(&name.as_str()) => Action::Command(line),
        _ if !patched.is_empty() => Action::Edit(patched),
        (_, Some(file)) if EDITORS.contains(&name.as_str()) => Action::Edit(vec![file.into()]),
        _ => Action::Other(tool.to_owned()),
    })
}

fn patched_files(patch: &str) -> Vec<PathBuf> {
    let named = |line: &str| {
        PATCH_HEADERS.iter().find_map(|header| Some(line.trim().strip_prefix(header)?.trim().into()))
    };
    patch.lines().filter_map(named).collect()
}
