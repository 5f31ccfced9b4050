use super::*;

const DELETE: &str = "hold filesystem.bulk_delete";

#[test]
fn a_shell_script_is_judged_by_what_it_does_with_its_arguments() {
    let project = Project::new();
    project.write("bin/clean.sh", "#!/bin/sh\ncd \"$(dirname \"$0\")/..\"\nrm -rf reports\n");
    let ways = ["sh bin/clean.sh", "bin/clean.sh", "cd bin && ./clean.sh"];
    project.assert_all(DELETE, &ways);
    assert!(project.reason("bin/clean.sh").starts_with("In clean.sh: It deletes"));
    project.write(
        "run.sh",
        r#"unused() { rm -rf ~; }
"$CC" main.c; rm -rf "$(mktemp -d)" "$(find_output)"; . ./run.sh
case "$1" in test) pytest ;; d*) kubectl apply -f app.yaml ;; esac
if [[ "$2" == --fresh ]]; then rm -r reports; fi
[ "$1" = push ] && git push --force"#,
    );
    project.assert_all("allow", &["bash run.sh", "bash run.sh test", "sh -n bin/clean.sh"]);
    project.assert_all("hold infra.mutation", &["bash run.sh deploy", "bash run.sh \"$STEP\""]);
    project.assert_all(DELETE, &["bash run.sh test --fresh"]);
    project.assert_all("hold git.destructive", &["bash run.sh push"]);
}

#[test]
fn package_scripts_are_followed_through_hooks_arguments_and_workspaces() {
    let project = Project::new();
    let scripts = serde_json::json!({ "scripts": {
        "fresh": "npm run db:clear && npm run fresh",
        "db:clear": "prisma migrate reset",
        "all": "run-s db:*",
        "prestart": "rimraf reports",
        "start": "node .",
        "remove": "rm -r",
        "build": "tsc && rimraf dist types",
    }});
    project.write("package.json", format!("\u{feff}{scripts}"));
    project.write(
        "apps/api/package.json",
        r#"{"name": "@shop/api", "scripts": {"wipe": "dropdb shop"}}"#,
    );
    let writes = [
        "npm run fresh",
        "cd reports && yarn fresh",
        "bun run all",
        "npm --prefix apps/api run wipe",
        "npm run wipe -w apps/api",
        "pnpm --filter api wipe",
        "yarn workspace @shop/api wipe",
    ];
    project.assert_all("hold db.write", &writes);
    project.assert_all(DELETE, &["npm start", "npm run remove -- reports"]);
    project
        .assert_all("allow", &["npm ci && npm run build", "npm run wipe", "yarn remove reports"]);
}

#[test]
fn targets_are_followed_through_variables_and_prerequisites() {
    let project = Project::new();
    project.write("names.mk", "DATA := reports\n");
    project.write(
        "Makefile",
        "include names.mk\nOUT ?= build\nall: clean\n\t$(CC) -o $@ $<\nclean:\n\t@$(RM) -r $(OUT) *.o\n\
         reset: clean purge\npurge: ; -rm -rf \\\n\t${DATA}\nagain:\n\t$(MAKE) again reset\n",
    );
    project.write(
        "justfile",
        "data := 'reports'\nalias p := purge\ntest:\n  cargo test\n\n# Removes it.\npurge what=\"build\":\n  \
         @rm -rf {{ what }}\nreset: test\n  #!/bin/sh\n  cd {{data}}\n  rm -f *.csv\n",
    );
    let harmless =
        ["make", "make -j 4 clean", "make -n reset", "just", "just purge", "just -n reset"];
    project.assert_all("allow", &harmless);
    let harmful = [
        "make reset",
        "make again",
        "make clean OUT=reports",
        "cd reports && make -C .. purge",
        "just p reports",
        "just test reset",
    ];
    project.assert_all(DELETE, &harmful);
}

#[test]
fn a_script_past_a_limit_is_held_and_a_runs_script_is_read_from_its_copy() {
    let project = Project::new();
    project.write("long.sh", "# padding\n".repeat(30_000));
    project.write("endless.sh", "sh endless.sh x \"$@\"");
    let doubling = (0..40).map(|n| format!("V{n} = $(V{0})$(V{0})$(V{0})$(V{0})\n", n + 1));
    project.write("Makefile", String::from_iter(doubling) + "all:\n\techo $(V0)\n");
    project.assert_all("hold command.unreadable", &["sh long.sh", "sh endless.sh", "make"]);

    let project = Project::woken(|scope| {
        scope.copy_on_host = Some(scope.work_folder.with_file_name("copy"));
    });
    project.write("go.sh", "true");
    project.write("../copy/go.sh", "dropdb shop");
    project.write("../copy/test.sh", "cat /srv/settings; npm install; rm -r reports");
    project.assert_all("hold db.write", &["sh go.sh"]);
    project.assert_all("allow", &["sh test.sh"]);
}
