//! The node's part in waking, played by the test.

use drawbridge_checkpoint::Action;
use drawbridge_model::wire::{AckStatus, Frame, Message};
use drawbridge_model::{
    Bytes, ClientId, Internet, Project, ProjectAccess, ProjectId, RequestId, Rules, RunFailure,
    RunId, TaskChanges, Transcript, WakeAgent, WakeSettings,
};

use super::world::*;
use crate::requests::task::Completion;
use crate::runs::{AgentJob, AgentJobCommand, AgentJobResult, Launch};

pub const FOLDER: &str = "/project";
pub const PROJECT: ProjectId = Bytes([1; 8]);

pub struct Waking {
    pub agent: WakeAgent,
    pub wakes: bool,
    pub checks: bool,
    pub project: Project,
    /// What each peer may do in the project.
    pub access: Option<ProjectAccess>,
}

/// Bob's agent is woken, and each trusts the other.
pub fn waking(change: impl FnOnce(&mut Waking)) -> World {
    let mut world = World::paired(Rules::trusted_teammate());
    world[BOB].set_wake(change);
    world.settle();
    world
}

impl World {
    pub fn asked(&mut self, question: &str) -> RequestId {
        let id = self[ALICE].question(question);
        self.settle();
        id
    }

    /// From Alice, and approved by Bob.
    pub fn task(&mut self, task: &str) -> RequestId {
        let id = self[ALICE].request_task(None, text(task)).unwrap();
        self.settle();
        self[BOB].approve(id);
        self.settle();
        id
    }

    pub fn finished_task(&mut self, changes: TaskChanges) -> RequestId {
        let id = self.task("Fix the build.");
        let (run, _) = self[BOB].run();
        self[BOB].complete_task(Some(run), id, Completion::Done, text("Fixed.")).unwrap();
        self[BOB].end_run(run, Ok(""));
        self[BOB].inspect_changes(changes);
        self.settle();
        id
    }

    pub fn forge(&mut self, from: usize, to: usize, message: Message) -> AckStatus {
        self.inject(from, to, Frame::Message { number: 1, message }).unwrap()
    }
}

impl Computer {
    /// Sets up waking, and the project in which every peer's tasks work.
    pub fn set_wake(&mut self, change: impl FnOnce(&mut Waking)) {
        let project = Project {
            id: PROJECT,
            commands: true,
            internet: Internet::All,
            ..Project::new("project".into(), FOLDER.into())
        };
        let agent = WakeAgent {
            command: "/codex".into(),
            ..WakeAgent::without_command(ClientId::new("codex"))
        };
        let mut waking = Waking {
            agent,
            wakes: true,
            checks: false,
            access: Some(ProjectAccess::ReadAndTasks),
            project,
        };
        change(&mut waking);
        let Waking { agent, wakes, checks, access, mut project } = waking;
        self.touch(Action::SetWake { wake: Some(WakeSettings { agent, wakes, checks }) }).unwrap();
        let peers = self.store.checkpoint.peers().iter();
        project.peers = peers.filter_map(|peer| Some((peer.key, access?))).collect();
        self.touch(Action::SaveProject { project: project.into() }).unwrap();
    }

    /// Makes these the projects that the first peer can only read.
    pub fn share(&mut self, folders: &[impl AsRef<str>]) {
        let peer = self.store.checkpoint.peers()[0].key;
        let old = self.state().projects().iter().filter(|project| project.id != PROJECT);
        let old: Vec<_> = old.map(|project| (project.id, project.folder.clone())).collect();
        for (id, _) in
            old.iter().filter(|(_, folder)| folders.iter().all(|new| new.as_ref() != folder))
        {
            self.touch(Action::RemoveProject { id: *id }).unwrap();
        }
        for folder in folders
            .iter()
            .map(AsRef::as_ref)
            .filter(|new| old.iter().all(|(_, folder)| folder != new))
        {
            let name = folder.rsplit(['/', '\\']).next().unwrap();
            let project = Project {
                peers: [(peer, ProjectAccess::Read)].into(),
                ..Project::new(name.into(), folder.into())
            };
            self.touch(Action::SaveProject { project: project.into() }).unwrap();
        }
    }

    /// What is started now, apart from tidying up, and what is stopped.
    pub fn agent_commands(&mut self) -> (Vec<(RunId, AgentJob)>, Vec<RunId>) {
        let (mut started, mut stopped) = (Vec::new(), Vec::new());
        for command in self.poll_agent_jobs() {
            match command {
                AgentJobCommand::Start { id, job: AgentJob::RemoveFolder, .. } => {
                    self.finish_agent_job(id, AgentJobResult::Removed)
                }
                AgentJobCommand::Start { id, job, .. } => started.push((id, job)),
                AgentJobCommand::Stop(id) => stopped.push(id),
            }
        }
        (started, stopped)
    }

    pub fn starts_nothing(&mut self) -> bool {
        self.agent_commands().0.is_empty()
    }

    #[track_caller]
    pub fn agent_job(&mut self) -> (RunId, AgentJob) {
        let (mut started, _) = self.agent_commands();
        assert_eq!(started.len(), 1);
        started.remove(0)
    }

    #[track_caller]
    pub fn run(&mut self) -> (RunId, Launch) {
        let (id, AgentJob::Run(launch)) = self.agent_job() else { panic!("not a run") };
        (id, *launch)
    }

    pub fn end_run(&mut self, run: RunId, words: Result<&str, RunFailure>) {
        let mut transcript = Transcript::default();
        transcript.session = Some("session".to_owned());
        self.finish_agent_job(run, AgentJobResult::Ran(words.map(str::to_owned), transcript));
    }

    #[track_caller]
    pub fn inspect_changes(&mut self, changes: TaskChanges) {
        let (id, AgentJob::InspectChanges(_)) = self.agent_job() else {
            panic!("not an inspection")
        };
        self.finish_agent_job(id, AgentJobResult::Inspected(Ok(changes)));
    }

    pub fn flagged(&self) -> Vec<String> {
        self.cards().into_iter().flat_map(|card| card.flags).map(|flag| flag.rule).collect()
    }

    /// All that an agent is given of a request of its own.
    pub fn result(&mut self, id: RequestId) -> serde_json::Value {
        serde_json::json!(self.for_agent().report(id, 0).unwrap())
    }
}
