use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::wire::Admission;
use drawbridge_model::{Digest, FileSource, ManifestEntry, PublicKey};

use super::{PipeError, PipeWriter};

/// The sender's half of a transfer's pipe. There is none without files cleared for that very peer.
pub struct FileWriter(PipeWriter);

impl FileWriter {
    /// Also gives where the files are, and the digest of the plan that was cleared.
    pub async fn open(
        mut writer: PipeWriter,
        peer: PublicKey,
        cleared: Cleared<ToPeer>,
    ) -> Result<(Self, FileSource, Digest), PipeError> {
        let item = Some(cleared.into_item()).filter(|item| item.peer == peer);
        let (source, plan) = item.and_then(|it| it.from_disk?.files).ok_or(PipeError::WrongKey)?;
        writer.send(&Admission::Serving).await?;
        Ok((Self(writer), source, plan))
    }

    pub async fn send_entries(&mut self, entries: &[ManifestEntry]) -> Result<(), PipeError> {
        self.0.send(&entries).await
    }

    pub async fn send_content(&mut self, content: &[u8]) -> Result<(), PipeError> {
        self.0.send_content(content).await
    }

    pub async fn end(self) -> Result<(), PipeError> {
        self.0.end().await
    }
}
