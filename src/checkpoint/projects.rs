//! Saving and removing projects, and telling each peer which of them it may use.

use std::collections::BTreeMap;
use std::path::Path;

use drawbridge_model::limits::{
    MAX_ALLOWED_HOSTS, MAX_PROJECT_DESCRIPTION_BYTES, MAX_PROJECTS, MAX_PROJECTS_PER_PEER,
    MAX_TEST_COMMAND_BYTES,
};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Internet, Problem, Project, ProjectAccess, ProjectId, PublicKey, RequestId, Text, Timestamp,
};
use drawbridge_screen as screen;
use drawbridge_screen::Screen;
use drawbridge_store::AuditEvent;

use crate::clearance::Basis;
use crate::{Approved, Checkpoint, Cleared, ToPeer};

impl Checkpoint {
    pub fn projects(&self) -> &[Project] {
        &self.authority().projects
    }

    pub fn project(&self, id: ProjectId) -> Option<&Project> {
        self.projects().iter().find(|project| project.id == id)
    }

    pub fn projects_readable_by(&self, peer: PublicKey) -> impl Iterator<Item = &Project> {
        self.projects().iter().filter(move |project| project.is_readable_by(peer))
    }

    /// The readable projects that the peer may be told of. An unverified inviter is not told of
    /// those chosen on its Join card.
    pub fn projects_listed_for(&self, key: PublicKey) -> impl Iterator<Item = &Project> {
        let peer = self.peer(key);
        self.projects_readable_by(key)
            .filter(move |project| peer.is_some_and(|peer| peer.is_told_of(project.id)))
    }

    /// The names and descriptions that are shared with a peer. The touch that saved each project
    /// cleared them.
    pub fn project_list_for(&self, peer: PublicKey) -> Cleared<ToPeer> {
        let projects = self
            .projects_listed_for(peer)
            .map(|project| project.as_offered(project.takes_tasks_from(peer)));
        let message = Message::Projects { id: RequestId::random(), projects: projects.collect() };
        Cleared::new(ToPeer::new(peer, message), Basis::Touch)
    }

    pub(super) fn shares_path(&self, peer: PublicKey, path: &str) -> bool {
        self.projects_readable_by(peer).any(|project| Path::new(path).starts_with(&project.folder))
    }

    pub(super) fn check_project(&self, project: &Project) -> Result<(), Problem> {
        let others = || self.projects().iter().filter(|other| other.id != project.id);
        if others().count() >= MAX_PROJECTS {
            return refuse(format!("There are {MAX_PROJECTS} projects already. Remove one first."));
        }
        check_texts(project)?;
        for id in project.teams.keys() {
            let team =
                self.team(*id).filter(|team| team.is_joined).ok_or(Problem::UnknownTeam)?.name();
            let clashes =
                |other: &Project| other.name == project.name || other.folder == project.folder;
            if others().any(|other| other.teams.contains_key(id) && clashes(other)) {
                return refuse(format!(
                    "The team {team} already has a project with that name or that folder."
                ));
            }
        }
        for (&key, &access) in &project.peers {
            let peer = &self.peer(key).ok_or(Problem::NotPaired)?.name;
            if access == ProjectAccess::NotShared {
                continue;
            }
            let shared: Vec<_> =
                others().filter(|other| other.access_of(key) != ProjectAccess::NotShared).collect();
            let has_same_name = |other: &&Project| {
                other.name == project.name
                    && other.is_readable_by(key)
                    && project.is_readable_by(key)
            };
            if shared.iter().any(has_same_name) {
                return refuse(format!(
                    "{peer} already has a project of that name. Choose another."
                ));
            } else if let Some(other) = shared.iter().find(|other| other.folder == project.folder) {
                let name = &other.name;
                return refuse(format!(
                    "{peer} already has that folder as {name}. Edit that project."
                ));
            } else if shared.len() >= MAX_PROJECTS_PER_PEER
                && self.project(project.id).is_none_or(|old| !old.peers.contains_key(&key))
            {
                return refuse(format!(
                    "Share at most {MAX_PROJECTS_PER_PEER} projects with {peer}."
                ));
            }
        }
        Ok(())
    }

