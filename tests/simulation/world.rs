//! The whole shop, with a list of undelivered messages in the place of Kafka.

use crate::{
    gateway::{DECLINED_PAYMENT_METHOD, MockGateway},
    services::{Output, Services},
    step::{ENTITIES, Step},
};
use chassis::{
    Announcement, Halt, Message, Metadata, Rules,
    testing::{CallAttempt, Model},
};
use contracts::*;
use futures_util::FutureExt;
use inventory::catalog::{Catalog, CatalogCommand};
use jiff::SignedDuration;
use order_placement::{
    order,
    pricing::{PlaceOrderRequest, RequestedLine},
};
use quadrille::{
    audit::{check_guarantees, collect_database, evidence::Evidence, report::AuditReport},
    topology::{ORDER_FLOW_SERVICES, SERVICES},
};
use serde_json::Value;
use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

/// Each customer's payment method equals the id.
const CUSTOMERS: [&str; 3] = ["ok-1", "ok-2", DECLINED_PAYMENT_METHOD];
const BOOKS: [&str; 3] = ["a", "b", "c"];
const RESTOCK_QUANTITY: Quantity = Quantity(6);
const ORDER_TIMEOUT: SignedDuration = SignedDuration::from_secs(120);
/// While only timers and retries remain, time advances in steps of this length.
const IDLE_TIME_STEP: SignedDuration = SignedDuration::from_secs(5);
const MAX_ROUNDS_TO_QUIESCENCE: usize = 10_000;

/// The simulated services that subscribe to each topic.
static CONSUMERS: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut consumers = HashMap::<_, Vec<_>>::new();
    for service in SERVICES
        .iter()
        .filter(|service| ORDER_FLOW_SERVICES.contains(&service.name))
    {
        for topic in service.list_consumed_topics() {
            consumers.entry(topic.name).or_default().push(service.name);
        }
    }
    consumers
});

/// A message for one consumer.
#[derive(Clone)]
struct Delivery {
    service: &'static str,
    message: Message,
    /// The number of the order that it belongs to, or `ENTITIES`.
    order: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Received,
    Lost,
}

pub struct World {
    services: Services,
    gateway: MockGateway,
    undelivered: Vec<Delivery>,
    delivered: Vec<Delivery>,
    unresolved: Vec<MessageParked>,
    /// The original payload of each corrupted message, by its corrupt payload.
    originals: HashMap<Vec<u8>, Vec<u8>>,
    accepted_orders: Vec<u8>,
    /// The orders with a discarded charge. The audit must cover all others.
    pub discarded_keys: BTreeSet<String>,
    evidence: Evidence,
    /// What happened, for the report of a failure.
    pub log: Vec<String>,
}

fn get_order_id(order: u8) -> OrderId {
    OrderId(uuid::Uuid::from_u128(order.into()))
}

fn parse_order_number(key: &str) -> u8 {
    uuid::Uuid::try_parse(key).map_or(ENTITIES, |id| id.as_u128() as u8)
}

fn choose_customer(choice: usize) -> CustomerId {
    CUSTOMERS[choice % CUSTOMERS.len()]
        .to_owned()
        .try_into()
        .unwrap()
}

fn choose_book(choice: usize) -> Sku {
    samples::sku(BOOKS[choice % BOOKS.len()])
}

/// Returns the index of one of the `deliveries` that belong to `order`.
fn choose_delivery(deliveries: &[Delivery], order: u8, choice: usize) -> Option<usize> {
    let indexes =
        Vec::from_iter((0..deliveries.len()).filter(|index| deliveries[*index].order == order));
    Some(indexes[choice.checked_rem(indexes.len())?])
}

fn find_attempt<R: Rules>(model: &Model<R>, order: u8) -> Option<CallAttempt<R>> {
    let mut attempts = model.list_attempts().into_iter();
    attempts.find(|attempt| parse_order_number(&attempt.key) == order)
}

fn finish_attempt<R: Rules>(
    model: &mut Model<R>,
    attempt: &CallAttempt<R>,
    input: R::Input,
    response: Response,
) -> Output {
    match response {
        Response::Received => model.answer(attempt, input).into(),
        Response::Lost => model.time_out(attempt).into(),
    }
}

