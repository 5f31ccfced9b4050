//! Works out from the system's settings why Linux refuses the sandbox, and what allows it.

use std::fs;

const APPARMOR_PROFILE: &str = "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) \
    { userns, }' | sudo tee /etc/apparmor.d/bwrap | sudo apparmor_parser -r";
const STRICT_PROFILE: &str = "/etc/apparmor.d/bwrap-userns-restrict";

/// Advice with the command that allows the sandbox, or `None` if the cause is not a known one.
pub fn for_this_system() -> Option<String> {
    super::program()?;
    fix_for_settings(|file| fs::read_to_string(file).ok())
}

fn fix_for_settings(read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let has = |setting: &str, value: &str| {
        read(&format!("/proc/sys/{}", setting.replace('.', "/")))
            .is_some_and(|text| text.trim() == value)
    };
    let switches = [("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)];
    if let Some((setting, value)) = switches.into_iter().find(|(setting, _)| has(setting, "0")) {
        return Some(format!(
            "User namespaces are switched off. To allow them, run `echo {setting}={value} | sudo tee \
             /etc/sysctl.d/90-user-namespaces.conf | sudo sysctl -p -`"
        ));
    }
    if !has("kernel.apparmor_restrict_unprivileged_userns", "1")
        || read("/etc/apparmor.d/bwrap").is_some()
    {
        return None;
    }
    let disable = read(STRICT_PROFILE).map(|_| {
        format!("sudo ln -sf {STRICT_PROFILE} /etc/apparmor.d/disable/; sudo apparmor_parser -R {STRICT_PROFILE}; ")
    });
    Some(format!(
        "AppArmor restricts user namespaces. To allow them for bubblewrap, run `{}{APPARMOR_PROFILE}`",
        disable.unwrap_or_default()
    ))
}

#[cfg(test)]
#[test]
fn each_system_gets_its_own_command() {
    let fix = |files: &[(&str, &str)]| {
        fix_for_settings(|path| {
            files.iter().find(|(name, _)| path.ends_with(name)).map(|(_, text)| format!("{text}\n"))
        })
    };
    let ubuntu = ("apparmor_restrict_unprivileged_userns", "1");
    assert!(fix(&[ubuntu]).unwrap().ends_with(&format!("run `{APPARMOR_PROFILE}`")));
    assert!(fix(&[ubuntu, (STRICT_PROFILE, "")]).unwrap().contains("apparmor_parser -R"));
    assert!(
        fix(&[("max_user_namespaces", "0")]).unwrap().contains("user.max_user_namespaces=15000")
    );
    assert_eq!(fix(&[ubuntu, ("apparmor.d/bwrap", "")]), None);
    assert_eq!(fix(&[("max_user_namespaces", "63000")]), None);
}
