//! Verifies a server against the certificates in one file, as libpq does with `sslrootcert`.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use std::sync::Arc;

/// What is verified besides the server's possession of its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verification {
    /// A trusted CA signed the certificate, for any name.
    Chain,
    ChainAndName,
}

#[derive(Debug)]
pub(super) struct FileVerifier {
    standard: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
    verification: Verification,
}

impl FileVerifier {
    pub fn new(
        trusted: Vec<CertificateDer<'static>>,
        verification: Verification,
        provider: Arc<CryptoProvider>,
    ) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let standard =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        Ok(Self {
            standard,
            trusted,
            verification,
        })
    }

    /// The standard verifier checks the validity period, then the chain, then the name, and stops at the first error.
    fn is_acceptable(&self, certificate: &CertificateDer<'_>, error: &CertificateError) -> bool {
        // The user has named this very certificate, which identifies the server better than a name does.
        let is_pinned = self.trusted.contains(certificate);
        match error {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                is_pinned || self.verification == Verification::Chain
            }
            // OpenSSL marks a self-signed certificate as a CA, which the standard verifier rejects for a server.
            CertificateError::Other(_) => is_pinned,
            _ => false,
        }
    }
}

impl ServerCertVerifier for FileVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .standard
            .verify_server_cert(certificate, intermediates, name, ocsp_response, now)
        {
            Err(Error::InvalidCertificate(error)) if self.is_acceptable(certificate, &error) => {
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