impl World {
    /// Runs `steps` on a shop with sample customers and books, and then all remaining work.
    pub fn simulate(steps: &[Step]) -> Self {
        let mut world = Self {
            services: Services::new(),
            gateway: MockGateway::default(),
            undelivered: Vec::new(),
            delivered: Vec::new(),
            unresolved: Vec::new(),
            originals: HashMap::new(),
            accepted_orders: Vec::new(),
            discarded_keys: BTreeSet::new(),
            evidence: Evidence::default(),
            log: Vec::new(),
        };
        for choice in 0..BOOKS.len() {
            world.list_book(choice);
            world.restock_book(choice);
            world.update_customer(choice);
        }
        world.run_to_quiescence();
        world.log.clear();
        for &step in steps {
            world.run_step(step);
        }
        world.run_to_quiescence();
        world
    }

    fn run_step(&mut self, step: Step) {
        match step {
            Step::PlaceOrder { order, choice } => self.place_order(order, choice),
            Step::CancelOrder { order } => {
                let result = self
                    .services
                    .placement
                    .when(get_order_id(order), &order::Input::Cancel);
                self.publish_result(result);
            }
            Step::Deliver { order, choice } => self.deliver_or_complete_call(order, choice),
            Step::Redeliver { order, choice } => {
                if let Some(index) = choose_delivery(&self.delivered, order, choice) {
                    self.deliver_message(self.delivered[index].clone());
                }
            }
            Step::DeliverCorrupted { order, choice } => self.deliver_corrupted(order, choice),
            Step::LoseResponse { order } => {
                self.execute_call(order, Response::Lost);
            }
            Step::Resolve { order } => self.resolve_dead_letters(order),
            Step::Restart { choice } => {
                let service = ORDER_FLOW_SERVICES[choice % ORDER_FLOW_SERVICES.len()];
                self.log.push(format!("{service} restarts"));
                self.services.get_model(service).restart();
            }
            Step::AdvanceTime { seconds } => {
                self.advance_time(SignedDuration::from_secs(seconds as i64))
            }
            Step::Restock { choice } => self.restock_book(choice),
            Step::UpdateCustomer { choice } => self.update_customer(choice),
            Step::EraseCustomer { choice } => {
                let id = choose_customer(choice);
                let result = self
                    .services
                    .customer
                    .when(&id, &customer::customer::Input::Erase(id.clone()));
                self.publish_result(result);
            }
        }
    }

    fn place_order(&mut self, order: u8, choice: usize) {
        if order == ENTITIES || self.accepted_orders.contains(&order) {
            return;
        }
        // The bits of `choice` select one or two lines, their books and their quantity.
        let lines = (0..=choice / 128).map(|index| RequestedLine {
            sku: choose_book(choice >> (2 + 2 * index)),
            quantity: Quantity(1 + choice as u64 % 2),
        });
        let request = PlaceOrderRequest {
            customer_id: choose_customer(choice),
            customer_version: None,
            lines: lines.collect(),
        };
        let id = get_order_id(order);
        let command = order::Input::Place {
            id,
            request: request.into(),
            timeout: ORDER_TIMEOUT,
            trace_id: None,
        };
        let result = self.services.placement.when(id, &command);
        if result.is_ok() {
            self.accepted_orders.push(order);
        }
        self.publish_result(result);
    }

    fn list_book(&mut self, choice: usize) {
        let sku = choose_book(choice);
        let command = CatalogCommand::List {
            sku: sku.clone(),
            title: "A book".into(),
            price: samples::TOTAL,
        };
        let outcome = self.services.inventory.when_state::<Catalog>(sku, &command);
        self.publish_output(outcome.unwrap().into());
    }

    fn restock_book(&mut self, choice: usize) {
        let sku = choose_book(choice);
        let command = CatalogCommand::Restock {
            sku: sku.clone(),
            quantity: RESTOCK_QUANTITY,
        };
        let outcome = self.services.inventory.when_state::<Catalog>(sku, &command);
        self.publish_output(outcome.unwrap().into());
    }

