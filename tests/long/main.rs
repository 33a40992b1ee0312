//! What `make test-long` adds: stream processing under faults, a real browser, a change of version, and crash points.

mod browser;
mod crash_points;
mod evolution;
mod insights;
mod next_shipping;

use std::process::ExitCode;

fn main() -> ExitCode {
    let tests = tests::tests![
        insights::each_result_is_published_once_despite_delays_and_faults,
        insights::no_result_is_repeated_after_the_offsets_expire,
        insights::a_malformed_rekeyed_record_is_skipped,
        browser::shop::a_double_click_buys_one_book,
        browser::shop::a_double_click_restocks_one_book,
        browser::shop::back_restores_the_customer_and_the_filter,
        browser::shop::a_stale_customer_form_shows_a_conflict,
        browser::shop::an_order_empties_the_basket,
        browser::shop::the_basket_survives_paging_search_and_a_change_of_customer,
        browser::orders::a_declined_order_shows_its_events,
        browser::orders::a_pending_order_shows_its_retries_and_can_be_cancelled,
        browser::orders::orders_are_searched_paged_and_paused,
        browser::dead_letters::a_double_click_on_discard_spares_a_refund,
        browser::dead_letters::new_messages_do_not_change_what_is_discarded,
        browser::dead_letters::a_stale_payload_form_shows_a_conflict,
        browser::dead_letters::a_group_has_an_exact_total_and_is_resolved_as_a_whole,
        browser::dead_letters::a_resubmission_shows_its_outcome,
        browser::dead_letters::an_order_with_a_rejected_refund_says_so,
        browser::dead_letters::a_call_with_an_unknown_outcome_offers_no_discard,
        browser::pages::markup_stays_text,
        browser::pages::the_live_view_outlasts_a_restart,
        browser::pages::an_outage_is_reported_while_it_lasts,
        browser::pages::unknown_urls_and_cross_site_links_lead_to_pages,
        browser::pages::every_example_is_accepted_verbatim,
        evolution::old_and_new_versions_run_side_by_side,
        crash_points::the_guarantees_hold_after_a_crash_at_every_step,
    ];
    let mut services = quadrille::topology::list_services();
    // Its test starts it, after writing its input.
    services.retain(|service| *service != "insights");
    let on_kafka = tests::run(13_000, &services, tests);
    let tests = tests::tests![
        browser::shop::a_double_click_buys_one_book,
        crash_points::the_guarantees_hold_after_fifty_kills
    ];
    let as_monolith = tests::run(13_000, &[quadrille::topology::MONOLITH], tests);
    if on_kafka == ExitCode::SUCCESS {
        as_monolith
    } else {
        on_kafka
    }
}
