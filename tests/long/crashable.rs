//! The services of the order flow, with their crash points compiled in. The executable's name selects the service.

fn main() -> std::process::ExitCode {
    let executable = std::env::args().next().unwrap_or_default();
    match executable.rsplit('/').next().unwrap_or_default() {
        "order-placement" => chassis::main(order_placement::service()),
        "payment" => chassis::main(payment::service()),
        "inventory" => chassis::main(inventory::service()),
        "notification" => chassis::main(notification::service()),
        "customer" => chassis::main(customer::service()),
        "shipping" => chassis::main(shipping::service()),
        other => panic!("{other:?} is not a service of the order flow"),
    }
}
