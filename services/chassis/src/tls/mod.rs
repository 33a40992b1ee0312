//! Every TLS server must have a certificate for its name, from a CA of the system's or in `SSL_CERT_FILE`.

mod verifier;

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use std::{
    path::Path,
    sync::{Arc, LazyLock},
};
use verifier::FileVerifier;

pub(crate) use verifier::Verification;

static CONFIG: LazyLock<ClientConfig> = LazyLock::new(|| {
    let loaded = rustls_native_certs::load_native_certs();
    for error in &loaded.errors {
        eprintln!("cannot read a CA certificate: {error}");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(loaded.certs);
    ClientConfig::builder_with_provider(create_provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
});

/// The TLS configuration of every client, for a library that takes one from `rustls`.
pub fn get_config() -> ClientConfig {
    CONFIG.clone()
}

/// An HTTP client with that configuration.
pub fn build_http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_backend_preconfigured(get_config())
}

/// A configuration that trusts only the PEM certificates in `path`: CAs, or a server's own self-signed certificate.
pub(crate) fn build_config_from_file(
    path: &Path,
    verification: Verification,
) -> anyhow::Result<ClientConfig> {
    let trusted = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
    let verifier = FileVerifier::new(trusted, verification, create_provider())?;
    let mut config = get_config();
    config
        .dangerous()
        .set_certificate_verifier(Arc::new(verifier));
    Ok(config)
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in a fraction of the time"
)]
fn create_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
