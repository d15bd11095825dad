//! The pages in a real browser.

use super::driver::Browser;
use crate::support::{Sandbox, eventually};

#[test]
#[ignore = "needs Chromium and its driver"]
fn a_rewind_of_ticked_files_is_previewed_and_then_confirmed() {
    let sandbox = Sandbox::repository(&[("a", "1\n"), ("b\nc", "1\n")]);
    sandbox.step("for name in *; do echo 2 > \"$name\"; done");
    let browser = Browser::open(&sandbox);
    browser.sees("#confirm:disabled", "Confirm");
    browser.click(".file:last-of-type input");
    browser.press("body", "p");
    browser.sees("#changes", "b\\nc");
    browser.sees("#changes .plus", "1");
    browser.click("[data-back]");
    browser.sees(".file:has(:checked)", "b\\nc");
    browser.press("body", "p");
    browser.sees("#changes", "");
    assert_eq!(sandbox.read("b\nc"), "2\n");
    browser.click("#confirm:enabled");
    browser.sees("#done", "Done");
    assert_eq!([sandbox.read("a"), sandbox.read("b\nc")], ["2\n", "1\n"]);
    browser.press("body", "u");
    browser.click("#confirm:enabled");
    browser.sees("#done + h1", "undo s2");
    assert_eq!(sandbox.read("b\nc"), "2\n");
}

#[test]
#[ignore = "needs Chromium and its driver"]
fn a_conflict_disables_confirm_and_a_stale_preview_is_refused() {
    let sandbox = Sandbox::with(&[("a", "1\n"), ("b", "1\n")]);
    sandbox.step("echo 2 > a; echo 2 > b");
    sandbox.write("a", "mine\n");
    let browser = Browser::open(&sandbox);
    browser.click("#undo");
    browser.sees("#conflicts", "mine");
    browser.sees("#confirm:disabled", "");
    browser.click("[value=skip_conflicts]");
    browser.sees("#confirm:enabled", "");
    sandbox.write("b", "mine too\n");
    browser.click("#confirm:enabled");
    browser.sees("[role=alert]", "nothing was changed");
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["mine\n", "mine too\n"]);
}

#[test]
#[ignore = "needs Chromium and its driver"]
fn a_fork_switches_to_its_run() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.step("echo 2 > f");
    let browser = Browser::open(&sandbox);
    browser.click("#fork");
    browser.press("[name=name]", "-second");
    browser.click("#confirm:enabled");
    browser.sees("[role=status]", "verified");
    browser.sees("#scope", "-second");
    assert_eq!(
        sandbox.sh("cd ../backtrail-fork-*; cat f; git branch --show-current | cut -d/ -f1"),
        "2\nfork\n"
    );
}

#[test]
#[ignore = "needs Chromium and its driver"]
fn a_draft_is_reviewed_and_applied_and_another_abandoned() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.sh(
        "backtrail draft new bad; backtrail draft new good; echo drafted > $(backtrail draft path good)/f",
    );
    let browser = Browser::open(&sandbox);
    browser.press("body", "2");
    browser.click(".name[href$=w3]");
    browser.sees(".plus", "drafted");
    browser.click("[value='apply:w3']");
    browser.click("#confirm:enabled");
    browser.sees("#done", "");
    assert_eq!(sandbox.read("f"), "drafted\n");
    browser.press("body", "2");
    browser.click(".name[href$=w2]");
    browser.click("#abandon");
    browser.press("[name=reason]", "a dead end\n");
    browser.sees(".list", "abandoneda dead end");
}

#[test]
#[ignore = "needs Chromium and its driver"]
fn the_timeline_is_live_and_searchable_and_markup_and_secrets_stay_harmless() {
    const MARKUP: &str = "\"'><img src=x onerror=document.title=1><script>document.title=1<";
    let sandbox = Sandbox::repository(&[]);
    sandbox.write(".env", "KEY=first-secret\n");
    sandbox.sh("backtrail init --no-hooks; backtrail protect .env");
    let (browser, agent) = (Browser::open(&sandbox), sandbox.session("claude", "one"));
    agent.turn("an earlier prompt", &["touch earlier"]);
    agent.prompt(&format!("add {MARKUP}"));
    agent.before("make");
    (0..10).for_each(|number| {
        sandbox.write(format!("{number}{MARKUP}.html"), format!("{number}</td>{MARKUP}\n"))
    });
    sandbox.write(".env", "KEY=second-secret\n");
    agent.after("make");
    agent.stop();

    browser.sees(".prompt", MARKUP);
    browser.click("[data-at=t2]");
    browser.sees("h1", MARKUP);
    browser.sees(".path", MARKUP);
    browser.sees(".note", "never shown");
    browser.evaluate("document.querySelector('.file:last-of-type').scrollIntoView()");
    browser.sees(".plus", &format!("9</td>{MARKUP}"));
    let is_harmless = "document.images.length == 1 && document.scripts.length == 1 && document.title != '1' && !document.documentElement.outerHTML.includes('-secret')";
    assert_eq!(browser.evaluate(is_harmless), true);
    assert_eq!(browser.evaluate("performance.getEntriesByType('resource').every(loaded => loaded.name.startsWith(location.origin))"), true);

    browser.press("body", "jj");
    browser.sees("h1", "an earlier prompt");
    browser.press("#search input", "EARLIER");
    eventually("one turn is left", || browser.evaluate("document.querySelectorAll('.prompt').length") == 1);
    sandbox.write(".env", "KEY=third-secret\n");
    browser.click("#undo");
    browser.sees("#conflicts", ".env");
    assert_eq!(browser.evaluate(is_harmless), true);
    browser.click("#language");
    browser.sees(".top nav", "工作区检查点");
}
