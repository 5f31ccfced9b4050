//! Creates private folders on Windows, where a folder outside the user's profile is open to every
//! user by default.

use std::path::Path;
use std::{fs, io};

use windows_permissions::constants::SeObjectType::SE_FILE_OBJECT;
use windows_permissions::constants::SecurityInformation as Part;
use windows_permissions::utilities::current_process_sid;
use windows_permissions::wrappers::{
    ConvertSecurityDescriptorToStringSecurityDescriptor as describe, GetNamedSecurityInfo,
    SetNamedSecurityInfo,
};
use windows_permissions::{LocalBox, SecurityDescriptor};

/// Creates a folder, and any missing parents, that only this user and the system can access.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
        create_private_folder(parent)?;
    }
    fs::create_dir_all(path)?;
    let user = current_process_sid()?.to_string();
    let wanted: LocalBox<SecurityDescriptor> =
        format!("O:{user}D:PAI(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)").parse()?;
    // Changing the access list updates every file inside, which is too slow to do on each call of a
    // hook.
    if access_to(path)? == text(&wanted)? {
        return Ok(());
    }
    let set = |part, owner, list| {
        SetNamedSecurityInfo(path, SE_FILE_OBJECT, part, owner, None, list, None)
    };
    // Set the access list first, since it gives the right to change the owner.
    set(Part::Dacl | Part::ProtectedDacl, None, wanted.dacl())?;
    set(Part::Owner, wanted.owner(), None)
}

fn access_to(path: &Path) -> io::Result<String> {
    text(&*GetNamedSecurityInfo(path, SE_FILE_OBJECT, Part::Owner | Part::Dacl)?)
}

fn text(access: &SecurityDescriptor) -> io::Result<String> {
    Ok(describe(access, Part::Owner | Part::Dacl)?.to_string_lossy().into_owned())
}

#[cfg(test)]
#[test]
fn a_private_folder_and_its_new_parent_inherit_no_access() {
    let scratch = tempfile::tempdir().unwrap();
    create_private_folder(&scratch.path().join("home/private")).unwrap();
    for folder in ["home", "home/private"] {
        let access = access_to(&scratch.path().join(folder)).unwrap();
        assert!(access.contains("D:P") && access.matches('(').count() == 2, "{access}");
    }
}
