use chassis::testing::Model;
use contracts::{CustomerUpdated, Details, samples::*};

fn living_at(address: &str) -> CustomerUpdated {
    let details = customer(1).details.map(|details| Details {
        address: address.into(),
        ..details
    });
    CustomerUpdated {
        details,
        ..customer(1)
    }
}

#[test]
fn an_order_gets_one_answer_whatever_happens_to_its_customer_later() {
    let cases = [
        (customer(1), "order-shipped"),
        (living_at("1 Nowhereville Road"), "order-shipped"),
        (living_at("1 Sample Street,\nNOWHERE."), "shipment-failed"),
        (erased(1), "shipment-failed"),
    ];
    for (first, answer) in cases {
        let mut shipping = Model::new(crate::service());
        shipping.given(&first);
        assert_eq!(shipping.given(&confirmed()).topics(), [answer], "{first:?}");
        shipping.given(&customer(2));
        assert!(shipping.given(&confirmed()).is_silent());
    }
}
