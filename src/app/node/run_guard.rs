//! The guard of one woken run. The run's hook only forwards each event. The node judges the action,
//! asks the person and records the result.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drawbridge_exchange::runs::ledger;
use drawbridge_exchange::runs::ledger::RunContext;
use drawbridge_gate::{IndexStore, Projects, ResultCache};
use drawbridge_guard::{
    Audit, CodeGuard, DenialId, Denials, Finding, GuardFolder, HeldAction, HoldOutcome, HookAnswer,
    HookEvent, Judge, Judgement, LedgerEntry, Proof, ProofClaim, Reasoning, ToolAction, ToolCall,
    Verdict,
};
use drawbridge_model::guard::ReasoningSource;
use drawbridge_model::limits::MAX_ACTIONS_PER_RUN;
use drawbridge_model::{
    AllowedCommands, Auditor, ClientId, Digest, LineKind, Problem, RequestId, RunFailure, RunFault,
    RunId, Timestamp, Transcript, WakeAgent,
};
use drawbridge_runner as runner;
use drawbridge_runner::RunScope;
use drawbridge_runner::linters::LinterSetup;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::Node;
use super::blocking::blocking;
use super::woken_gate::WokenGate;

pub struct RunGuard {
    node: Node,
    pub(super) run: (RequestId, RunId),
    client: ClientId,
    /// Whether the person allowed commands. The guard's scope may allow them anyway, for a client
    /// that needs them to read files.
    commands: bool,
    judge: Judge,
    /// The folder that the person shared, even if the run works in a copy.
    project: PathBuf,
    /// The results of the code gate's engines.
    cache: ResultCache,
    /// The critic's verdicts.
    verdicts: ResultCache,
    /// The earlier content of the files that unfinished calls are changing.
    pending: ResultCache,
    index: IndexStore,
    transcript: watch::Receiver<Transcript>,
    record: Arc<Mutex<RunRecord>>,
    judging_slots: Arc<Semaphore>,
}

type JudgingSlot = Arc<OwnedSemaphorePermit>;

#[derive(Default)]
struct RunRecord {
    /// Whether the client has called the hook at all.
    has_hook: bool,
    proofs: VecDeque<Proof>,
    /// The calls that were let through, and whose end has not been reported.
    running: VecDeque<Digest>,
    unapproved_holds: usize,
    commands: AllowedCommands,
    snapshot_bytes: usize,
    actions: usize,
}

const JUDGED_AT_ONCE: usize = 2;
/// The limit for all of a run's snapshots together.
const MAX_SNAPSHOT_BYTES: usize = 32 * 1024 * 1024;
/// A smaller snapshot counts as this much.
const MIN_SNAPSHOT_BYTES: usize = 8 * 1024;
const MAX_REMEMBERED: usize = 64;
/// After this many holds that the person did not approve, the run gets no more cards.
const MAX_UNAPPROVED_HOLDS: usize = 10;
const NO_CARD: &str = "Your person cannot be asked: the action is too large for a card, this run \
    has had too many cards, or the disk is full. Go on without it.";

impl RunGuard {
    pub(super) fn new(
        node: &Node,
        run: (RequestId, RunId),
        agent: &WakeAgent,
        scope: &RunScope,
        state: &Path,
        logins: Vec<PathBuf>,
        transcript: watch::Receiver<Transcript>,
    ) -> Arc<Self> {
        let (guard_scope, home) = runner::guard_scope(agent, scope, state, logins);
        let record = Arc::<Mutex<RunRecord>>::default();
        let shared_record = record.clone();
        let judge = Judge {
            home,
            data_folder: node.0.real_home.path().to_owned(),
            scope: Some(guard_scope.into()),
            proofs: Arc::new(move || lock(&shared_record).proofs.iter().cloned().collect()),
            exceptions: Arc::new(Vec::new),
            environment: Arc::default(),
        };
        let judging_slots = Semaphore::new(JUDGED_AT_ONCE).into();
        let node = node.clone();
        let subfolder = scope.work_folder.strip_prefix(scope.top_folder()).unwrap_or(Path::new(""));
        let top = scope.copy.as_ref().map_or(scope.top_folder(), |copy| &copy.original);
        let cache = ResultCache::in_memory();
        let pending = ResultCache::in_memory();
        Arc::new(Self {
            node,
            run,
            client: agent.client,
            commands: scope.commands,
            judge,
            project: top.join(subfolder).components().collect(),
            cache,
            verdicts: ResultCache::in_memory(),
            pending,
            index: IndexStore::Memory(Arc::default()),
            transcript,
            record,
            judging_slots,
        })
    }

