//! The result of an audit, as text and as JSON.

use serde::Serialize;
use std::fmt;

/// The number of violations that are listed for each guarantee. All are counted.
const MAX_LISTED_VIOLATIONS: usize = 10;
/// The number of exceptions in the text. The JSON has all.
const MAX_PRINTED_EXCEPTIONS: usize = 50;

#[derive(Serialize)]
pub struct AuditReport {
    /// Whether all guarantees were checked and none is violated.
    pub holds: bool,
    /// The work that prevented quiescence. If there is any, no guarantee was checked.
    pub outstanding: Vec<String>,
    #[serde(rename = "promises")]
    pub guarantees: Vec<GuaranteeResult>,
    /// The keys and orders that the guarantees do not cover, each with the reason.
    pub exceptions: Vec<String>,
}

#[derive(Serialize)]
pub struct GuaranteeResult {
    pub number: usize,
    #[serde(rename = "promise")]
    pub guarantee: &'static str,
    /// What `checked` counts.
    pub unit: &'static str,
    pub checked: u64,
    pub violated: u64,
    pub violations: Vec<Violation>,
}

#[derive(Debug, Serialize)]
pub struct Violation {
    /// The key of an order, product or customer, or the name of a service.
    pub subject: String,
    pub problem: String,
    /// The latest events with that key.
    pub history: Vec<String>,
}

impl AuditReport {
    pub(super) fn from_outstanding(outstanding: Vec<String>) -> Self {
        Self {
            holds: false,
            outstanding,
            guarantees: Vec::new(),
            exceptions: Vec::new(),
        }
    }
}

impl GuaranteeResult {
    pub(super) fn new(number: usize, guarantee: &'static str, unit: &'static str) -> Self {
        Self {
            number,
            guarantee,
            unit,
            checked: 0,
            violated: 0,
            violations: Vec::new(),
        }
    }

    /// Counts one checked item, which violates the guarantee if it has a `problem`.
    pub(super) fn record_check(&mut self, subject: impl fmt::Display, problem: Option<String>) {
        self.checked += 1;
        if let Some(problem) = problem {
            self.record_violation(subject, problem);
        }
    }

    pub(super) fn record_violation(&mut self, subject: impl fmt::Display, problem: String) {
        self.violated += 1;
        if self.violations.len() < MAX_LISTED_VIOLATIONS {
            self.violations.push(Violation {
                subject: subject.to_string(),
                problem,
                history: Vec::new(),
            });
        }
    }
}

impl fmt::Display for GuaranteeResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = if self.violated == 0 { "ok" } else { "FAILED" };
        write!(f, "{status:<6} {}. {:<65} ", self.number, self.guarantee)?;
        write!(f, "{} {}", self.checked, self.unit)?;
        if self.violated > 0 {
            write!(f, ", {} violations", self.violated)?;
        }
        for violation in &self.violations {
            write!(f, "\n         {}: {}", violation.subject, violation.problem)?;
            for line in &violation.history {
                write!(f, "\n           {line}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.outstanding.is_empty() {
            let outstanding = self.outstanding.join("\n  ");
            return write!(f, "The system did not become quiescent:\n  {outstanding}");
        }
        for guarantee in &self.guarantees {
            writeln!(f, "{guarantee}")?;
        }
        for exception in self.exceptions.iter().take(MAX_PRINTED_EXCEPTIONS) {
            writeln!(f, "Not covered: {exception}")?;
        }
        if self.exceptions.len() > MAX_PRINTED_EXCEPTIONS {
            let remaining = self.exceptions.len() - MAX_PRINTED_EXCEPTIONS;
            writeln!(f, "Not covered: {remaining} more, which --json lists")?;
        }
        if self.holds {
            write!(f, "Every guarantee holds.")
        } else {
            write!(f, "A guarantee is violated.")
        }
    }
}
