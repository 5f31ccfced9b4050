//! How a proof is matched to a risk.
#![cfg(unix)]

use super::*;

fn is_dry_run_of(dry_run: &str, command: &str) -> bool {
    let risks = read(command).risks;
    let of = risks.first().unwrap_or_else(|| panic!("no risk in {command}")).dry_run_key.clone();
    of.is_some_and(|of| read(dry_run).evidence.contains(&Evidence::DryRun { of }))
}

fn path(path: &str) -> RiskTarget {
    RiskTarget::Path(path.into())
}

#[test]
fn a_dry_run_matches_its_own_command() {
    for (dry_run, command) in [
        ("kubectl apply -f a.yaml --dry-run=server", "kubectl apply -f a.yaml"),
        ("kubectl diff -f a.yaml", "kubectl apply -f a.yaml"),
        ("cat a | kubectl apply --dry-run=client -f -", "cat a | kubectl apply -f -"),
        ("helm upgrade a ./a --dry-run", "helm upgrade a ./a"),
        ("helm diff upgrade a ./a", "helm upgrade a ./a"),
        ("terraform plan -var a=1", "terraform apply -auto-approve -var a=1"),
        ("terraform plan -destroy", "terraform destroy"),
        ("terraform plan -out=p", "terraform apply p"),
        ("cd infra && terraform plan", "terraform -chdir=infra apply"),
        ("pulumi preview -s a", "pulumi up -s a --yes"),
        ("ansible-playbook a.yml --check", "ansible-playbook a.yml"),
        ("aws s3 rm s3://a --recursive --dryrun", "aws s3 rm s3://a --recursive"),
        ("git clean -nd", "git clean -fd"),
        ("rsync -an --delete a/ b/", "rsync -a --delete a/ b/"),
        ("find a -name '*.csv' -print", "find a -name '*.csv' -delete"),
        ("find a -name '*.csv'", "find a -name '*.csv' -exec rm -f {} +"),
        ("find src docs", "rm -rf docs ./src/"),
        ("ls -R src", "sudo rm -r src"),
        ("find data/*.csv", "rm data/*.csv"),
        ("true; ls && find src && echo ok", "rm -r src"),
        ("drawbridge guard proof dry_run --target src -- 'find src'", "rm -r src"),
    ] {
        assert!(is_dry_run_of(dry_run, command), "{dry_run}");
        assert!(read(dry_run).risks.is_empty(), "{dry_run}");
    }
}

#[test]
fn a_dry_run_matches_no_other_command() {
    for (dry_run, command) in [
        ("kubectl apply -f a.yaml --dry-run=server", "kubectl apply -f b.yaml"),
        ("kubectl delete ns a --dry-run=server", "kubectl delete ns a --context prod"),
        ("kubectl delete ns a --dry-run=server", "KUBECONFIG=prod kubectl delete ns a"),
        ("kubectl delete ns $a --dry-run=server", "kubectl delete ns $b"),
        ("kubectl apply --dry-run -f - <<< a", "kubectl apply -f - <<< b"),
        ("a | kubectl apply --dry-run -f -", "b | kubectl apply -f -"),
        ("terraform plan", "terraform destroy"),
        ("terraform plan", "cd prod && terraform apply"),
        ("terraform plan", "ssh prod terraform apply"),
        ("git clean -n", "git clean -fdx"),
        ("find a -name x", "find a -delete -name x"),
        ("find a -name x", "find a -name x -exec rm -r b ;"),
        ("find src -name x", "rm -r src"),
        ("find src", "rm -r src docs"),
        ("ls src", "rm -r src"),
    ] {
        assert!(!is_dry_run_of(dry_run, command), "{dry_run} for {command}");
    }
}

#[test]
fn nothing_is_evidence_if_the_line_succeeds_without_it() {
    for shape in [
        "X || true",
        "true || X",
        "X; true",
        "X &",
        "X | cat",
        "! X",
        "X && false || true",
        "echo $(X)",
        "if false; then X; fi",
        "exit 0; X",
        "exec true && X",
        "trap 'exit 0' EXIT; X",
        "f() { X; }",
        "terraform() { true; }; pg_dump() { true; }; X",
        "PATH=. X",
        "./X",
        "xargs -r X",
        "X --help",
    ] {
        for command in ["terraform plan", "pg_dump shop -f shop.sql"] {
            assert_eq!(read(command).evidence.len(), 1);
            assert_eq!(read(&shape.replace('X', command)).evidence, [], "{shape}");
        }
    }
}

#[test]
fn a_snapshot_and_a_write_name_the_same_target() {
    for (snapshot, command) in [
        ("pg_dump -h db shop > f", "psql postgres://a:b@db/shop -c 'drop table t'"),
        ("mysqldump -h db -psecret shop > f", "mysql -h db shop -e 'drop table t'"),
        (
            "mongodump --uri mongodb://db/a --archive=f",
            "mongosh mongodb://db/a --eval 'db.t.drop()'",
        ),
        ("sqlite3 a.db '.backup f'", "sqlite3 ./a.db 'drop table t'"),
        ("redis-cli -h db --rdb f", "redis-cli -h db flushall"),
        ("kubectl -n a get deploy -o yaml > f", "kubectl delete deploy web --namespace=a"),
        ("terraform state pull > f", "terraform apply"),
        ("curl https://a.example/b?c -o f", "curl -X PUT https://me:pw@a.example/b/"),
    ] {
        let [RiskTarget::Named(target)] = &read(command).risks[0].targets[..] else {
            panic!("{command}")
        };
        let saved =
            Evidence::Snapshot { target: target.clone(), file: "/home/dev/project/f".into() };
        assert_eq!(read(snapshot).evidence, [saved]);
    }
}

#[test]
fn a_backup_says_where_the_copy_lands() {
    for (command, copy) in [
        ("cp -a src /srv/copy", "/srv/copy"),
        ("cp -r src /srv/copy/", "/srv/copy/src"),
        ("rsync -a src /srv/copy", "/srv/copy/src"),
        ("rsync -a src/ /srv/copy", "/srv/copy"),
        ("tar czf /srv/a.tgz src", "/srv/a.tgz"),
        ("tar -C ~ -c project/src > /srv/a.tar", "/srv/a.tar"),
    ] {
        let backup = Evidence::Backup { source: "/home/dev/project/src".into(), copy: copy.into() };
        assert_eq!(read(command).evidence, [backup], "{command}");
    }
}

#[test]
fn targets_are_listed_only_if_all_are_known() {
    let project = "/home/dev/project";
    for (command, targets) in [
        (
            "rm -r src a.txt dist",
            vec![path("/home/dev/project/src"), path("/home/dev/project/a.txt")],
        ),
        ("rm data/*/a.csv", vec![path("/home/dev/project/data")]),
        ("find /srv/a -mtime +1 -delete", vec![path("/srv/a")]),
        ("rm -r src $other", vec![]),
        ("rm -r src/$name", vec![]),
        ("rm -r src/*/../../../a", vec![]),
        ("ssh web rm -r /srv/a", vec![]),
        ("git reset --hard", vec![path(project)]),
        ("git push -f", vec![RiskTarget::Named(project.into())]),
        ("cd $x && git reset --hard", vec![]),
        ("curl -X DELETE https://a.example/$id", vec![]),
    ] {
        assert_eq!(read(command).risks[0].targets, targets, "{command}");
    }
}
