//! Stores emails as files, where there is no mail server. A duplicate replaces the file of the same Message-ID.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

/// Writes `MESSAGE_ID.eml`, which exists only once it is complete and durable.
pub async fn save_email(
    directory: PathBuf,
    message_id: String,
    content: Vec<u8>,
) -> io::Result<()> {
    let write = move || {
        let temporary_path = directory.join(format!("{message_id}.draft"));
        let mut file = File::create(&temporary_path)?;
        file.write_all(&content)?;
        file.sync_all()?;
        fs::rename(&temporary_path, temporary_path.with_extension("eml"))?;
        File::open(directory)?.sync_all()
    };
    tokio::task::spawn_blocking(write).await?
}
