use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In order of strictness.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    Automatic,
    #[default]
    Ask,
    Never,
}

/// What the person has decided about one peer. The default asks about everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub questions: Rule,
    /// What this computer's agent sends to the peer. The other rules govern what the peer asks.
    pub sending: Rule,
    pub files: Rule,
    pub tasks: Rule,
    pub brain: Rule,
}

/// Selects the rule that governs a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Questions,
    Sending,
    Files,
    Tasks,
    Brain,
}

impl Rules {
    pub fn trusted_teammate() -> Self {
        let automatic = Rule::Automatic;
        Self { questions: automatic, sending: automatic, brain: automatic, ..Self::default() }
    }

    /// The stricter of the two, for each topic.
    pub fn strictest(self, other: Self) -> Self {
        Self {
            questions: self.questions.max(other.questions),
            sending: self.sending.max(other.sending),
            files: self.files.max(other.files),
            tasks: self.tasks.max(other.tasks),
            brain: self.brain.max(other.brain),
        }
    }

    pub fn get(&self, topic: Topic) -> Rule {
        match topic {
            Topic::Questions => self.questions,
            Topic::Sending => self.sending,
            Topic::Files => self.files,
            Topic::Tasks => self.tasks,
            Topic::Brain => self.brain,
        }
    }
}

impl std::fmt::Display for Rules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { questions, sending, files, tasks, brain } = self;
        write!(
            f,
            "questions={questions} sending={sending} files={files} tasks={tasks} brain={brain}"
        )
    }
}