    /// Replaces the project, or removes it if `new` is `None`.
    pub(super) fn replace_project(
        &mut self,
        id: ProjectId,
        new: Option<Project>,
        now: Timestamp,
    ) -> Approved {
        let old = self.project(id).cloned();
        let new = new.map(|project| Project { through_teams: BTreeMap::new(), ..project });
        let (event, what) = match &new {
            Some(project) => (
                AuditEvent::new("project_saved").detail(audit_detail(project)),
                format!("Saved the project {}", project.name),
            ),
            None => (AuditEvent::new("project_removed").detail(id), "Removed a project".to_owned()),
        };
        let is_removed = new.is_none();
        if old.as_ref().map(|old| &old.folder) != new.as_ref().map(|new| &new.folder) {
            self.authority_mut().harmless.remove(&id);
        }
        let projects = &mut self.authority_mut().projects;
        match projects.iter().position(|project| project.id == id) {
            Some(index) => drop(projects.splice(index..=index, new)),
            None => projects.extend(new),
        }
        self.record_change(event, what, now);
        let mut peers = self.apply_team_settings(now);
        let new = self.project(id).cloned();
        for peer in &mut self.authority_mut().peers {
            let key = peer.key;
            let readable_folder = |project: &Option<Project>| {
                project
                    .as_ref()
                    .filter(|project| project.is_readable_by(key))
                    .map(|project| project.folder.clone())
            };
            if readable_folder(&old).is_some() && readable_folder(&old) != readable_folder(&new) {
                peer.narrowed_at = Some(now);
            }
            let has_access = |project: &Project| project.access_of(key) != ProjectAccess::NotShared;
            peers.extend(
                (old.iter().chain(&new).any(has_access) && !peers.contains(&key)).then_some(key),
            );
        }
        Approved::Project { peers, is_removed }
    }
}

fn check_texts(project: &Project) -> Result<(), Problem> {
    let Project { name, description, test_command, internet, .. } = project;
    let is_folder_name = !matches!(name.as_str(), "" | "." | "..") && !name.contains(['/', '\\']);
    let test_command = test_command.as_deref();
    let is_command = |command: &str| {
        Text::from_unchecked(command.to_owned()).is_plain_within(MAX_TEST_COMMAND_BYTES)
    };
    let shown_to_peers = [name, description, test_command.unwrap_or_default()];
    if !is_folder_name {
        refuse("Give it a name with no slash in it, because paths start with the name.".to_owned())
    } else if !project.as_offered(false).is_within_limits() {
        refuse(format!(
            "The name and the description must each be one short line (limit for the description: \
             {MAX_PROJECT_DESCRIPTION_BYTES} bytes)."
        ))
    } else if !test_command.is_none_or(is_command) {
        refuse(format!(
            "The test command is too long (limit: {} KiB). Put it in a script.",
            MAX_TEST_COMMAND_BYTES / 1024
        ))
    } else if !screen::flags(&[Screen::HoldsSecret], &shown_to_peers).is_empty() {
        refuse(
            "The name, the description or the test command seems to contain a secret. Peers see all \
             three, so leave it out."
                .to_owned(),
        )
    } else if let Internet::Hosts(hosts) = internet {
        check_hosts(hosts)
    } else {
        Ok(())
    }
}

fn check_hosts(hosts: &[String]) -> Result<(), Problem> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    };
    let is_host = |host: &&String| {
        let name = host.strip_prefix("*.").unwrap_or(host);
        let is_address = name.ends_with(|last: char| last.is_ascii_digit());
        name.contains('.') && name.split('.').all(is_label) && !is_address
    };
    if !(1..=MAX_ALLOWED_HOSTS).contains(&hosts.len()) {
        return refuse(format!("List 1 to {MAX_ALLOWED_HOSTS} hosts, or turn the internet off."));
    }
    match hosts.iter().find(|host| !is_host(host)) {
        Some(host) => refuse(format!(
            "{host:?} is not a host name. Write names such as example.org or *.example.org, with no \
             port or path."
        )),
        None => Ok(()),
    }
}

/// Describes a project for the audit log, which must contain no paths and no text.
fn audit_detail(project: &Project) -> String {
    let Project { id, own_copy, commands, reads_repository, peers, teams, .. } = project;
    let internet = match project.internet {
        Internet::Off => "off",
        Internet::Hosts(_) => "hosts",
        Internet::All => "all",
    };
    format!(
        "{id} peers={} teams={} own_copy={own_copy} commands={commands} internet={internet} \
         reads_repository={reads_repository}",
        peers.len(),
        teams.len()
    )
}

fn refuse(cause: String) -> Result<(), Problem> {
    Err(Problem::BadProject(cause))
}
