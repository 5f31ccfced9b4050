//! The guard of one woken run. Its hook only forwards: the node judges, asks and records.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drawbridge_exchange::RunContext;
use drawbridge_gate::{Gate, ResultCache};
use drawbridge_guard as guard;
use drawbridge_guard::{
    Audit, CodeGuard, DenialId, Denials, Finding, GuardFolder, HeldAction, HoldOutcome, HookAnswer,
    HookEvent, Judge, Judgement, LedgerEntry, Proof, ProofClaim, Reasoning, ToolAction, ToolCall,
    Verdict,
};
use drawbridge_model::guard::ReasoningSource;
use drawbridge_model::limits::MAX_ACTIONS_PER_RUN;
use drawbridge_model::{
    AllowedCommands, Auditor, ClientId, Digest, LineKind, Problem, RequestId, RunFailure, RunFault,
    RunId, Timestamp, Transcript,
};
use drawbridge_runner as runner;
use drawbridge_runner::linters::LinterSetup;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::Node;
use super::work::blocking;

pub struct RunGuard {
    node: Node,
    pub(super) run: (RequestId, RunId),
    client: ClientId,
    /// Whether the person allowed them. The scope's own also lets some clients read by commands.
    commands: bool,
    judge: Judge,
    cache: ResultCache,
    pending: ResultCache,
    printed: watch::Receiver<Transcript>,
    memory: Arc<Mutex<Memory>>,
    turns: Arc<Semaphore>,
}

type Turn = Arc<OwnedSemaphorePermit>;

#[derive(Default)]
struct Memory {
    has_hook: bool,
    proofs: VecDeque<Proof>,
    /// The calls that were let through, and whose end has not been reported.
    running: VecDeque<Digest>,
    unreleased: usize,
    commands: AllowedCommands,
    snapshot_bytes: usize,
    actions: usize,
}

const JUDGED_AT_ONCE: usize = 2;
/// For all of a run's snapshots, and what the smallest counts for.
const MAX_SNAPSHOT_BYTES: usize = 32 * 1024 * 1024;
const MIN_SNAPSHOT_BYTES: usize = 8 * 1024;
const MAX_REMEMBERED: usize = 64;
/// After so many, the run has had its share of the person's attention.
const MAX_UNRELEASED: usize = 10;
const NO_CARD: &str = "Your person cannot be asked: it is too large for a card, this run has had \
    too many, or the disk is full. Go on without it.";

impl RunGuard {
    pub(super) fn new(
        node: &Node,
        run: (RequestId, RunId),
        (client, commands): (ClientId, bool),
        (scope, home): (guard::Scope, PathBuf),
        printed: watch::Receiver<Transcript>,
    ) -> Arc<Self> {
        let memory = Arc::<Mutex<Memory>>::default();
        let remembered = memory.clone();
        let judge = Judge {
            home,
            drawbridge: node.0.real_home.path().to_owned(),
            scope: Some(scope.into()),
            proofs: Arc::new(move || lock(&remembered).proofs.iter().cloned().collect()),
        };
        let turns = Semaphore::new(JUDGED_AT_ONCE).into();
        let (node, cache, pending) =
            (node.clone(), ResultCache::in_memory(), ResultCache::in_memory());
        Arc::new(Self {
            node,
            run,
            client,
            commands,
            judge,
            cache,
            pending,
            printed,
            memory,
            turns,
        })
    }

    pub async fn handle(&self, event: HookEvent) -> Result<HookAnswer, Problem> {
        lock(&self.memory).has_hook = true;
        match event {
            HookEvent::Before(call) => return self.decide(call).await,
            HookEvent::After { call, succeeded } => return self.observe(call, succeeded).await,
            HookEvent::SessionStart | HookEvent::Stop | HookEvent::Other => {}
        }
        Ok(HookAnswer::Pass)
    }

    /// Of what the agent itself claims, only a backup can be checked.
    pub fn take_word(&self, claim: ProofClaim) {
        let kind = claim.kind();
        self.remember(match claim {
            ProofClaim::DryRun { of: target }
            | ProofClaim::Snapshot { target, .. }
            | ProofClaim::RollbackPlan { target, .. } => ProofClaim::SelfReported { kind, target },
            ProofClaim::Backup { .. } | ProofClaim::SelfReported { .. } => claim,
        });
    }

