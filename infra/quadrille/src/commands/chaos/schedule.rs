//! Derives a schedule of faults from a scenario and a seed. No I/O.

use crate::{
    runtime::Action,
    topology::{ORDER_FLOW_SERVICES, Process},
};
use clap::ValueEnum;
use fastrand::Rng;
use std::time::Duration;

const INSTANCES_PER_SERVICE: u16 = 2;
const FIRST_FAULT_DELAY: Duration = Duration::from_secs(1);
/// A process is not disrupted again this soon after it was restored, unless `MAX_DRAWS` find no other.
const RECOVERY_TIME: Duration = Duration::from_secs(4);
const MAX_DRAWS: usize = 50;
/// Longer than the session timeout of a consumer group, so that the instance loses its partitions.
const ZOMBIE_FREEZE_TIME: Duration = Duration::from_secs(7);

/// Longer than the charge of `sample-slow`, so that its result arrives while the row is corrupt.
const CORRUPTION_TIME: Duration = Duration::from_secs(4);

const MIXED_OUTAGE_PROBABILITY: f64 = 0.25;
const OUTAGE_SCENARIOS: [Scenario; 6] = [
    Scenario::Kafka,
    Scenario::Postgres,
    Scenario::Registry,
    Scenario::Gateway,
    Scenario::Mailpit,
    Scenario::Jaeger,
];
// In these lists, an entry that appears twice is twice as likely.
const SERVICE_SCENARIOS: [Scenario; 4] = [
    Scenario::Kill,
    Scenario::Kill,
    Scenario::Zombie,
    Scenario::Rebalance,
];
const OUTAGE_ACTIONS: [Action; 4] = [Action::Kill, Action::Kill, Action::Stop, Action::Freeze];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// Crashes, freezes, rebalances and outages, which may overlap
    Mixed,
    /// A service that is killed during a batch commits all of it or none, and its events are redelivered
    Kill,
    /// A frozen instance loses its partitions, resumes, and finds that another instance did its work
    Zombie,
    /// Instances start and stop, so partitions are reassigned and events are delivered twice
    Rebalance,
    /// Without Kafka, orders are still accepted, and wait in the outbox
    Kafka,
    /// Without the database, orders get a quick 503, and events wait in the log
    Postgres,
    /// Without the registry, running services are not affected
    Registry,
    /// Without the gateway, charges are retried with the same idempotency key
    Gateway,
    /// Without the mail server, only emails wait
    Mailpit,
    /// Without Jaeger, only traces are lost
    Jaeger,
    /// An invalid message is parked and delays only its own key; repair corrects it if it is unambiguous
    Poison,
    /// The gateway charges and then closes the connection; a retry with the same key charges nothing more
    LostReply,
    /// An order's row becomes unreadable; only that order waits, and it continues when the row is repaired
    CorruptRow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Disrupt(Action, Process),
    Restore(Process),
    PublishInvalidOrder { is_repairable: bool },
    LoseResponse,
    CorruptRow,
    RepairRows,
}

#[derive(Debug, PartialEq)]
pub struct ScheduledStep {
    /// From the start of the schedule.
    pub delay: Duration,
    pub step: Step,
}

struct Disruption {
    action: Action,
    process: Process,
    duration: Duration,
}

impl Scenario {
    /// Returns the scenario's text from `--help`.
    pub fn get_description(self) -> String {
        let value = self.to_possible_value().expect("no scenario is skipped");
        value
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default()
    }
}

/// Lists the service instances that a schedule may disrupt.
pub fn list_target_instances() -> impl Iterator<Item = Process> {
    ORDER_FLOW_SERVICES.into_iter().flat_map(|component| {
        (1..=INSTANCES_PER_SERVICE).map(move |instance| Process {
            component,
            instance,
        })
    })
}

