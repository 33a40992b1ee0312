//! Who may use an API: whoever has the token. Without one, whoever reaches the port, except another site's pages.

use super::problem::Problem;
use crate::config::Settings;
use anyhow::{Context, ensure};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header, uri::Authority};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::Deserialize;
use std::net::IpAddr;
use subtle::ConstantTimeEq;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct AuthConfig {
    api_token: Option<String>,
    private_network: bool,
    allowed_hosts: Option<String>,
}

/// The header with which a client presents `API_TOKEN`. Empty if that is not set.
///
/// # Errors
///
/// If the token cannot be sent in a header.
pub fn build_auth_headers(settings: &Settings) -> anyhow::Result<HeaderMap> {
    let config: AuthConfig = settings.parse()?;
    let Some(token) = config.api_token else {
        return Ok(HeaderMap::new());
    };
    let mut value =
        HeaderValue::try_from(format!("Bearer {token}")).context("API_TOKEN is not valid")?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(header::AUTHORIZATION, value)]))
}

pub(super) struct Authenticator {
    token: Option<String>,
    allowed_hosts: Vec<String>,
}

impl Authenticator {
    pub fn new(settings: &Settings, address: IpAddr) -> anyhow::Result<Self> {
        let config: AuthConfig = settings.parse()?;
        ensure!(
            config.api_token.is_some() || address.is_loopback() || config.private_network,
            "HOST={address} accepts other machines: set API_TOKEN, or PRIVATE_NETWORK=true if you trust them all"
        );
        let listed_hosts = config.allowed_hosts.unwrap_or_default();
        let allowed_hosts = listed_hosts.split(',').map(str::trim).chain(["localhost"]);
        Ok(Self {
            token: config.api_token,
            allowed_hosts: allowed_hosts.map(String::from).collect(),
        })
    }

    pub fn check<B>(&self, request: &Request<B>) -> Result<(), Problem> {
        // An orchestrator's probes have no token, and use any address.
        if matches!(request.uri().path(), "/healthz" | "/readyz") {
            return Ok(());
        }
        let authority = request.uri().authority().map(Authority::as_str);
        let host = get_header(request, "host")
            .or(authority)
            .unwrap_or_default();
        if is_cross_site(request, host) && !is_link_navigation(request) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "requests from another site's pages are refused",
            ));
        }
        match &self.token {
            Some(token)
                if get_header(request, "authorization")
                    .is_some_and(|value| has_token(value, token)) =>
            {
                Ok(())
            }
            Some(_) => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "Authorization: the bearer token is missing or wrong",
            )),
            None if self.is_allowed_host(host) => Ok(()),
            // This stops a page whose own name has been pointed at this machine (DNS rebinding).
            None => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "Host is neither loopback nor in ALLOWED_HOSTS",
            )),
        }
    }

    fn is_allowed_host(&self, host_header: &str) -> bool {
        let Ok(authority) = host_header.parse::<Authority>() else {
            return false;
        };
        let host = authority.host().trim_matches(['[', ']']);
        host.parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
            || self
                .allowed_hosts
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}

/// A value that is not ASCII is present, and matches nothing.
fn get_header<'a, B>(request: &'a Request<B>, name: &str) -> Option<&'a str> {
    request
        .headers()
        .get(name)
        .map(|value| value.to_str().unwrap_or("?"))
}

fn is_cross_site<B>(request: &Request<B>, host: &str) -> bool {
    let is_foreign = |origin: &str| {
        origin
            .split_once("://")
            .is_none_or(|(_, origin)| !origin.eq_ignore_ascii_case(host))
    };
    get_header(request, "sec-fetch-site") == Some("cross-site")
        || get_header(request, "origin").is_some_and(is_foreign)
}

/// Following a link changes nothing, and the linking page cannot read the response.
fn is_link_navigation<B>(request: &Request<B>) -> bool {
    request.method() == Method::GET
        && get_header(request, "sec-fetch-mode") == Some("navigate")
        && get_header(request, "sec-fetch-dest") == Some("document")
}

/// A browser cannot send a bearer token, so it may send it as the password of any user.
fn has_token(authorization: &str, token: &str) -> bool {
    let is_token = |presented: &[u8]| bool::from(presented.ct_eq(token.as_bytes()));
    match authorization.split_once(' ') {
        Some((scheme, presented)) if scheme.eq_ignore_ascii_case("bearer") => {
            is_token(presented.trim().as_bytes())
        }
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
            let credentials = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
            credentials
                .splitn(2, |byte| *byte == b':')
                .nth(1)
                .is_some_and(is_token)
        }
        _ => false,
    }
}
