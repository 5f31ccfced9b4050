//! Every system takes `\\host\share` for another computer's, so these tests run everywhere.

use super::*;

#[test]
fn a_change_on_a_share_is_held_and_a_read_goes_by_the_files_name() {
    let project = Project::committed();
    project
        .assert_all("hold infra.mutation", &[r"rm '\\host\share\a.tmp'", r"cp a '\\host\share'"]);
    assert_eq!(project.decision(writing(r"\\?\UNC\host\share\a", "")), "hold infra.mutation");
    assert_eq!(project.decision(reading(r"\\host\share\.env")), "hold credentials.read");
    assert_eq!(project.decision(reading(r"\\host\share\notes.md")), "allow");
    let check = |command| {
        policy::analyse_command(command, project.judge.action_context(&project.path("")))
            .risks
            .remove(0)
            .check
    };
    assert_eq!(check(r"git restore '\\host\share\a'"), None);
}

/// Here the share's name is also that of a real link, which a look-up would follow.
#[cfg(unix)]
#[test]
fn a_share_is_not_looked_up_even_through_a_link() {
    let project = Project::new();
    let folder = project.path("");
    std::os::unix::fs::symlink("reports", format!(r"{}/\\host\share", folder.display())).unwrap();
    std::os::unix::fs::symlink(r"\\host\share", folder.join("link")).unwrap();
    for path in [r"\\host\share/q3.csv", "link/q3.csv"] {
        let stand_in = PathBuf::from("/<network>/host/share/q3.csv");
        assert_eq!(project.judge.resolve(path, &folder), stand_in);
        let analysis = policy::analyse_command(
            &format!("cat '{path}'"),
            project.judge.action_context(&folder),
        );
        assert_eq!(analysis.files[0].path, stand_in);
    }
}
