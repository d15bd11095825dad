//! The pages, as a browser without script gets them.

use super::{Answer, Running, send, ui};
use crate::support::{Sandbox, noise, numbered};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

struct Visitor {
    base: String,
    cookie: String,
    _server: Running,
}

impl Visitor {
    fn enter(sandbox: &Sandbox) -> Self {
        let (_server, link) = ui(sandbox);
        assert_eq!(send("GET", &format!("{link}0"), &[], "").status, 401);
        let entered = send("GET", &link, &[], "");
        let line = entered.headers["set-cookie"].to_str().unwrap();
        assert!(line.contains("HttpOnly") && line.contains("SameSite=Strict"), "{line}");
        assert_eq!(send("GET", &link, &[], "").status, 401, "the link works once");
        let base =
            format!("{}{}/w1", link.split_once("/enter").unwrap().0, line.split_once("Path=").unwrap().1);
        Self { base, cookie: line.split(';').next().unwrap().into(), _server }
    }

    fn send(&self, method: &str, tail: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        send(
            method,
            &format!("{}{tail}", self.base),
            &[&[("cookie", &*self.cookie), FORM], headers].concat(),
            body,
        )
    }

    #[track_caller]
    fn page(&self, tail: &str) -> String {
        let answer = self.send("GET", tail, &[], "");
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.text
    }
}

#[test]
fn only_the_person_with_the_link_gets_in_and_forms_need_their_token() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.step("echo 2 > f");
    let visitor = Visitor::enter(&sandbox);
    assert_eq!(send("GET", &visitor.base, &[("cookie", "backtrail=guess")], "").status, 401);
    assert_eq!(visitor.send("GET", "", &[("host", "rebound.example")], "").status, 403);
    let page = visitor.send("GET", "", &[], "");
    assert!(page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let token = format!("token={}", &page.text.split_once("name=\"token\" value=\"").unwrap().1[..48]);
    assert_eq!(visitor.send("POST", "/capture", &[], "title=forged&token=guess").status, 403);
    assert_eq!(
        visitor
            .send("POST", "/capture", &[("origin", "http://localhost:1")], &format!("title=forged&{token}"))
            .status,
        403
    );
    assert_eq!(visitor.send("POST", "/capture", &[], &format!("title=mine&{token}")).status, 303);
    let unreviewed = visitor.send("POST", "/confirm", &[], &format!("plan=undo:&{token}"));
    assert_eq!((unreviewed.status, sandbox.read("f")), (400, "2\n".into()));
    sandbox.ok("timeline").says("mine").never_says("forged");
}

#[test]
fn every_page_renders_in_both_languages_without_the_hosts_paths() {
    let sandbox = Sandbox::repository(&[("f.rs", "let limit = 1;\n")]);
    sandbox.step(&format!("echo 'let limit = 20;' > {}/f.rs", sandbox.root.display()));
    sandbox.sh("backtrail draft new try; backtrail handoff template | backtrail handoff checkpoint");
    let visitor = Visitor::enter(&sandbox);
    for tail in [
        "",
        "?at=s1",
        "?at=now",
        "?q=nothing",
        "/drafts",
        "/drafts/try",
        "/handoffs",
        "/handoffs/my-work",
        "/coverage",
        "/runs",
        "/fork?at=s1",
    ] {
        let (english, chinese) = (
            visitor.page(tail),
            visitor.send("GET", tail, &[("accept-language", "zh-CN,zh;q=0.9")], "").text,
        );
        assert!(english.contains(">Checkpoints<") && chinese.contains("工作区检查点"), "{tail}");
        assert!(!english.contains(sandbox.outside("").to_str().unwrap()), "{tail}");
    }
    let step = visitor.page("?at=s1");
    assert!(
        step.contains(r#"<span class="keyword">let</span>"#)
            && step.contains(r#"<mark class="constant">20</mark>"#),
        "{step}"
    );
    assert_eq!(visitor.send("GET", "?at=s99", &[], "").status, 404);
}

#[test]
fn large_binary_and_many_files_keep_a_page_small() {
    let sandbox = Sandbox::new();
    sandbox.capture();
    sandbox.write("a-binary", noise(1, 3 << 20));
    sandbox.write("b-one-line.js", "x;".repeat(500_000));
    sandbox.write("c-long", numbered(100_000));
    sandbox.write("d-huge", numbered(1_000_000));
    (0..500).for_each(|number| sandbox.write(format!("many/{number}"), number.to_string()));
    let (id, visitor) = (sandbox.capture(), Visitor::enter(&sandbox));
    let patch = |name| visitor.page(&format!("/patch?at={id}&file=%5B%22{name}%22%5D"));
    for (page, says) in [
        (visitor.page(""), "200 / 504"),
        (patch("a-binary"), "binary"),
        (patch("b-one-line.js"), "…"),
        (patch("c-long"), "99600 more lines"),
        (patch("d-huge"), "Too large"),
    ] {
        assert!(page.len() < 200_000 && page.contains(says), "{says}: {} bytes", page.len());
    }
}
