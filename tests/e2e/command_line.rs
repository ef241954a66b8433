//! Help, completions and exit codes.

use rarebag_tests::Folder;

#[test]
fn an_unknown_command_or_a_bad_flag_exits_with_two() {
    let folder = Folder::new();
    folder.run("trian").fails(2, &["trian"]);
    folder.run("completions bash --threads 0").fails(2, &["--threads"]);
}

#[test]
fn completions_know_the_flags() {
    assert!(Folder::new().run("completions bash").ok().stdout.contains("--threads"));
}
