use super::*;

fn except(project: &mut Project, rules: &[(&str, Option<&str>)]) {
    let saved = Vec::from_iter(rules.iter().map(|(rule, program)| SavedException {
        exception: Exception {
            project: project.path("").display().to_string(),
            rule: (*rule).into(),
            program: program.map(Into::into),
        },
        at: Timestamp::now(),
    }));
    project.judge.exceptions = Arc::new(move || saved.clone());
}

#[test]
fn an_exception_covers_its_rule_and_program_in_its_project_and_nothing_else() {
    let mut project = Project::new();
    let forged = [("filesystem.wipe", None), ("guard.change", None)];
    let rules = [("db.write", Some("prisma")), ("filesystem.bulk_delete", None)];
    except(&mut project, &[rules, forged].concat());
    project.assert_all("allow", &["cd reports && npx prisma migrate reset", "rm -r reports"]);
    project.assert_all("hold db.write", &["dropdb shop", "cd .. && prisma migrate reset"]);
    project.assert_all("hold filesystem.bulk_delete", &["rm -r ../other", "rm -r \"$OLD\""]);
    project.assert_all("deny filesystem.wipe", &["rm -rf ~"]);
    project.assert_all("hold guard.change", &["drawbridge guard allow db.write"]);
    assert!(forged.iter().all(|(rule, _)| check_rule(rule).is_err()));

    let mut woken = Project::woken(|_| {});
    except(&mut woken, &rules);
    woken.assert_all("hold db.write", &["prisma migrate reset"]);
}

#[test]
fn an_exception_is_offered_only_if_it_would_let_the_action_pass_and_outweighs_an_older_denial() {
    let mut project = Project::new();
    let offered = |command: &str| {
        let offers = project.judge(ToolAction::Command(command.into())).offered_exceptions();
        Vec::from_iter(offers.into_iter().map(|offer| offer.program.unwrap()))
    };
    assert_eq!(offered("dropdb a; dropdb b; helm uninstall c"), ["dropdb", "helm"]);
    assert!(offered("dropdb a; cat ~/.netrc").is_empty());

    let denials = Denials::of(project.path("../denials"), "one");
    let call = project.call(ToolAction::Command("dropdb a".into()));
    denials.add_for_prompt(&call, &project.judge.judge(&call)).unwrap();
    except(&mut project, &[("db.write", None)]);
    let mut judgement = project.judge.judge(&call);
    denials.apply_to(&call, &mut judgement, |_| Vec::new());
    assert_eq!(judgement.verdict(), Verdict::Allow);
}
