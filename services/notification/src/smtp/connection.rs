//! Opens SMTP connections, and keeps idle ones for reuse. A password is never sent without TLS.

use super::{classify::Stage, failure::Failure};
use lettre::transport::smtp::{
    authentication::{Credentials, DEFAULT_MECHANISMS},
    client::{AsyncSmtpConnection, TlsParameters},
    extension::ClientId,
};
use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

const IMPLICIT_TLS_PORT: u16 = 465;
/// A firewall may silently drop a connection that is idle for longer.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct ServerConfig {
    pub host: String,
    pub port: u16,
    pub requires_starttls: bool,
    pub credentials: Option<Credentials>,
}

enum Encryption {
    None,
    Implicit(TlsParameters),
    StartTls(TlsParameters),
}

struct IdleConnection {
    connection: AsyncSmtpConnection,
    idle_since: Instant,
}

/// Has no limit of its own: the chassis limits the calls in flight, and each uses one connection.
pub struct ConnectionPool {
    config: ServerConfig,
    encryption: Encryption,
    idle_connections: Mutex<Vec<IdleConnection>>,
}

impl ConnectionPool {
    pub fn new(config: ServerConfig) -> anyhow::Result<Self> {
        let encryption = if config.port == IMPLICIT_TLS_PORT {
            Encryption::Implicit(TlsParameters::new(config.host.clone())?)
        } else if config.requires_starttls || config.credentials.is_some() {
            Encryption::StartTls(TlsParameters::new(config.host.clone())?)
        } else {
            Encryption::None
        };
        Ok(Self {
            config,
            encryption,
            idle_connections: Mutex::default(),
        })
    }

    /// Returns a new connection that is ready for `MAIL FROM`.
    pub async fn open_connection(&self) -> Result<AsyncSmtpConnection, Failure> {
        let mut connection = self
            .connect()
            .await
            .map_err(|error| Failure::from_error(Stage::Connect, &error))?;
        if let Some(credentials) = &self.config.credentials {
            connection
                .auth(DEFAULT_MECHANISMS, credentials)
                .await
                .map_err(|error| Failure::from_error(Stage::Auth, &error))?;
        }
        Ok(connection)
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, lettre::transport::smtp::Error> {
        let address = (self.config.host.as_str(), self.config.port);
        let client_id = ClientId::default();
        let implicit_tls = match &self.encryption {
            Encryption::Implicit(parameters) => Some(parameters.clone()),
            Encryption::None | Encryption::StartTls(_) => None,
        };
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(address, None, &client_id, implicit_tls, None)
                .await?;
        if let Encryption::StartTls(parameters) = &self.encryption {
            connection.starttls(parameters.clone(), &client_id).await?;
        }
        Ok(connection)
    }

    /// Returns the most recently used connection. The server may have closed it since.
    pub fn take_idle_connection(&self) -> Option<AsyncSmtpConnection> {
        let mut idle_connections = self.lock_idle_connections();
        idle_connections.retain(|idle| idle.idle_since.elapsed() < MAX_IDLE_TIME);
        idle_connections.pop().map(|idle| idle.connection)
    }

    /// `connection` must have no transaction in progress.
    pub fn return_connection(&self, connection: AsyncSmtpConnection) {
        self.lock_idle_connections().push(IdleConnection {
            connection,
            idle_since: Instant::now(),
        });
    }

    fn lock_idle_connections(&self) -> MutexGuard<'_, Vec<IdleConnection>> {
        self.idle_connections
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sends `QUIT` in the background, so that a slow server cannot delay the attempt's result.
pub fn close_connection(mut connection: AsyncSmtpConnection) {
    tokio::spawn(async move { tokio::time::timeout(QUIT_TIMEOUT, connection.abort()).await });
}
