use super::{MAX_CUSTOMERS, search_orders};
use crate::{
    order::{Input, Placement},
    pricing::{PlaceOrderRequest, RequestedLine},
};
use chassis::{
    store::{ListQuery, Order},
    testing::Model,
};
use contracts::{CustomerId, CustomerUpdated, OrderId, Quantity, samples};
use futures_util::FutureExt;
use jiff::SignedDuration;
use uuid::Uuid;

fn place_order(model: &mut Model<Placement>, id: OrderId, customer_id: &str) {
    let customer_id = CustomerId::try_from(customer_id.to_owned()).unwrap();
    model.given(&CustomerUpdated {
        customer_id: customer_id.clone(),
        ..samples::customer(1)
    });
    let line = RequestedLine {
        sku: samples::product().sku,
        quantity: Quantity(1),
    };
    let request = PlaceOrderRequest {
        customer_id,
        customer_version: None,
        lines: vec![line],
    };
    let input = Input::Place {
        id,
        request: request.into(),
        timeout: SignedDuration::from_mins(2),
        trace_id: None,
    };
    model.when(id, &input).unwrap();
}

/// Follows the cursors through pages of two orders.
fn list_matches(model: &Model<Placement>, text: &str) -> Vec<String> {
    let mut ids = Vec::new();
    let mut cursor = None;
    loop {
        let query = ListQuery {
            before: cursor.as_deref(),
            order: Order::Descending,
            max_rows: 2,
            ..ListQuery::default()
        };
        let page = search_orders(&model.store(), query, text)
            .now_or_never()
            .unwrap()
            .unwrap();
        ids.extend(page.items.into_iter().map(|(id, _)| id));
        cursor = page.next_cursor;
        if cursor.is_none() {
            return ids;
        }
    }
}

#[test]
fn a_search_finds_what_a_scan_of_all_orders_finds() {
    let mut customers = Vec::from(["Ada", "ada-2", "ADAM", "a0", "b"].map(String::from));
    customers.extend((0..=MAX_CUSTOMERS).map(|index| format!("load-{index}")));
    let mut model = Model::new(crate::service());
    model.given(&samples::product());
    let mut orders = Vec::new();
    for (index, customer) in customers.iter().cycle().take(80).enumerate() {
        let id = OrderId(Uuid::from_u128((index as u128 * 3) << 120));
        place_order(&mut model, id, customer);
        orders.insert(0, (id.to_string(), customer.as_str()));
    }
    let full_id = orders[3].0.to_uppercase();
    for text in [
        "a", "ada", "aDaM", "A2", "B", "LOAD", "Load-1", "z", "é !", &full_id,
    ] {
        let is_match = |id: &str| id.to_lowercase().starts_with(&text.to_lowercase());
        let matches = orders
            .iter()
            .filter(|(id, customer)| is_match(id) || is_match(customer));
        let expected: Vec<_> = matches.map(|(id, _)| id.clone()).collect();
        assert_eq!(list_matches(&model, text), expected, "{text}");
    }
    let exact = orders.iter().filter(|(_, customer)| *customer == "load-1");
    assert_eq!(
        list_matches(&model, "load-1"),
        Vec::from_iter(exact.map(|(id, _)| id.clone()))
    );
}
