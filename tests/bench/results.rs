//! The measurements, and the table of their medians.

use crate::workload::Workload;
use quadrille::terminal::format_table;

#[derive(Debug)]
pub struct Measurement {
    pub settled_per_s: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub peak_mib: f64,
}

/// One measurement of each system on the same workload.
pub struct Round {
    pub workload: Workload,
    pub quadrille: Measurement,
    pub monolith: Measurement,
    pub baseline: Measurement,
}

struct Metric {
    workload: Workload,
    name: &'static str,
    get_value: fn(&Measurement) -> f64,
    /// For the ratio of Quadrille to the baseline.
    goal: &'static str,
}

const METRICS: [Metric; 4] = [
    Metric {
        workload: Workload::Throughput,
        name: "Settled orders a second",
        get_value: |measurement| measurement.settled_per_s,
        goal: "at least 2",
    },
    Metric {
        workload: Workload::Latency,
        name: "p50 time to settle, ms",
        get_value: |measurement| measurement.p50_ms,
        goal: "at most 0.33",
    },
    Metric {
        workload: Workload::Latency,
        name: "p99 time to settle, ms",
        get_value: |measurement| measurement.p99_ms,
        goal: "at most 0.33",
    },
    Metric {
        workload: Workload::Latency,
        name: "Peak memory, MiB",
        get_value: |measurement| measurement.peak_mib,
        goal: "at most 0.10",
    },
];

pub fn format_results(rounds: &[Round]) -> String {
    let rows = METRICS
        .iter()
        .filter_map(|metric| build_row(metric, rounds));
    format_table(
        &[
            "",
            "Quadrille",
            "Kafka Streams",
            "Ratio",
            "Goal",
            "Monolith",
        ],
        rows,
        1,
    )
}

/// Returns `None` if the metric's workload was not run.
fn build_row(metric: &Metric, rounds: &[Round]) -> Option<Vec<String>> {
    let compute = |get_measurement: fn(&Round) -> &Measurement| {
        let rounds = rounds
            .iter()
            .filter(|round| round.workload == metric.workload);
        compute_median(rounds.map(get_measurement).map(metric.get_value).collect())
    };
    let quadrille = compute(|round| &round.quadrille)?;
    let baseline = compute(|round| &round.baseline)?;
    let monolith = compute(|round| &round.monolith)?;
    Some(vec![
        metric.name.into(),
        format!("{quadrille:.1}"),
        format!("{baseline:.1}"),
        format!("{:.2}", quadrille / baseline),
        metric.goal.into(),
        format!("{monolith:.1}"),
    ])
}

fn compute_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    let lower = values[(values.len() - 1) / 2];
    Some(f64::midpoint(lower, upper))
}
