//! Amounts and counts are positive whole numbers, small enough for any JSON reader to hold exactly.

pub use iso_currency::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Money {
    /// In the currency's minor unit: 1999 is 19.99 EUR.
    #[serde(deserialize_with = "amount")]
    #[schemars(range(min = 1, max = Money::MAX))]
    pub amount: u64,
    /// An ISO 4217 code.
    #[serde(deserialize_with = "currency")]
    #[schemars(with = "String", pattern("^[A-Z]{3}$"))]
    pub currency: Currency,
}

impl Money {
    pub const MAX: u64 = (1 << 53) - 1;

    pub const fn cents(amount: u64) -> Self {
        Self {
            amount,
            currency: Currency::EUR,
        }
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.currency.code();
        match self.currency.exponent().unwrap_or(0) {
            0 => write!(f, "{} {code}", self.amount),
            digits => {
                let (unit, width) = (10_u64.pow(digits.into()), usize::from(digits));
                write!(
                    f,
                    "{}.{:0width$} {code}",
                    self.amount / unit,
                    self.amount % unit
                )
            }
        }
    }
}

/// A number of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quantity(
    #[serde(deserialize_with = "quantity")]
    #[schemars(range(min = 1, max = Quantity::MAX))]
    pub u64,
);

impl Quantity {
    pub const MAX: u64 = 1_000_000_000;
}

fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    input.deserialize_u64(FromOneTo(Money::MAX))
}

fn quantity<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    input.deserialize_u64(FromOneTo(Quantity::MAX))
}

fn currency<'de, D: Deserializer<'de>>(input: D) -> Result<Currency, D::Error> {
    let mut code = String::deserialize(input)?;
    code.make_ascii_uppercase();
    Currency::from_code(code.trim())
        .ok_or_else(|| de::Error::custom("must be an ISO 4217 code, such as EUR"))
}

struct FromOneTo(u64);

impl de::Visitor<'_> for FromOneTo {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from 1 to {}", self.0)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<u64, E> {
        if (1..=self.0).contains(&number) {
            Ok(number)
        } else {
            Err(E::invalid_value(de::Unexpected::Unsigned(number), &self))
        }
    }
}

#[test]
fn money_is_formatted_in_its_major_unit() {
    let format_money = |amount, currency| Money { amount, currency }.to_string();
    assert_eq!(format_money(1905, Currency::EUR), "19.05 EUR");
    assert_eq!(format_money(1905, Currency::JPY), "1905 JPY");
    assert_eq!(format_money(1905, Currency::KWD), "1.905 KWD");
}
