//! A report as SARIF 2.1.0, which code hosts and editors show.

use std::path::Path;

use drawbridge_gate::{CodeFinding, CodeLocation, EngineReport, GateVerdict};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Report;

impl Report {
    pub fn sarif(&self) -> Value {
        let findings = &self.review.findings;
        let rules: IndexMap<_, _> =
            findings.iter().map(|finding| (&finding.rule_id, finding)).collect();
        let rules = rules.values().map(|CodeFinding { rule_id, engine, cwe, remediation, .. }| {
            let cwe = cwe.iter().map(|cwe| format!("external/cwe/{}", cwe.to_lowercase()));
            let tags: Vec<_> = [engine.to_string()].into_iter().chain(cwe).collect();
            json!({ "id": rule_id, "help": { "text": remediation }, "properties": { "tags": tags } })
        });
        let notices = self.notices().into_iter();
        let notices =
            notices.map(|text| json!({ "level": "warning", "message": { "text": text } }));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "Drawbridge",
                    "version": crate::update::version(),
                    "rules": Vec::from_iter(rules),
                } },
                "invocations": [{
                    "executionSuccessful": self.unread.is_empty() && !self.review.engines.iter().any(EngineReport::has_failed),
                    "toolExecutionNotifications": Vec::from_iter(notices),
                }],
                "columnKind": "unicodeCodePoints",
                "results": Vec::from_iter(findings.iter().map(result)),
            }],
        })
    }
}

fn result(finding: &CodeFinding) -> Value {
    let CodeFinding { id, engine, file, line, column, rule_id, severity, confidence, .. } = finding;
    let CodeFinding { message, remediation, evidence, cwe, verdict, inside, .. } = finding;
    // A line number inside an archive member is not a line of the file.
    let (line, column, location) = match inside {
        Some(member) => (1, 1, format!(" It is in {member}, line {line}.")),
        None => (*line, *column, String::new()),
    };
    let level = match verdict {
        GateVerdict::Block => "error",
        GateVerdict::Warn => "warning",
        GateVerdict::Allow => "note",
    };
    let mut result = json!({
        "ruleId": rule_id,
        "level": level,
        "message": { "text": format!("{message}{location} {remediation}") },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri_of(file) },
            "region": { "startLine": line, "startColumn": column, "snippet": { "text": evidence } },
        } }],
        "partialFingerprints": { "drawbridge/v1": id },
        "properties": { "engine": engine, "severity": severity, "confidence": confidence, "cwe": cwe },
    });
    if !finding.flow.is_empty() {
        let steps = finding.flow.iter().map(|step| json!({ "location": location_of(step) }));
        result["codeFlows"] = json!([{ "threadFlows": [{ "locations": Vec::from_iter(steps) }] }]);
    }
    if !finding.callers.is_empty() {
        result["relatedLocations"] = finding.callers.iter().map(location_of).collect();
    }
    result
}

/// A SARIF location. Its file is relative to the project, which need not be the folder that was
/// scanned.
fn location_of(CodeLocation { file, line, code, .. }: &CodeLocation) -> Value {
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri_of(file), "uriBaseId": "SRCROOT" },
        "region": { "startLine": line, "snippet": { "text": code } },
    } })
}

fn uri_of(file: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let path = percent_encoding::utf8_percent_encode(path.trim_start_matches("./"), ESCAPED);
    match Path::new(file).is_absolute() {
        true => format!("file:///{}", path.to_string().trim_start_matches('/')),
        false => path.to_string(),
    }
}