    /// Ends only if a preset's model speaks before its hook has reported the start. Clients skip a
    /// hook silently, as when their policy or a new version does not accept it.
    pub(super) async fn found_missing(&self) -> RunFailure {
        let has_spoken = |transcript: &Transcript| {
            let mut kinds = transcript.lines().map(|line| line.kind);
            kinds.any(|kind| matches!(kind, LineKind::Said | LineKind::Thought | LineKind::Action))
        };
        let has_spoken = self.printed.clone().wait_for(has_spoken).await.is_ok();
        if !has_spoken || self.client.is_custom() || lock(&self.memory).has_hook {
            return std::future::pending().await;
        }
        RunFault::NoSandbox.because(format!(
            "{} did not run the guard's hook, so it was stopped. Check that no managed setting \
             switches hooks off, and update Drawbridge.",
            drawbridge_clients::name_of(self.client)
        ))
    }

    pub(super) fn take_commands(&self) -> AllowedCommands {
        std::mem::take(&mut lock(&self.memory).commands)
    }

    async fn decide(&self, mut call: ToolCall) -> Result<HookAnswer, Problem> {
        // Also those for which the caller does not wait.
        let actions = count(&mut lock(&self.memory).actions);
        if actions > MAX_ACTIONS_PER_RUN {
            return Err(Problem::TooManyActions);
        }
        let run = self.run;
        let context = self.node.run(move |exchange| exchange.run_context(run)).await?;
        self.note_command(&call, false);
        call.task = context.task.clone();
        call.reasoning = self.latest_thought().unwrap_or_else(|| asserted(call.reasoning));
        let turn = self.take_turn().await?;
        let (code, held_turn) = (self.code_guard(&context), turn.clone());
        let denials = self.denials();
        let (call, mut judgement) = blocking(move || {
            let (mut judgement, _turn) = (code.judge.judge(&call), held_turn);
            code.before("", &call, &mut judgement);
            denials.uphold(&call, &mut judgement, |_| Vec::new());
            (call, judgement)
        })
        .await;
        if let Some(finding) = self.audit(&call, &judgement, &context, turn).await {
            judgement.add(finding);
        }
        let judgement = self.keep_originals(judgement).await;
        let (mut entry, timeline) = (LedgerEntry::of(&call, &judgement), context.timeline);
        if entry.verdict == Verdict::Hold {
            let withdrawn = LedgerEntry { outcome: Some(HoldOutcome::Withdrawn), ..entry.clone() };
            let (begun, client) = (timeline.clone(), timeline.client.clone());
            let note = self.node.on_leaving(move |it| drop(it.record_action(begun, &withdrawn)));
            let held = judgement.held_action(&call, client, timeline.id.clone());
            let (denials, asked) = (self.denials(), call.clone());
            let denial = blocking(move || denials.add_for_card(&asked, &judgement)).await;
            entry.outcome = Some(self.ask(HeldAction { woken: true, ..held }, denial.ok()).await?);
            note.cancel();
        }
        let answer = entry.answer(NO_CARD);
        self.node.run(move |exchange| exchange.record_action(timeline, &entry)).await?;
        if matches!(answer, HookAnswer::Pass | HookAnswer::Warn(_)) {
            self.note_command(&call, true);
            push(&mut lock(&self.memory).running, fingerprint(&call));
        }
        Ok(answer)
    }

    /// A blocking job keeps its turn to the end, so that hanging up and calling again gains nothing.
    async fn take_turn(&self) -> Result<Turn, Problem> {
        let turn = self.turns.clone().acquire_owned().await;
        turn.map(Arc::new).map_err(|_| Problem::RunOver)
    }

    /// A copy is its own snapshot, and no run may push the person's other snapshots out of the store.
    async fn keep_originals(&self, mut judgement: Judgement) -> Judgement {
        let in_place =
            self.judge.scope.as_ref().is_some_and(|it| it.project.as_ref() == Some(&it.work));
        if !in_place {
            return judgement;
        }
        judgement.originals.retain(|(path, content)| {
            let spent = &mut lock(&self.memory).snapshot_bytes;
            *spent = spent.saturating_add(content.len().max(MIN_SNAPSHOT_BYTES));
            if *spent > MAX_SNAPSHOT_BYTES {
                let cause = "this run has had its 32 MiB of snapshots";
                judgement.unsaved.push((path.clone(), cause.to_owned()));
            }
            *spent <= MAX_SNAPSHOT_BYTES
        });
        let folder = GuardFolder::of(&self.node.0.home);
        blocking(move || {
            folder.keep_originals(&mut judgement);
            judgement
        })
        .await
    }