    pub async fn handle(&self, event: HookEvent) -> Result<HookAnswer, Problem> {
        lock(&self.record).has_hook = true;
        match event {
            HookEvent::Before(call) => return self.decide(call).await,
            HookEvent::After { call, succeeded } => return self.observe(call, succeeded).await,
            HookEvent::SessionStart | HookEvent::Stop | HookEvent::Other => {}
        }
        Ok(HookAnswer::Pass)
    }

    /// Records a proof that the agent submits. Only a backup can be checked, so any other counts as
    /// self-reported.
    pub fn record_claim(&self, claim: ProofClaim) {
        let kind = claim.kind();
        self.remember(match claim {
            ProofClaim::DryRun { of: target }
            | ProofClaim::Snapshot { target, .. }
            | ProofClaim::RollbackPlan { target, .. } => ProofClaim::SelfReported { kind, target },
            ProofClaim::Backup { .. } | ProofClaim::SelfReported { .. } => claim,
        });
    }

    /// Completes only if a preset's model produces output before its hook has reported the start of
    /// the session. Clients can skip a hook silently, for example if a managed setting or a new
    /// version rejects it.
    pub(super) async fn detect_missing_hook(&self) -> RunFailure {
        let has_model_output = |transcript: &Transcript| {
            let mut kinds = transcript.lines().map(|line| line.kind);
            kinds.any(|kind| matches!(kind, LineKind::Said | LineKind::Thought | LineKind::Action))
        };
        let has_model_output = self.transcript.clone().wait_for(has_model_output).await.is_ok();
        if !has_model_output || self.client.is_custom() || lock(&self.record).has_hook {
            return std::future::pending().await;
        }
        RunFault::NoSandbox.because(format!(
            "{} did not run the guard's hook, so it was stopped. Check that no managed setting \
             switches hooks off, and upgrade Drawbridge.",
            drawbridge_clients::name_of(self.client)
        ))
    }

    pub(super) fn take_commands(&self) -> AllowedCommands {
        std::mem::take(&mut lock(&self.record).commands)
    }

    /// Judges an action before it runs, asks the person if it is held, and records the result.
    async fn decide(&self, mut call: ToolCall) -> Result<HookAnswer, Problem> {
        // Count the action first, so that it counts even if the caller does not wait for the
        // answer.
        let actions = increment(&mut lock(&self.record).actions);
        if actions > MAX_ACTIONS_PER_RUN {
            return Err(Problem::TooManyActions);
        }
        let context = self.context().await?;
        self.note_command(&call, false);
        call.task = context.task.clone();
        call.reasoning = self.latest_thought().unwrap_or_else(|| as_asserted(call.reasoning));
        let slot = self.take_slot().await?;
        let code = self.code_guard(&context);
        let held_slot = slot.clone();
        let denials = self.denials();
        let (call, mut judgement) = blocking(move || {
            let mut judgement = code.judge.judge(&call);
            let _slot = held_slot;
            code.before("", &call, &mut judgement);
            denials.apply_to(&call, &mut judgement, |_| Vec::new());
            (call, judgement)
        })
        .await;
        if let Some(finding) = self.audit(&call, &judgement, &context, slot).await {
            judgement.add(finding);
        }
        let judgement = self.save_snapshots(judgement).await;
        let mut entry = LedgerEntry::of(&call, &judgement);
        let timeline = context.conversation;
        if entry.verdict == Verdict::Hold {
            let withdrawn = LedgerEntry { outcome: Some(HoldOutcome::Withdrawn), ..entry.clone() };
            let begun = timeline.clone();
            let client = timeline.client.clone();
            let note =
                self.node.on_drop(move |exchange| drop(exchange.record_action(begun, &withdrawn)));
            let held = judgement.held_action(&call, client, timeline.id.clone());
            let denials = self.denials();
            let asked = call.clone();
            let denial = blocking(move || denials.add_for_card(&asked, &judgement)).await;
            entry.outcome = Some(self.ask(HeldAction { woken: true, ..held }, denial.ok()).await?);
            note.cancel();
        }
        let answer = entry.answer(NO_CARD);
        self.node.run(move |exchange| exchange.record_action(timeline, &entry)).await?;
        if matches!(answer, HookAnswer::Pass | HookAnswer::Warn(_)) {
            self.note_command(&call, true);
            push_and_drop_oldest(&mut lock(&self.record).running, fingerprint(&call));
        }
        Ok(answer)
    }

