//! The engine's counters and histograms. Every label has a bounded set of values.

use crate::{observability::Metrics, rules};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};
use std::collections::HashMap;

type CounterFamily = Family<Vec<(&'static str, &'static str)>, Counter>;

pub(crate) struct EngineMetrics {
    pub(super) batch_size: Histogram,
    pub(super) settle_seconds: Histogram,
    pub(super) conflicts: Counter,
    pub(super) calls: Family<[(&'static str, &'static str); 1], Counter>,
    pub(super) call_seconds: Histogram,
    pub(super) open_circuit_breakers: Gauge,
    service_counters: HashMap<&'static str, CounterFamily>,
}

impl EngineMetrics {
    pub fn register(metrics: &Metrics, declared_counters: &[rules::Counter]) -> Self {
        let create_duration_histogram = || Histogram::new(exponential_buckets(0.002, 2.0, 17));
        let mut service_counters = HashMap::new();
        for counter in declared_counters {
            let family = service_counters.entry(counter.name).or_insert_with(|| {
                metrics.register(counter.name, counter.help, CounterFamily::default())
            });
            // An alert on a rate needs the series to exist before its first increment.
            drop(family.get_or_create(&Vec::from_iter(counter.label)));
        }
        Self {
            batch_size: metrics.register(
                "batch_size",
                "Inputs per transaction",
                Histogram::new(exponential_buckets(1.0, 4.0, 7)),
            ),
            settle_seconds: metrics.register(
                "settle_seconds",
                "Time from the start of a deadline to its end",
                create_duration_histogram(),
            ),
            conflicts: metrics.register(
                "conflicts",
                "Batches that ran again after a conflict with another instance",
                Counter::default(),
            ),
            calls: metrics.register(
                "calls",
                "Attempts of external calls, by result",
                Family::default(),
            ),
            call_seconds: metrics.register(
                "call_seconds",
                "Duration of an attempt",
                create_duration_histogram(),
            ),
            open_circuit_breakers: metrics.register(
                "open_circuit_breakers",
                "Dependencies that get only probes",
                Gauge::default(),
            ),
            service_counters,
        }
    }

    pub(super) fn increment(&self, counter: rules::Counter) {
        let family = &self.service_counters[counter.name];
        family.get_or_create(&Vec::from_iter(counter.label)).inc();
    }
}
