use crate::{
    catalog::{Catalog, CatalogCommand, CatalogResult},
    product::Product,
    reservation::{Input, Reservation},
};
use chassis::testing::{Model, Outcome, for_each_delivery_order};
use contracts::{samples::*, *};

fn list_product(model: &mut Model<Reservation>, id: &str, title: &str) -> Outcome<Reservation> {
    let command = CatalogCommand::List {
        sku: sku(id),
        title: title.into(),
        price: TOTAL,
    };
    model.when_state::<Catalog>(id, &command).unwrap()
}

fn restock_product(
    model: &mut Model<Reservation>,
    id: &str,
    quantity: u64,
) -> Outcome<Reservation> {
    let command = CatalogCommand::Restock {
        sku: sku(id),
        quantity: Quantity(quantity),
    };
    model.when_state::<Catalog>(id, &command).unwrap()
}

fn build_model(stock: &[(&str, u64)]) -> Model<Reservation> {
    let mut model = Model::new(crate::service());
    for (id, quantity) in stock {
        list_product(&mut model, id, "A book");
        restock_product(&mut model, id, *quantity);
    }
    model
}

fn build_order(number: u128, lines: &[(&str, u64)]) -> OrderCreated {
    let lines = lines.iter().map(|(id, quantity)| Line {
        sku: sku(id),
        quantity: Quantity(*quantity),
        unit_price: TOTAL,
    });
    OrderCreated {
        order_id: OrderId(format!("{number:032x}").parse().unwrap()),
        lines: lines.collect(),
        ..created()
    }
}

fn get_available(model: &Model<Reservation>, sku: &str) -> u64 {
    model.get_shared::<Product>(sku).unwrap().available
}

#[test]
fn listing_reports_creation_and_publishes_only_changes() {
    let mut model = build_model(&[]);
    for (title, is_created, version, event_count) in
        [("A", true, 1, 1), ("A", false, 1, 0), ("B", false, 2, 1)]
    {
        let outcome = list_product(&mut model, "a", title);
        let result: CatalogResult = outcome.parse_result();
        assert_eq!(
            (result.is_created, result.product.version),
            (is_created, version)
        );
        assert_eq!(outcome.events.len(), event_count);
    }
}

#[test]
fn a_reservation_is_all_or_nothing_with_repeated_skus_summed() {
    let mut model = build_model(&[("a", 9), ("b", 3)]);
    let outcome = model.given(&build_order(1, &[("a", 1), ("b", 2), ("b", 2)]));
    assert_eq!(outcome.topics(), ["inventory-rejected"]);
    assert_eq!(
        (get_available(&model, "a"), get_available(&model, "b")),
        (9, 3)
    );
}

#[test]
fn stock_updates_are_published_once_each_with_increasing_versions() {
    let mut model = build_model(&[("a", 7)]);
    let mut updates: Vec<InventoryUpdated> = Vec::new();
    for number in 1..=7 {
        updates.extend(
            model
                .given(&build_order(number, &[("a", 1)]))
                .parse_events(),
        );
    }
    updates.extend(restock_product(&mut model, "a", 3).parse_events());
    let actual: Vec<_> = updates
        .iter()
        .map(|update| (update.change, update.available, update.version))
        .collect();
    let expected = [
        (StockChange::RanLow, 5, Some(3)),
        (StockChange::RanOut, 0, Some(8)),
        (StockChange::Restocked, 3, Some(9)),
    ];
    assert_eq!(actual, expected);
}

#[test]
fn an_order_cancelled_first_holds_nothing() {
    let mut model = build_model(&[("emma", 9)]);
    model.given(&cancelled(Reason::TimedOut));
    assert!(model.given(&created()).is_silent());
    assert_eq!(get_available(&model, "emma"), 9);
}

/// The expected stock is computed from the published events, not from the service's own state.
#[test]
fn in_any_order_and_with_duplicates_stock_is_conserved() {
    let mut inputs = Vec::new();
    for number in 1..=6 {
        let order = build_order(number, &[("a", 2), ("b", 1)]);
        if number <= 3 {
            inputs.push((order.order_id, Input::OrderCancelled(order.order_id)));
        }
        inputs.push((order.order_id, Input::OrderCreated(order)));
    }
    let mut release_count = 0;
    let mut rejection_count = 0;
    for_each_delivery_order(&inputs, |delivered| {
        let mut model = build_model(&[("a", 5), ("b", 9)]);
        let mut holders = Vec::new();
        for (order_id, input) in delivered {
            let outcome = model.when(order_id, &input).unwrap();
            if outcome.topics().contains(&InventoryReserved::TOPIC) {
                assert!(!holders.contains(&order_id));
                holders.push(order_id);
            }
            if outcome.topics().contains(&InventoryRejected::TOPIC) {
                assert_eq!(
                    holders.len(),
                    2,
                    "an order was rejected while stock remained"
                );
                rejection_count += 1;
            }
            if outcome.topics().contains(&InventoryReleased::TOPIC) {
                holders.remove(holders.iter().position(|id| *id == order_id).unwrap());
                release_count += 1;
            }
            if matches!(input, Input::OrderCancelled(_)) {
                assert!(
                    !holders.contains(&order_id),
                    "a cancelled order holds stock"
                );
            }
            let holder_count = holders.len() as u64;
            assert_eq!(get_available(&model, "a") + 2 * holder_count, 5);
            assert_eq!(get_available(&model, "b") + holder_count, 9);
        }
    });
    assert!(
        release_count > 100 && rejection_count > 100,
        "{release_count} {rejection_count}"
    );
}
