use super::Windows;
use crate::record::{Denial, Email, RekeyedRecord, Source, Watermark};
use chassis::testing::shuffle_with_duplicates;
use contracts::{EmailKind, OrderId, samples};
use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

const PARTITION_COUNT: usize = 2;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Output {
    Volume { end_second: i64, count: u64 },
    Alert { second: i64 },
}

fn build_email(second: i64) -> RekeyedRecord {
    RekeyedRecord::Email(Email {
        id: Uuid::from_u128(second as u128),
        time: Timestamp::from_second(second).unwrap(),
        kind: EmailKind::Confirmed,
    })
}

fn build_denial(second: i64) -> RekeyedRecord {
    let id = Uuid::from_u128(second as u128);
    RekeyedRecord::Denial(Denial {
        id,
        time: Timestamp::from_second(second).unwrap(),
        customer: samples::customer_id(),
        order: OrderId(id),
    })
}

/// One partition of each source has reached `second`.
fn build_watermark(partition: usize, second: i64) -> RekeyedRecord {
    let watermarks = Source::ALL.map(|source| Watermark {
        source,
        partition,
        partition_count: PARTITION_COUNT,
        time: Timestamp::from_second(second).unwrap(),
    });
    RekeyedRecord::Watermarks(watermarks.into())
}

fn build_all_watermarks(second: i64) -> [RekeyedRecord; PARTITION_COUNT] {
    std::array::from_fn(|partition| build_watermark(partition, second))
}

/// Applies `records`, and rebuilds the windows from their committed state before each of `crash_offsets`.
fn compute_outputs(records: &[RekeyedRecord], crash_offsets: &[usize]) -> Vec<Output> {
    let mut windows = Windows::default();
    let mut results = Vec::new();
    for next_offset in 0..records.len() {
        let mut first_offset = next_offset;
        if crash_offsets.contains(&next_offset) {
            first_offset = windows
                .find_oldest_offset()
                .map_or(next_offset, |oldest| oldest as usize);
            windows = Windows::resume(windows.closed_until());
        }
        for (record, offset) in records[first_offset..=next_offset]
            .iter()
            .zip(first_offset as i64..)
        {
            results.extend(windows.apply_record(offset, record.clone()));
        }
    }
    let mut outputs = Vec::new();
    for result in results {
        let second = result.time.as_second();
        let event: Value = serde_json::from_str(&result.event.json).unwrap();
        outputs.push(match event["count"].as_u64() {
            Some(count) => Output::Volume {
                end_second: second,
                count,
            },
            None => Output::Alert { second },
        });
    }
    outputs.sort();
    outputs
}

#[test]
fn a_minute_closes_with_its_slowest_partition_and_ignores_later_events() {
    let records = [
        build_email(1),
        build_email(61),
        build_watermark(0, 500),
        build_watermark(1, 59),
        build_email(2),
        build_watermark(1, 60),
        build_email(3),
        build_watermark(1, 120),
    ];
    assert_eq!(compute_outputs(&records[..5], &[]), []);
    let expected =
        [(60, 2), (120, 1)].map(|(end_second, count)| Output::Volume { end_second, count });
    assert_eq!(compute_outputs(&records, &[]), expected);
}

#[test]
fn a_burst_of_denials_causes_one_alert_even_across_minutes() {
    let cases: [(&[i64], &[i64]); _] = [
        (&[50, 50, 70], &[]),
        (&[10, 40, 71], &[]),
        (&[70, 50, 59], &[70]),
        (&[1, 2, 3, 30, 50, 70, 90, 300, 301, 302], &[3, 302]),
    ];
    for (denial_seconds, alert_seconds) in cases {
        let mut records: Vec<_> = denial_seconds.iter().copied().map(build_denial).collect();
        records.extend(build_all_watermarks(999));
        let expected: Vec<_> = alert_seconds
            .iter()
            .map(|&second| Output::Alert { second })
            .collect();
        assert_eq!(compute_outputs(&records, &[]), expected);
    }
}

#[test]
fn reordering_duplicates_and_crashes_do_not_change_the_results() {
    const WATERMARK_INTERVAL: i64 = 40;
    for seed in 0..300 {
        let mut ordered = Vec::new();
        let mut shuffled = Vec::new();
        for start in (0..800).step_by(WATERMARK_INTERVAL as usize) {
            // Traffic is on for 200 seconds and off for 200, so that bursts end.
            let events: Vec<_> = (start..start + WATERMARK_INTERVAL)
                .filter(|second| second % 400 < 200)
                .step_by(1 + seed as usize % 37)
                .flat_map(|second| [build_email(second), build_denial(second)])
                .collect();
            shuffled.extend(shuffle_with_duplicates(&events, seed));
            shuffled.extend(build_all_watermarks(start + WATERMARK_INTERVAL));
            ordered.extend(events);
        }
        let crash_offsets: Vec<_> = (0..shuffled.len())
            .step_by(1 + seed as usize % 11)
            .collect();
        ordered.extend(build_all_watermarks(999));
        shuffled.extend(build_all_watermarks(999));

        let expected = compute_outputs(&ordered, &[]);
        assert!(expected.len() >= 8, "seed {seed}");
        assert_eq!(
            compute_outputs(&shuffled, &crash_offsets),
            expected,
            "seed {seed}"
        );
    }
}
