//! The `doctor` checks of the guard's hooks, for the person's own agents in the current folder: that
//! they are installed, trusted and called.

use std::path::Path;

use drawbridge_clients::hooks::InstalledHooks;
use drawbridge_exchange::Check;
use drawbridge_guard::GuardFolder;
use drawbridge_model::Timestamp;
use drawbridge_platform::{Home, resolve};

use super::settings::HookSettings;
use super::{Hooks, Options, SettingsFolders, read_settings};

const NAME: &str = "guard";
/// How many of the latest conversations are searched for a call of the hooks.
const MAX_SEARCHED: usize = 200;

/// Checks each settings file that has the hooks. The guard is optional, so having no hooks is not a
/// failure.
pub fn checks(home: &Home) -> Vec<Check> {
    let folder = GuardFolder::of(home);
    let here = resolve(Path::new("."));
    let project = folder.judge().ok().and_then(|judge| judge.project_of(&here));
    let mut checks = Vec::new();
    for &agent in drawbridge_clients::ALL.iter() {
        let Ok(hooks) = Hooks::new(home, agent) else { continue };
        let Ok(SettingsFolders { user, .. }) = hooks.settings_folders() else { continue };
        let mut seen = Vec::new();
        for (root, global) in
            [(&here, true), (&here, false), (project.as_ref().unwrap_or(&here), false)]
        {
            let folders =
                SettingsFolders { user: user.clone(), project: hooks.project_folder(root) };
            let options = Options { agent, global };
            for file in hooks.possible_files(&folders, options) {
                if !seen.contains(&resolve(&file)) {
                    seen.push(resolve(&file));
                    checks.extend(check(&folder, &hooks, &folders, options, &file, root));
                }
            }
        }
    }
    if checks.is_empty() {
        let fix = Some("To add them, run `drawbridge guard init AGENT`.".to_owned());
        checks.push(Check { fix, ..Check::passed(NAME, "No agent client has its hooks here.") });
    }
    let damage = folder.exceptions().err();
    checks.extend(damage.map(|cause| Check::failed(NAME, "Its exceptions cannot be read.", cause)));
    checks
}

/// Checks the hooks in one settings file. Returns `None` if the file does not have them.
fn check(
    folder: &GuardFolder,
    hooks: &Hooks,
    folders: &SettingsFolders,
    options: Options,
    file: &Path,
    root: &Path,
) -> Option<Check> {
    let (client, shown) = (options.agent, file.display());
    let failed = |message: String, fix: String| Some(Check::failed(NAME, message, fix));
    let text = super::read_config(file).ok().filter(|text| text.contains(" hook --agent"))?;
    let settings = match HookSettings::read(file, hooks.installer) {
        Ok(settings) => settings,
        Err(cause) => {
            return failed(format!("{client} cannot read {shown}: {cause}."), "Correct it.".into());
        }
    };
    if !hooks.are_in(file) {
        return None;
    }
    if settings.add(&hooks.command).is_err() || settings.to_string() != text {
        return failed(
            format!("The hooks in {shown} are incomplete, or call another program or data folder."),
            format!("Run `{}`.", options.command("init")),
        );
    }
    if let Some(switch) = hooks.installer.off_switch()
        && let [file, ..] = &folders.files_that_set(&switch)[..]
    {
        let fix = format!("Remove {} from {}.", switch.key, file.display());
        return failed(format!("{client} has all hooks switched off."), fix);
    }
    let ledger = folder.ledger();
    let conversations = ledger.ids().into_iter().take(MAX_SEARCHED);
    let last_call =
        conversations.filter_map(|(at, id)| ledger.conversation(id, at)).find(|found| {
            found.client == drawbridge_clients::name_of(client.id())
                && (options.global || resolve(Path::new(&found.title)).starts_with(root))
        });
    let last_call = last_call.map(|conversation| conversation.updated);
    // A call since the file last changed proves that the client trusts it.
    let changed = file.metadata().and_then(|metadata| metadata.modified()).ok().map(Timestamp::of);
    let installed = InstalledHooks {
        command: &hooks.command,
        file,
        settings: &read_settings(file),
        project: root,
        read_user_file: &|name| read_settings(&folders.user.join(name)),
    };
    match last_call {
        _ if last_call < changed && !hooks.installer.is_trusted(&installed) => failed(
            format!("{client} does not trust the hooks in {shown}, so it skips them."),
            hooks.installer.trust_instructions(options.global).unwrap_or_default(),
        ),
        Some(at) => Some(Check::passed(NAME, format!("{client} last called its hooks at {at}."))),
        None => failed(
            format!("The hooks are in {shown}, but {client} has never called them."),
            format!("Restart {client}, have it run any command, and check again."),
        ),
    }
}