/// Divides `seconds` into `fault_count` slots, and starts one fault in the first half of each.
pub fn build_schedule(
    scenario: Scenario,
    seed: u64,
    seconds: u32,
    fault_count: u32,
) -> Vec<ScheduledStep> {
    let mut random = Rng::with_seed(seed);
    let slot = Duration::from_secs(seconds.into()) / fault_count;
    let mut steps = Vec::new();
    for index in 0..fault_count {
        let delay = FIRST_FAULT_DELAY + slot.mul_f64(f64::from(index) + random.f64() / 2.0);
        let disruption = draw_recovered_target(scenario, &mut random, &steps, delay);
        let mut add_step = |delay, step| steps.push(ScheduledStep { delay, step });
        match disruption {
            Some(disruption) => {
                add_step(delay, Step::Disrupt(disruption.action, disruption.process));
                add_step(
                    delay + disruption.duration,
                    Step::Restore(disruption.process),
                );
            }
            None if scenario == Scenario::Poison => {
                let is_repairable = index.is_multiple_of(2);
                add_step(delay, Step::PublishInvalidOrder { is_repairable });
            }
            None if scenario == Scenario::CorruptRow => {
                add_step(delay, Step::CorruptRow);
                add_step(delay + CORRUPTION_TIME, Step::RepairRows);
            }
            None => add_step(delay, Step::LoseResponse),
        }
    }
    steps.sort_by_key(|step| step.delay);
    steps
}

/// Draws disruptions until one targets a process that has recovered from `earlier_steps` by `delay`.
fn draw_recovered_target(
    scenario: Scenario,
    random: &mut Rng,
    earlier_steps: &[ScheduledStep],
    delay: Duration,
) -> Option<Disruption> {
    for _ in 1..MAX_DRAWS {
        let disruption = draw_disruption(scenario, random)?;
        let is_recovering = earlier_steps.iter().any(|earlier| {
            earlier.step == Step::Restore(disruption.process)
                && delay < earlier.delay + RECOVERY_TIME
        });
        if !is_recovering {
            return Some(disruption);
        }
    }
    draw_disruption(scenario, random)
}

/// Returns `None` for a scenario that disrupts no process.
fn draw_disruption(scenario: Scenario, random: &mut Rng) -> Option<Disruption> {
    // The order of these draws determines the schedule of a seed.
    let instance = Process {
        component: draw_item(&ORDER_FLOW_SERVICES, random),
        instance: random.u16(1..=INSTANCES_PER_SERVICE),
    };
    let outage_action = draw_item(&OUTAGE_ACTIONS, random);
    let mut duration = Duration::from_secs_f64(0.5 + 2.0 * random.f64());
    let (action, process) = match scenario {
        Scenario::Mixed => {
            let scenario = if random.f64() < MIXED_OUTAGE_PROBABILITY {
                draw_item(&OUTAGE_SCENARIOS, random)
            } else {
                draw_item(&SERVICE_SCENARIOS, random)
            };
            return draw_disruption(scenario, random);
        }
        Scenario::Kill => (Action::Kill, instance),
        Scenario::Zombie => {
            duration += ZOMBIE_FREEZE_TIME;
            (Action::Freeze, instance)
        }
        Scenario::Rebalance => (Action::Stop, instance),
        Scenario::Kafka => (outage_action, Process::first("kafka")),
        Scenario::Postgres => (outage_action, Process::first("postgres")),
        Scenario::Registry => (outage_action, Process::first("registry")),
        Scenario::Gateway => (outage_action, Process::first("gateway")),
        Scenario::Mailpit => (outage_action, Process::first("mailpit")),
        Scenario::Jaeger => (outage_action, Process::first("jaeger")),
        Scenario::Poison | Scenario::LostReply | Scenario::CorruptRow => return None,
    };
    Some(Disruption {
        action,
        process,
        duration,
    })
}

fn draw_item<T: Copy>(items: &[T], random: &mut Rng) -> T {
    items[random.usize(..items.len())]
}

#[test]
fn the_seed_determines_the_schedule() {
    let build = |seed| build_schedule(Scenario::Mixed, seed, 100, 20);
    assert_eq!(build(7), build(7));
    assert_ne!(build(7), build(8));
}