    /// Waits for one of the slots that limit concurrent judging. A blocking job keeps its slot
    /// until it ends, so a caller gains nothing by disconnecting and calling again.
    async fn take_slot(&self) -> Result<JudgingSlot, Problem> {
        let slot = self.judging_slots.clone().acquire_owned().await;
        slot.map(Arc::new).map_err(|_| Problem::RunOver)
    }

    /// Only a task that works in place gets snapshots, since a copy leaves the originals untouched.
    /// The snapshots' total size is limited, so that a run cannot push the person's other snapshots
    /// out of the store.
    async fn save_snapshots(&self, mut judgement: Judgement) -> Judgement {
        let in_place = self.judge.scope.as_ref().is_some_and(|scope| {
            scope.copy_on_host.is_none() && scope.project.as_ref() == Some(&scope.work_folder)
        });
        if !in_place {
            return judgement;
        }
        judgement.originals.retain(|(path, content)| {
            let spent = &mut lock(&self.record).snapshot_bytes;
            *spent = spent.saturating_add(content.len().max(MIN_SNAPSHOT_BYTES));
            if *spent > MAX_SNAPSHOT_BYTES {
                let cause = format!(
                    "this run has used its {} MiB for snapshots",
                    MAX_SNAPSHOT_BYTES / (1024 * 1024)
                );
                judgement.unsaved.push((path.clone(), cause));
            }
            *spent <= MAX_SNAPSHOT_BYTES
        });
        let folder = GuardFolder::of(&self.node.0.home);
        blocking(move || {
            folder.save_snapshots(&mut judgement);
            judgement
        })
        .await
    }

    /// Asks the auditor, if one is set and the action is due for its review.
    async fn audit(
        &self,
        call: &ToolCall,
        judgement: &Judgement,
        context: &RunContext,
        slot: JudgingSlot,
    ) -> Option<Finding> {
        let auditor = context.auditor.clone().filter(|_| Audit::is_due(call, judgement))?;
        let timeout = context.timeout;
        let data_folder = self.node.0.real_home.path();
        Audit::finding(match (Audit::of(call), auditor) {
            (Err(cause), _) => Err(cause),
            (Ok(audit), Auditor::Endpoint(endpoint)) => {
                blocking(move || {
                    let _slot = slot;
                    audit.ask(&endpoint, timeout)
                })
                .await
            }
            (Ok(audit), Auditor::Agent {}) => {
                runner::ask_agent(context.agent.clone(), data_folder, audit, timeout).await
            }
        })
    }

    /// The actions that were denied for this request. Each turn of a task is a run of its own, and
    /// a denial lasts for them all.
    fn denials(&self) -> Denials {
        GuardFolder::of(&self.node.0.home).denials(&self.run.0.to_string())
    }

    /// Asks the person with a card. A denial is stored beforehand, and removed unless the outcome
    /// is a denial. If it could not be stored, there is no card.
    async fn ask(
        &self,
        held: HeldAction,
        denial: Option<DenialId>,
    ) -> Result<HoldOutcome, Problem> {
        let Some(denial) = denial else { return Ok(HoldOutcome::NoCard) };
        // Count the hold beforehand, because this function never resumes if the caller disconnects.
        let unapproved_holds = increment(&mut lock(&self.record).unapproved_holds);
        let outcome = match unapproved_holds > MAX_UNAPPROVED_HOLDS {
            true => HoldOutcome::NoCard,
            false => self.node.hold(held, Some(self.run.0)).await?,
        };
        if !outcome.is_denial() {
            self.denials().remove(denial);
        }
        lock(&self.record).unapproved_holds -=
            usize::from(matches!(outcome, HoldOutcome::Released | HoldOutcome::NoCard));
        Ok(outcome)
    }

