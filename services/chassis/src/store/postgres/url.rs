//! Parses `DATABASE_URL`, including the TLS parameters of libpq that the driver does not know.

use crate::tls::{self, Verification};
use anyhow::{Context, bail};
use percent_encoding::percent_decode_str;
use tokio_postgres::config::SslMode;

pub(super) struct ConnectionSettings {
    pub driver: tokio_postgres::Config,
    pub tls: rustls::ClientConfig,
}

#[derive(Debug, Default, PartialEq)]
struct TlsParameters {
    sslmode: Option<String>,
    sslrootcert: Option<String>,
}

/// Parses a URL or a string of `name=value` pairs. No mode turns off the verification of certificates.
pub(super) fn parse_database_url(url: &str) -> anyhow::Result<ConnectionSettings> {
    let (remainder, parameters) = extract_tls_parameters(url);
    let mut driver: tokio_postgres::Config = remainder.parse()?;
    let sslmode = parameters.sslmode.as_deref().unwrap_or("prefer");
    driver.ssl_mode(match sslmode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    });
    let tls = match parameters.sslrootcert.as_deref() {
        // Anyone can get a certificate from a public CA, so with those the name is always verified.
        None | Some("system") => tls::get_config(),
        Some(_) if sslmode == "disable" => tls::get_config(),
        Some(path) => {
            let verification = match sslmode {
                "verify-full" => Verification::ChainAndName,
                _ => Verification::Chain,
            };
            tls::build_config_from_file(path.as_ref(), verification)
                .with_context(|| format!("cannot use sslrootcert={path}"))?
        }
    };
    Ok(ConnectionSettings { driver, tls })
}

/// Returns `url` without its TLS parameters, and those parameters.
fn extract_tls_parameters(url: &str) -> (String, TlsParameters) {
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    // As in the driver, a password may contain an unescaped `?`.
    let host_start = url.find('@').unwrap_or(0);
    let (prefix, pairs, separator) = match url[host_start..].find('?') {
        _ if !is_url => ("", url, " "),
        Some(index) => (
            &url[..=host_start + index],
            &url[host_start + index + 1..],
            "&",
        ),
        None => (url, "", "&"),
    };
    let decode = |value: &str| match is_url {
        true => percent_decode_str(value).decode_utf8_lossy().into_owned(),
        false => value.trim_matches('\'').to_owned(),
    };
    let mut parameters = TlsParameters::default();
    let mut other_pairs = Vec::new();
    for pair in pairs.split(separator) {
        match pair.split_once('=') {
            Some(("sslmode", value)) => parameters.sslmode = Some(decode(value)),
            Some(("sslrootcert", value)) => parameters.sslrootcert = Some(decode(value)),
            _ => other_pairs.push(pair),
        }
    }
    (
        format!("{prefix}{}", other_pairs.join(separator)),
        parameters,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_parameters_are_extracted_from_both_formats() {
        let expected = TlsParameters {
            sslmode: Some("verify-ca".into()),
            sslrootcert: Some("/ca.pem".into()),
        };
        for (url, expected_remainder) in [
            (
                "postgres://u:p?w@h/d?sslmode=verify-ca&port=1&sslrootcert=%2Fca.pem",
                "postgres://u:p?w@h/d?port=1",
            ),
            (
                "host=h sslmode=verify-ca sslrootcert='/ca.pem' password='a b'",
                "host=h password='a b'",
            ),
        ] {
            let (remainder, parameters) = extract_tls_parameters(url);
            assert_eq!(remainder, expected_remainder);
            assert_eq!(parameters, expected);
        }
    }

    #[test]
    fn every_verifying_mode_requires_tls() {
        for (query, expected) in [
            ("", SslMode::Prefer),
            ("?sslmode=disable", SslMode::Disable),
            ("?sslmode=require", SslMode::Require),
            ("?sslmode=verify-ca", SslMode::Require),
            ("?sslmode=verify-full&sslrootcert=system", SslMode::Require),
        ] {
            let settings = parse_database_url(&format!("postgresql://u:p@h/d{query}")).unwrap();
            assert_eq!(settings.driver.get_ssl_mode(), expected, "{query}");
        }
    }

    #[test]
    fn an_error_names_the_parameter_and_not_the_password() {
        for (query, expected) in [
            ("sslmode=verify", "sslmode"),
            ("sslrootcert=missing.pem", "sslrootcert"),
        ] {
            let error = parse_database_url(&format!("postgres://u:s3cret@h/d?{query}"))
                .err()
                .unwrap();
            let error = format!("{error:#}");
            assert!(
                error.contains(expected) && !error.contains("s3cret"),
                "{error}"
            );
        }
    }
}
