//! A scripted SMTP server on loopback.

use std::sync::{Arc, Mutex};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

/// In place of a reply: the server sends nothing.
pub const HANG: &str = "hang";
/// In place of a reply: the server closes the connection.
pub const DISCONNECT: &str = "disconnect";
/// In place of a command: the connection was accepted.
pub const GREETING: &str = "greeting";
/// In place of a command: the message's content has ended.
pub const END_OF_DATA: &str = ".";

const DEFAULT_SCRIPT: [(&str, &str); 4] = [
    (GREETING, "220 mock"),
    ("DATA", "354 Go ahead"),
    ("QUIT", "221 Bye"),
    ("", "250 OK"),
];

/// Pairs of a command's prefix and its reply. The first match applies.
type Script = Vec<(&'static str, &'static str)>;

#[derive(Clone)]
pub struct MockServer {
    pub port: u16,
    script: Script,
    transcript: Arc<Mutex<Vec<String>>>,
}

impl MockServer {
    /// Commands that `script` does not match succeed.
    pub async fn start(script: &[(&'static str, &'static str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            script: [script, &DEFAULT_SCRIPT].concat(),
            transcript: Arc::default(),
        };
        let handler = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(handler.clone().serve_connection(stream));
            }
        });
        server
    }

    /// Returns the received lines that start with `prefix`, content included.
    pub fn find_lines(&self, prefix: &str) -> Vec<String> {
        let mut lines = self.transcript.lock().unwrap().clone();
        lines.retain(|line| line.starts_with(prefix));
        lines
    }

    async fn serve_connection(self, mut stream: TcpStream) -> std::io::Result<()> {
        let (reader, mut writer) = stream.split();
        let mut lines = BufReader::new(reader).lines();
        let mut next_line = Some(GREETING.to_owned());
        let mut is_in_content = false;
        while let Some(line) = next_line {
            self.transcript.lock().unwrap().push(line.clone());
            if !is_in_content || line == END_OF_DATA {
                let reply = self.find_reply(&line);
                is_in_content = reply.starts_with("354");
                match reply {
                    HANG => {}
                    DISCONNECT => break,
                    _ => writer.write_all(format!("{reply}\r\n").as_bytes()).await?,
                }
            }
            next_line = lines.next_line().await?;
        }
        Ok(())
    }

    fn find_reply(&self, command: &str) -> &'static str {
        let entry = self
            .script
            .iter()
            .find(|(prefix, _)| command.starts_with(prefix));
        entry.unwrap().1
    }
}
