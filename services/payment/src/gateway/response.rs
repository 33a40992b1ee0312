//! Only an explicit result counts. After any other response the money may have moved, so the key is kept.

use crate::{
    charge::ChargeId,
    payment::{Call, Input},
};
use anyhow::{Context, anyhow};
use bytes::Bytes;
use chassis::{Call as _, CallError};
use hyper::{Response, header::RETRY_AFTER};
use std::time::{Duration, SystemTime};

#[derive(serde::Deserialize)]
struct ChargeResponse {
    id: ChargeId,
}

pub fn classify_response(call: &Call, response: &Response<Bytes>) -> Result<Input, CallError> {
    let status = response.status().as_u16();
    let describe_refusal = || format!("the gateway refused the {} ({status})", call.name());
    match (call, status) {
        (Call::Charge { .. }, 200 | 201) => {
            let charge: ChargeResponse = serde_json::from_slice(response.body())
                .context("the gateway's response has no id")?;
            Ok(Input::Approved(charge.id))
        }
        (Call::Charge { .. }, 402) => Ok(Input::Declined),
        (Call::Refund { .. }, 200 | 201) => Ok(Input::RefundApproved),
        // The gateway stores a 402 under the key, so it covers every attempt.
        (Call::Refund { .. }, 402) => Err(CallError::Rejected(describe_refusal())),
        // A proxy may send these without asking the gateway, after an earlier attempt took effect.
        (_, 400 | 413 | 422) => Err(CallError::Permanent(describe_refusal())),
        (_, 429) => Err(CallError::RateLimited {
            retry_after: parse_retry_after(response),
        }),
        _ => Err(CallError::Unavailable {
            cause: anyhow!("the gateway responded with {status}"),
            retry_after: parse_retry_after(response),
        }),
    }
}

/// RFC 9110 allows seconds or a date.
fn parse_retry_after(response: &Response<Bytes>) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = httpdate::parse_http_date(value).ok()?;
    time.duration_since(SystemTime::now()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use contracts::samples::{ORDER, TOTAL};

    fn build_charge() -> Call {
        Call::Charge {
            order_id: ORDER,
            amount: TOTAL,
            payment_method: "tok_ok".into(),
        }
    }

    fn classify(call: &Call, status: u16, retry_after: &str) -> Result<Input, CallError> {
        let response = Response::builder()
            .status(status)
            .header(RETRY_AFTER, retry_after);
        classify_response(call, &response.body(Bytes::new()).unwrap())
    }

    #[test]
    fn only_a_stored_refusal_of_a_refund_allows_a_new_key() {
        let refund = Call::Refund {
            charge_id: ChargeId("ch_1".into()),
        };
        for status in 200..600 {
            assert!(!matches!(
                classify(&build_charge(), status, ""),
                Err(CallError::Rejected(_))
            ));
            let is_rejected = matches!(classify(&refund, status, ""), Err(CallError::Rejected(_)));
            assert_eq!(is_rejected, status == 402, "{status}");
        }
    }

    #[test]
    fn a_charge_without_an_id_is_retried() {
        assert!(matches!(
            classify(&build_charge(), 201, ""),
            Err(CallError::Unavailable { .. })
        ));
    }

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let get_delay = |value: &str| match classify(&build_charge(), 429, value) {
            Err(CallError::RateLimited { retry_after }) => retry_after.map(|delay| delay.as_secs()),
            other => panic!("{other:?}"),
        };
        assert_eq!(get_delay("7"), Some(7));
        assert_eq!(get_delay("soon"), None);
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_hours(1));
        assert!((3000..=3600).contains(&get_delay(&date).unwrap()));
    }
}