    /// Handles the end of an action: records what it proves, and checks the code that it wrote.
    async fn observe(&self, call: ToolCall, succeeded: bool) -> Result<HookAnswer, Problem> {
        let was_let_through = {
            let running = &mut lock(&self.record).running;
            let wanted = fingerprint(&call);
            running
                .iter()
                .position(|running_call| *running_call == wanted)
                .and_then(|at| running.remove(at))
                .is_some()
        };
        // A custom command reports on its own actions, so its claim of success is not trusted.
        let succeeded = succeeded && was_let_through && !self.client.is_custom();
        let context = self.context().await?;
        let code = self.code_guard(&context);
        let slot = self.take_slot().await;
        let setup =
            LinterSetup::for_run(context.gate.engines, self.commands, &self.judge.data_folder);
        let (claims, entry) = blocking(move || {
            let claims = code.judge.claims(&call, succeeded);
            let _slot = slot;
            let found = was_let_through.then(|| code.after("", &call, || setup.engines()));
            (claims, found.flatten().map(|judgement| LedgerEntry::of_written(&call, &judgement)))
        })
        .await;
        claims.into_iter().for_each(|claim| self.remember(claim));
        let Some(entry) = entry else { return Ok(HookAnswer::Pass) };
        let answer = entry.answer(NO_CARD);
        self.node.run(move |exchange| exchange.record_action(context.conversation, &entry)).await?;
        Ok(answer)
    }

    async fn context(&self) -> Result<RunContext, Problem> {
        let (request, run) = self.run;
        self.node
            .run(move |exchange| {
                ledger::run_context(exchange.state(), exchange.speaker(Some(run)), request)
            })
            .await
    }

    fn code_guard(&self, context: &RunContext) -> CodeGuard {
        let chosen = WokenGate {
            settings: context.gate.clone(),
            agent: Some(context.agent.clone()),
            is_paused: false,
        };
        let mut gate =
            chosen.gate(self.project.clone(), &self.judge.data_folder, self.verdicts.clone());
        gate.cache = Some(self.cache.clone());
        let gate = gate.in_projects(Projects::new(self.index.clone()));
        CodeGuard { judge: self.judge.clone(), gate, pending: self.pending.clone(), cipher: None }
    }

    fn note_command(&self, call: &ToolCall, is_allowed: bool) {
        if let ToolAction::Command(command) = &call.action {
            lock(&self.record).commands.note(command, is_allowed);
        }
    }

    fn remember(&self, claim: ProofClaim) {
        let proofs = &mut lock(&self.record).proofs;
        proofs.retain(|proof| proof.claim != claim);
        push_and_drop_oldest(proofs, Proof { at: Timestamp::now(), claim });
    }

    /// The model's reasoning since the last tool result. Event streams give reasoning only as a
    /// summary.
    fn latest_thought(&self) -> Option<Reasoning> {
        let transcript = self.transcript.borrow();
        let since_a_result =
            transcript.lines().rev().take_while(|line| line.kind != LineKind::Result);
        let thought = since_a_result.into_iter().find(|line| line.kind == LineKind::Thought)?;
        Some(Reasoning { source: ReasoningSource::Summary, text: thought.text.clone() })
    }
}

/// Labels the reasoning as the agent's own assertion, whatever source the caller claimed.
fn as_asserted(Reasoning { text, .. }: Reasoning) -> Reasoning {
    Reasoning {
        source: if text.is_empty() {
            ReasoningSource::Unavailable
        } else {
            ReasoningSource::Asserted
        },
        text,
    }
}

fn fingerprint(call: &ToolCall) -> Digest {
    Digest::of(format!("{:?} {}", call.id, call.action.text()).as_bytes())
}

fn increment(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

fn push_and_drop_oldest<T>(queue: &mut VecDeque<T>, item: T) {
    queue.push_front(item);
    queue.truncate(MAX_REMEMBERED);
}

fn lock(record: &Mutex<RunRecord>) -> MutexGuard<'_, RunRecord> {
    record.lock().unwrap_or_else(PoisonError::into_inner)
}
