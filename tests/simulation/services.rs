//! The services of the order flow, each as a `Model`.

use chassis::{
    Announcement, Message, MessageParked, Rules,
    store::{Backlog, StoreReader},
    testing::{Model, Outcome},
};
use customer::customer::Customer;
use inventory::reservation::Reservation;
use jiff::SignedDuration;
use notification::email::Mailing;
use order_placement::order::Placement;
use payment::payment::Payment;
use shipping::shipment::Shipment;

pub struct Services {
    pub placement: Model<Placement>,
    pub payment: Model<Payment>,
    pub inventory: Model<Reservation>,
    pub notification: Model<Mailing>,
    pub customer: Model<Customer>,
    shipping: Model<Shipment>,
}

impl Services {
    pub fn new() -> Self {
        Self {
            placement: Model::new(order_placement::service()),
            payment: Model::new(payment::service()),
            inventory: Model::new(inventory::service()),
            notification: Model::new(notification::service()),
            customer: Model::new(customer::service()),
            shipping: Model::new(shipping::service()),
        }
    }

    pub fn get_model(&mut self, name: &str) -> &mut dyn AnyModel {
        match name {
            "order-placement" => &mut self.placement,
            "payment" => &mut self.payment,
            "inventory" => &mut self.inventory,
            "notification" => &mut self.notification,
            "customer" => &mut self.customer,
            "shipping" => &mut self.shipping,
            other => panic!("{other} is not simulated"),
        }
    }
}

/// What one step of a service published.
pub struct Output {
    pub events: Vec<Announcement>,
    pub dead_letters: Vec<MessageParked>,
}

impl<R: Rules> From<Outcome<R>> for Output {
    fn from(outcome: Outcome<R>) -> Self {
        Self {
            events: outcome.events,
            dead_letters: outcome.dead_letters,
        }
    }
}

/// The operations of a `Model` that do not depend on its state type.
pub trait AnyModel {
    fn deliver(&mut self, message: Message) -> Output;
    fn advance_time(&mut self, duration: SignedDuration) -> Output;
    fn restart(&mut self);
    fn count_backlog(&self) -> Backlog;
    fn store(&self) -> StoreReader;
}

impl<R: Rules> AnyModel for Model<R> {
    fn deliver(&mut self, message: Message) -> Output {
        self.deliver_message(message).into()
    }

    fn advance_time(&mut self, duration: SignedDuration) -> Output {
        self.try_advance(duration).into()
    }

    fn restart(&mut self) {
        Model::restart(self);
    }

    fn count_backlog(&self) -> Backlog {
        Model::count_backlog(self)
    }

    fn store(&self) -> StoreReader {
        Model::store(self)
    }
}