    fn update_customer(&mut self, choice: usize) {
        let id = choose_customer(choice);
        let mut details = samples::customer(choice as u64).details.unwrap();
        details.payment_method = id.to_string();
        details.address = if choice % 4 == 3 {
            "Nowhere"
        } else {
            "1 Sample Street"
        }
        .into();
        let result = self
            .services
            .customer
            .when(&id, &customer::customer::Input::Save(id.clone(), details));
        self.publish_result(result);
    }

    fn deliver_or_complete_call(&mut self, order: u8, choice: usize) {
        let index = choose_delivery(&self.undelivered, order, choice);
        let prefers_call = choice >= 128;
        if (prefers_call || index.is_none()) && self.execute_call(order, Response::Received) {
            return;
        }
        if let Some(index) = index {
            self.deliver_first_time(index);
        }
    }

    fn deliver_first_time(&mut self, index: usize) {
        let delivery = self.undelivered.remove(index);
        self.delivered.push(delivery.clone());
        self.deliver_message(delivery);
    }

    fn deliver_message(
        &mut self,
        Delivery {
            service, message, ..
        }: Delivery,
    ) {
        self.log
            .push([service, "consumes", &message.topic, &message.key].join(" "));
        let output = self.services.get_model(service).deliver(message);
        self.publish_output(output);
    }

    fn deliver_corrupted(&mut self, order: u8, choice: usize) {
        // A dead letter of a customer has no payload, so an operator could not correct it.
        if order == ENTITIES {
            return;
        }
        let Some(index) = choose_delivery(&self.undelivered, order, choice) else {
            return;
        };
        let mut delivery = self.undelivered.remove(index);
        let corrupt = format!("corrupt {}", self.originals.len()).into_bytes();
        let original = std::mem::replace(&mut delivery.message.value, corrupt.clone());
        self.originals.insert(corrupt, original);
        self.evidence.record_event(delivery.message.clone());
        self.log.push("the next message is corrupt".into());
        self.deliver_message(delivery);
    }

    /// Has the provider execute one of the order's calls. Returns `false` if none is in flight.
    fn execute_call(&mut self, order: u8, response: Response) -> bool {
        let (key, output) = if let Some(attempt) = find_attempt(&self.services.payment, order) {
            let input = self.gateway.execute(&attempt);
            let output = finish_attempt(&mut self.services.payment, &attempt, input, response);
            (attempt.idempotency_key, output)
        } else if let Some(attempt) = find_attempt(&self.services.notification, order) {
            let notification::email::Email { order_id, kind, .. } = attempt.call;
            self.evidence
                .record_email(&notification::message_id(order_id, kind));
            let input = notification::email::Input::Accepted(EmailSent { order_id, kind });
            let output = finish_attempt(&mut self.services.notification, &attempt, input, response);
            (attempt.idempotency_key, output)
        } else {
            return false;
        };
        let suffix = if response == Response::Lost {
            ", and its response is lost"
        } else {
            ""
        };
        self.log.push(format!("the call {key} is executed{suffix}"));
        self.publish_output(output);
        true
    }

    fn advance_time(&mut self, duration: SignedDuration) {
        self.log.push(format!("{duration:#} pass"));
        for service in ORDER_FLOW_SERVICES {
            let output = self.services.get_model(service).advance_time(duration);
            self.publish_output(output);
        }
    }

    fn resolve_dead_letters(&mut self, order: u8) {
        // An operator looks up a call's outcome only after its last attempt has ended.
        if find_attempt(&self.services.payment, order).is_some() {
            return;
        }
        let is_selected =
            |dead_letter: &mut MessageParked| parse_order_number(&dead_letter.key) == order;
        for dead_letter in Vec::from_iter(self.unresolved.extract_if(.., is_selected)) {
            let service = dead_letter.service.clone();
            let resolution = self.build_resolution(dead_letter);
            let message = self.build_message(resolution);
            self.evidence.record_event(message.clone());
            self.log
                .push(format!("an operator resolves the dead letter of {service}"));
            let output = self.services.get_model(&service).deliver(message);
            self.publish_output(output);
        }
    }

