//! The engines that are built into the binary.

use std::sync::Arc;
use std::time::Instant;

use drawbridge_screen::SecretReader;

use super::project::Projects;
use super::source::TreeHits;
use super::taint::Taint;
use super::{Engine, EngineFailure, EngineName, Hit, Hits, SourceFile};

struct Secrets;

/// An engine that reports one of the lists in a file's [`TreeHits`], which the function selects.
struct TreeEngine(EngineName, fn(&TreeHits) -> &Vec<Hit>);

pub fn all(projects: &Arc<Projects>) -> Vec<Arc<dyn Engine>> {
    vec![
        Arc::new(Secrets),
        Arc::new(TreeEngine(EngineName::Syntax, |tree_hits| &tree_hits.syntax_errors)),
        Arc::new(TreeEngine(EngineName::Rules, |tree_hits| &tree_hits.faults)),
        Arc::new(Taint(projects.clone())),
    ]
}

impl Engine for Secrets {
    fn name(&self) -> EngineName {
        EngineName::Secrets
    }

    fn takes(&self, _: &SourceFile) -> bool {
        true
    }

    /// Nothing is cached, because scanning the text takes no longer than a cache look-up.
    fn context(&self, _: &[&SourceFile]) -> Option<String> {
        None
    }

    fn examine(&self, sources: &[&SourceFile], _: Instant) -> Hits {
        let mut reader = SecretReader::for_few_texts();
        let hits = sources.iter().map(|source| {
            let mut hits = Vec::new();
            let read = reader.read(source.text.as_bytes(), |secret| {
                hits.push(Hit {
                    line: secret.line,
                    column: secret.column,
                    ..Hit::of_screen_finding(secret.into())
                });
            });
            read.map(|()| hits).map_err(EngineFailure::crashed)
        });
        hits.collect()
    }
}

impl Engine for TreeEngine {
    fn name(&self) -> EngineName {
        self.0
    }

    fn takes(&self, source: &SourceFile) -> bool {
        source.language.is_some() && (source.is_exact || self.0 != EngineName::Syntax)
    }

    fn context(&self, _: &[&SourceFile]) -> Option<String> {
        Some(String::new())
    }

    fn examine(&self, sources: &[&SourceFile], deadline: Instant) -> Hits {
        sources.iter().map(|source| Ok(self.1(source.tree_hits(deadline)?).clone())).collect()
    }
}