    async fn audit(
        &self,
        call: &ToolCall,
        judgement: &Judgement,
        context: &RunContext,
        turn: Turn,
    ) -> Option<Finding> {
        let auditor = context.auditor.clone().filter(|_| Audit::is_due(call, judgement))?;
        let (patience, hidden) = (context.patience, self.node.0.real_home.path());
        Audit::finding(match (Audit::of(call), auditor) {
            (Err(cause), _) => Err(cause),
            (Ok(audit), Auditor::Endpoint(it)) => {
                blocking(move || (audit.ask(&it, patience), turn).0).await
            }
            (Ok(audit), Auditor::Agent {}) => {
                runner::audit(context.agent.clone(), hidden, audit, patience).await
            }
        })
    }

    /// Each turn of a task is a run of its own, and a denial lasts for them all.
    fn denials(&self) -> Denials {
        GuardFolder::of(&self.node.0.home).denials(&self.run.0.to_string())
    }

    /// There is no card unless its denial is stored.
    async fn ask(
        &self,
        held: HeldAction,
        denial: Option<DenialId>,
    ) -> Result<HoldOutcome, Problem> {
        let Some(denial) = denial else { return Ok(HoldOutcome::NoCard) };
        // Counted beforehand, since a caller that hangs up never comes back here.
        let unreleased = count(&mut lock(&self.memory).unreleased);
        let outcome = match unreleased > MAX_UNRELEASED {
            true => HoldOutcome::NoCard,
            false => self.node.hold(held, Some(self.run.0)).await?,
        };
        if !outcome.is_denial() {
            self.denials().remove(denial);
        }
        lock(&self.memory).unreleased -=
            usize::from(matches!(outcome, HoldOutcome::Released | HoldOutcome::NoCard));
        Ok(outcome)
    }

    async fn observe(&self, call: ToolCall, succeeded: bool) -> Result<HookAnswer, Problem> {
        let was_let_through = {
            let (running, wanted) = (&mut lock(&self.memory).running, fingerprint(&call));
            running.iter().position(|it| *it == wanted).and_then(|at| running.remove(at)).is_some()
        };
        // A custom command is both the agent and the one who reports.
        let succeeded = succeeded && was_let_through && !self.client.is_custom();
        let run = self.run;
        let context = self.node.run(move |exchange| exchange.run_context(run)).await?;
        let (code, turn) = (self.code_guard(&context), self.take_turn().await);
        let setup =
            LinterSetup::for_run(context.gate.engines, self.commands, &self.judge.drawbridge);
        let (claims, entry) = blocking(move || {
            let (claims, _turn) = (code.judge.claims(&call, succeeded), turn);
            let found = was_let_through.then(|| code.after("", &call, || setup.engines()));
            (claims, found.flatten().map(|judgement| LedgerEntry::of_written(&call, &judgement)))
        })
        .await;
        claims.into_iter().for_each(|claim| self.remember(claim));
        let Some(entry) = entry else { return Ok(HookAnswer::Pass) };
        let answer = entry.answer(NO_CARD);
        self.node.run(move |exchange| exchange.record_action(context.timeline, &entry)).await?;
        Ok(answer)
    }

    fn code_guard(&self, context: &RunContext) -> CodeGuard {
        let gate = Gate::built_in(Some(self.cache.clone()), &context.gate.suppressed);
        CodeGuard { judge: self.judge.clone(), gate, pending: self.pending.clone(), seal: None }
    }

    fn note_command(&self, call: &ToolCall, may_run: bool) {
        if let ToolAction::Command(command) = &call.action {
            lock(&self.memory).commands.note(command, may_run);
        }
    }

    fn remember(&self, claim: ProofClaim) {
        let proofs = &mut lock(&self.memory).proofs;
        proofs.retain(|proof| proof.claim != claim);
        push(proofs, Proof { at: Timestamp::now(), claim });
    }

    /// Both presets' event streams give reasoning only as a summary.
    fn latest_thought(&self) -> Option<Reasoning> {
        let transcript = self.printed.borrow();
        let since_a_result = transcript.lines().rev().take_while(|it| it.kind != LineKind::Result);
        let thought = since_a_result.into_iter().find(|line| line.kind == LineKind::Thought)?;
        Some(Reasoning { source: ReasoningSource::Summary, text: thought.text.clone() })
    }
}

/// Whatever the caller calls it.
fn asserted(Reasoning { text, .. }: Reasoning) -> Reasoning {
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

fn count(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

fn push<T>(queue: &mut VecDeque<T>, item: T) {
    queue.push_front(item);
    queue.truncate(MAX_REMEMBERED);
}

fn lock(memory: &Mutex<Memory>) -> MutexGuard<'_, Memory> {
    memory.lock().unwrap_or_else(PoisonError::into_inner)
}
