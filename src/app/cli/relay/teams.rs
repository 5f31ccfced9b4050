//! The teams whose members a relay admits. Each has a file with its roster, which holds no names.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use anyhow::Context;
use drawbridge_model::team::{Roster, TeamId};
use drawbridge_platform::{Home, create_private_folder, replace_file};
use drawbridge_relay::{AdmittedKeys, Key};
use tokio::sync::{mpsc, watch};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The limit on rosters kept in memory. They are also kept for teams that are not admitted, so that
/// admitting one works at once.
const MAX_REMEMBERED: usize = 64;

pub struct AdmittedTeams(PathBuf);

impl AdmittedTeams {
    pub fn of(home: &Home) -> Self {
        Self(home.path().join("relay").join("teams"))
    }

    pub fn allow(&self, id: TeamId) -> anyhow::Result<()> {
        let create = || {
            self.0.parent().map_or(Ok(()), create_private_folder)?;
            create_private_folder(&self.0)?;
            if self.path_of(id).exists() { Ok(()) } else { self.write(&Roster::empty(id)) }
        };
        create()
            .with_context(|| format!("Cannot write to {}. Check its permissions", self.0.display()))
    }

    pub fn remove(&self, id: TeamId) -> anyhow::Result<()> {
        fs::remove_file(self.path_of(id))
            .context("Cannot remove that team. `relay list` shows those that are admitted")
    }

    /// The rosters of the admitted teams. A file that cannot be read admits nobody.
    pub fn read(&self) -> Vec<Roster> {
        self.ids().into_iter().filter_map(|id| self.read_one(id)).collect()
    }

    /// Keeps `admitted` equal to the keys in `listed` plus the members of these teams. `parts`
    /// brings the partial rosters that computers send to the relay.
    pub async fn follow(
        self,
        mut listed: AdmittedKeys,
        mut parts: mpsc::Receiver<Vec<u8>>,
        admitted: watch::Sender<HashSet<Key>>,
    ) -> Infallible {
        let mut known = BTreeMap::<TeamId, Roster>::new();
        let mut ticks = tokio::time::interval(POLL_INTERVAL);
        let mut members = HashSet::new();
        let mut applied = None;
        loop {
            let ids = self.ids();
            if applied.as_ref() != Some(&ids) {
                members = ids.iter().flat_map(|&id| self.update(id, &mut known)).collect();
                applied = Some(ids);
            }
            let all = &members | &*listed.borrow_and_update();
            if *admitted.borrow() != all {
                admitted.send_replace(all);
            }
            tokio::select! {
                _ = ticks.tick() => {}
                Ok(()) = listed.changed() => {}
                Some(part) = parts.recv() => {
                    if let Ok(part) = serde_json::from_slice::<Roster>(&part)
                        && (known.contains_key(&part.id) || known.len() < MAX_REMEMBERED)
                        && known.entry(part.id).or_insert(Roster::empty(part.id)).merge(&part)
                    {
                        applied = None;
                    }
                }
            }
        }
    }

    /// Merges the `known` roster of a team into the team's file, and returns its members. The
    /// file's roster is the starting point, so that nothing is accepted from an admin whose removal
    /// the file records.
    fn update(&self, id: TeamId, known: &mut BTreeMap<TeamId, Roster>) -> Vec<Key> {
        let Some(mut roster) = self.read_one(id) else { return Vec::new() };
        if known.get(&id).is_some_and(|heard| roster.merge(heard))
            && let Err(error) = self.write(&roster)
        {
            tracing::warn!("Cannot store the roster of the team {id}: {error}");
        }
        let members = roster.members().into_keys().map(|key| Key(key.0.0)).collect();
        known.insert(id, roster);
        members
    }

    fn ids(&self) -> Vec<TeamId> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut ids: Vec<_> = files
            .filter_map(|file| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok())
            .collect();
        ids.sort();
        ids
    }

    fn read_one(&self, id: TeamId) -> Option<Roster> {
        let path = self.path_of(id);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Roster>(&bytes)?));
        read.inspect_err(|error| tracing::warn!("{} admits nobody: {error}", path.display())).ok()
    }

    fn write(&self, roster: &Roster) -> io::Result<()> {
        replace_file(&self.path_of(roster.id), &serde_json::to_vec(roster)?)
    }

    fn path_of(&self, id: TeamId) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
