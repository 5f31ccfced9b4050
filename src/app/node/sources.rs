//! Checks an answer's sources on the disk before it is submitted.

use drawbridge_exchange::projects;
use drawbridge_exchange::requests::question::Answer;
use drawbridge_files::check_sources;
use drawbridge_model::{Problem, RequestId, SourceCheck, Sources};

use super::Node;
use super::blocking::blocking;

impl Node {
    pub(super) async fn checked_answer(
        &self,
        id: RequestId,
        text: String,
        sources: Option<Vec<String>>,
    ) -> Result<Answer, Problem> {
        let sources: Sources = sources.unwrap_or_default().try_into()?;
        let answer = Answer { text: text.try_into()?, sources, checks: Vec::new() };
        if answer.sources.iter().next().is_none() {
            return Ok(answer);
        }
        let folders = self.read(move |state| Ok(projects::folders_for_sources(state, id))).await?;
        let Some((shares, project)) = folders else { return Ok(answer) };
        let check = move || {
            let checks = check_sources(&shares, project.as_deref(), &answer.sources);
            let is_any_checked = checks.iter().any(|check| *check != SourceCheck::NotChecked);
            Answer { checks: if is_any_checked { checks } else { Vec::new() }, ..answer }
        };
        Ok(blocking(check).await)
    }
}