    /// Panics on a dead letter that none of the steps explains, such as that of a rule that panicked.
    fn build_resolution(&mut self, dead_letter: MessageParked) -> Announcement {
        let MessageParked {
            id,
            attempt,
            service,
            topic,
            key,
            cause,
            payload,
            resolutions,
        } = dead_letter;
        let allowed = resolutions.unwrap();
        let mut replacement = Payload::default();
        let mut outcome = None;
        if let Some(original) = self.originals.get(&payload.0) {
            replacement = Payload(original.clone());
        } else if allowed.record_outcome {
            let summary: Value = serde_json::from_slice(&payload.0).unwrap();
            outcome = Some(
                self.gateway
                    .look_up_outcome(summary["idempotency_key"].as_str().unwrap()),
            );
        } else if topic == REFUSED_CALL && !allowed.retry {
            // A charge that had no effect, and whose customer was erased.
            self.discarded_keys.insert(key.clone());
            return Announcement::of(&MessageDiscarded {
                id,
                attempt,
                service,
                key,
            });
        } else {
            let lacks_replica = topic != REFUSED_CALL && cause.contains("customer");
            assert!(lacks_replica, "{service} parked {topic}: {cause}");
        }
        Announcement::of(&MessageRepaired {
            id,
            attempt,
            service,
            topic,
            key,
            payload: replacement,
            outcome,
        })
    }

    /// A command may be rejected, for example because its order has shipped, but not because of a bug.
    fn publish_result(&mut self, result: Result<impl Into<Output>, Halt>) {
        match result {
            Ok(outcome) => self.publish_output(outcome.into()),
            Err(halt @ (Halt::Bug(_) | Halt::Unreadable(_))) => panic!("a command failed: {halt}"),
            Err(_) => {}
        }
    }

    fn publish_output(&mut self, output: Output) {
        for event in output.events {
            self.log
                .push(["  published:", event.topic, &event.key].join(" "));
            let consumers = CONSUMERS.get(event.topic).into_iter().flatten();
            let order = parse_order_number(&event.key);
            let message = self.build_message(event);
            for &service in consumers {
                let message = message.clone();
                self.undelivered.push(Delivery {
                    service,
                    message,
                    order,
                });
            }
            self.evidence.record_event(message);
        }
        for dead_letter in output.dead_letters {
            self.log.push(format!(
                "  parked by {}: {}",
                dead_letter.service, dead_letter.cause
            ));
            let message = self.build_message(Announcement::of(&dead_letter));
            self.evidence.record_event(message);
            self.unresolved.push(dead_letter);
        }
    }

    fn build_message(&self, event: Announcement) -> Message {
        Message::new(event, self.services.placement.now, Metadata::default())
    }

    /// Delivers all messages, completes all calls and resolves all dead letters. Time passes only if nothing else can.
    fn run_to_quiescence(&mut self) {
        for _ in 0..MAX_ROUNDS_TO_QUIESCENCE {
            while !self.undelivered.is_empty() {
                self.deliver_first_time(0);
            }
            let orders = self.accepted_orders.clone();
            let mut has_called = false;
            for &order in &orders {
                has_called |= self.execute_call(order, Response::Received);
            }
            if has_called {
                continue;
            }
            if let Some(dead_letter) = self.unresolved.first() {
                self.resolve_dead_letters(parse_order_number(&dead_letter.key));
            } else if self.has_backlog() {
                self.advance_time(IDLE_TIME_STEP);
            } else {
                return;
            }
        }
        panic!("the shop never becomes quiescent");
    }

    fn has_backlog(&mut self) -> bool {
        let is_busy = |service| {
            self.services
                .get_model(service)
                .count_backlog()
                .count_busy_keys()
                > 0
        };
        ORDER_FLOW_SERVICES.into_iter().any(is_busy)
    }

    /// Reads the stores with the audit's own collector, and checks the guarantees.
    pub fn audit(&mut self) -> AuditReport {
        let mut evidence = std::mem::take(&mut self.evidence);
        evidence.services = ORDER_FLOW_SERVICES.to_vec();
        for &order in &self.accepted_orders {
            evidence.order(get_order_id(order)).accepted = true;
        }
        self.gateway.collect_evidence(&mut evidence);
        for service in ORDER_FLOW_SERVICES {
            let store = self.services.get_model(service).store();
            let result = collect_database(service, &store, &mut evidence).now_or_never();
            result.expect("the memory store never waits").unwrap();
        }
        check_guarantees(&evidence)
    }
}
