//! Tests of the whole system on real Kafka, PostgreSQL, registry, Jaeger and Mailpit, and again as a monolith.
//!
//! The tests are independent: `TEST_SHUFFLE_SEED=7` runs them in a different order.

mod audit;
mod clocks;
mod command;
mod connections;
mod derived;
mod erasure;
mod faults;
mod flow;
mod gateway;
mod gateway_proxy;
mod http;
mod kafka_client;
mod monolith;
mod repair;
mod store;
mod unknown_outcome;
mod wire;

use quadrille::topology::{MONOLITH, list_services};
use std::process::ExitCode;
use tests::{Test, tests};

const PORT_OFFSET: u16 = 11_000;

fn main() -> ExitCode {
    if cfg!(feature = "long") {
        return tests::run(PORT_OFFSET, &list_services(), list_slow_tests());
    }
    let kafka_tests = [list_common_tests(), list_kafka_tests()].concat();
    let monolith_tests = [list_common_tests(), list_monolith_tests()].concat();
    let kafka_result = tests::run(PORT_OFFSET, &list_services(), kafka_tests);
    let monolith_result = tests::run(PORT_OFFSET, &[MONOLITH], monolith_tests);
    if kafka_result == ExitCode::SUCCESS {
        monolith_result
    } else {
        kafka_result
    }
}

fn list_common_tests() -> Vec<Test> {
    tests![
        flow::an_order_is_confirmed_charged_and_emailed,
        flow::a_declined_card_releases_the_books,
        flow::a_failed_shipment_is_compensated,
        flow::lost_responses_and_transient_errors_charge_once,
        flow::a_changed_customer_is_emailed_at_the_new_address,
        flow::an_erased_customer_is_gone_from_every_database,
        flow::a_rejected_address_bounces,
        flow::fifty_orders_race_for_one_copy,
        http::twenty_requests_with_one_key_create_one_order,
        http::a_restock_is_applied_once_per_idempotency_key,
        http::invalid_input_names_its_field_and_stores_nothing,
        http::hand_typed_input_is_accepted,
        http::cross_site_requests_are_rejected,
        http::orders_are_listed_newest_first_in_pages,
        http::every_api_describes_itself,
        derived::the_console_guards_its_pages_and_orders_once_for_one_form,
        repair::an_operator_retries_a_rejected_refund,
        command::order_and_watch_print_the_events_of_an_order,
    ]
}

/// These stop single processes, write to topics or read traces.
fn list_kafka_tests() -> Vec<Test> {
    tests![
        flow::an_order_without_stock_is_refunded,
        flow::cancelling_during_a_charge_refunds_it,
        flow::the_deadline_cancels_and_releases,
        http::a_token_guards_the_apis_and_the_console,
        http::an_open_port_needs_a_token,
        gateway::concurrent_duplicates_move_money_once_and_survive_a_crash,
        store::the_postgres_store_conforms,
        wire::an_order_is_one_connected_trace,
        wire::another_client_reads_the_services_records,
        wire::the_services_read_another_clients_records,
        wire::a_replica_ignores_an_older_version,
        wire::the_request_reply_example_runs,
        derived::replay_restores_a_replica_and_repeats_no_effect,
        repair::an_unambiguous_quantity_is_repaired_automatically,
        repair::blocked_messages_follow_a_resubmitted_one,
        repair::a_failed_repair_is_parked_again_and_can_be_discarded,
        repair::arbitrary_bytes_are_parked_intact,
        repair::an_event_waits_for_its_replica_and_is_then_parked,
        repair::a_dead_letter_of_insights_can_only_be_discarded,
        unknown_outcome::a_resubmitted_charge_keeps_its_idempotency_key,
        unknown_outcome::a_resubmitted_refund_keeps_its_idempotency_key,
        unknown_outcome::a_charge_cannot_be_discarded_and_its_recorded_outcome_is_refunded,
        clocks::an_order_that_arrives_expired_is_counted,
        command::logs_and_status_show_each_service,
        command::invalid_arguments_get_a_one_line_error,
        faults::orders_and_emails_continue_without_the_customer_service,
        faults::without_kafka_orders_are_accepted_up_to_a_backlog,
        faults::without_the_database_the_response_is_503,
        faults::events_published_before_the_deadline_take_precedence,
        faults::an_unreadable_row_delays_only_its_own_order,
        faults::any_instance_responds_to_a_waiting_client,
        faults::each_service_is_killed_under_load,
        audit::the_audit_lists_outstanding_work,
    ]
}

/// These wait for long timeouts or need new data, so `make test-long` runs them.
fn list_slow_tests() -> Vec<Test> {
    tests![
        derived::replay_restores_the_consoles_view,
        erasure::no_copy_remains_of_a_customer_with_unfinished_work,
        connections::incomplete_requests_use_bounded_memory_and_time_out,
        connections::silent_connections_do_not_block_a_new_client,
        clocks::offsets_are_stored_after_the_clock_steps_back,
        faults::an_offset_is_committed_only_after_its_event_is_stored,
        audit::the_audit_reports_each_planted_fault,
    ]
}

fn list_monolith_tests() -> Vec<Test> {
    tests![
        monolith::a_second_process_is_rejected,
        monolith::newer_or_inconsistent_data_is_rejected,
        monolith::an_erased_customer_is_gone_from_every_file,
        monolith::by_default_emails_are_files_and_the_audit_reads_them,
    ]
}
