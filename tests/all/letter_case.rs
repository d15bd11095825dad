//! File systems on which `README` and `readme` are one name, as is usual on macOS.

use crate::support::{Mount, Sandbox};

#[test]
#[ignore = "needs root and exfat-fuse"]
fn names_that_collide_are_a_conflict_and_never_an_overwrite() {
    let sensitive = Sandbox::with(&[("README", "upper"), ("readme", "lower"), ("other", "")]);
    sensitive.ok("capture --title both");
    sensitive.sh("truncate -s 32M ../disk.img; mkfs.exfat ../disk.img");
    let image = sensitive.outside("disk.img");
    let _mount = Mount::new(
        &sensitive.outside("disk"),
        &["-t", "exfat-fuse", "-o", "loop,umask=022", image.to_str().unwrap()],
    );
    sensitive.refused("export both ../disk/exported", "CONFLICT");
    sensitive.refused("fork both --workspace-root ../disk/forked --confirm", "CONFLICT");

    let (project, folding) =
        (sensitive.json("projects")["projects"][0]["name"].take(), sensitive.at("disk/work"));
    sensitive.sh("rm -r ../work");
    folding.ok(&format!("projects relink {project}"));
    for present in ["", "README", "ReadMe"] {
        folding.sh(&format!("rm -f readme; [ -z '{present}' ] || printf mine > '{present}'"));
        let error = folding.refused("rewind both --confirm", "CONFLICT");
        assert!(error["conflicts"][0]["reason"].as_str().unwrap().contains("letter case"), "{error}");
    }

    folding.step("mv ReadMe aside; mv aside rEADmE");
    folding.undo();
    assert_eq!(folding.sh("ls; cat readme"), "ReadMe\nmine");
}
