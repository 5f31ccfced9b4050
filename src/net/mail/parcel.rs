//! A transfer's files in a mailbox: its manifest, frame by frame, and its content in pieces.

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_files::{ApprovedEntries, ContentReader, Workspace};
use drawbridge_model::mail::{EnvelopeId, MailError, ParcelId};
use drawbridge_model::network::RelayError;
use drawbridge_model::{ManifestEntry, RequestId, TransferFault};
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use super::Mailbox;

const PIECE_BYTES: usize = 1024 * 1024;
/// An envelope is missing or damaged, or the node is stopping. Another attempt may do better.
const INTERRUPTED: MailError = MailError::Relay(RelayError::Unreachable);

/// The receiver's view of files that the sender has deposited completely.
pub struct Parcel {
    mailbox: Mailbox,
    id: ParcelId,
    /// Where each piece of content starts, in ascending order.
    offsets: Vec<u32>,
}

pub enum ParcelError {
    Mail(MailError),
    Files(TransferFault),
}

impl Mailbox {
    /// Deposits the files that were cleared, apart from the envelopes that are already `listed`. Like
    /// [`crate::FileWriter`], it reads them itself and checks them against the cleared hashes.
    pub async fn deposit_parcel(
        &mut self,
        cleared: Cleared<ToPeer>,
        workspace: Workspace,
        listed: &[EnvelopeId],
    ) -> Result<(), ParcelError> {
        let item = cleared.item();
        let files = item.files_to_send().filter(|_| item.peer() == self.peer);
        let ((source, plan), transfer) = files.zip(item.message().request()).ok_or(INTERRUPTED)?;
        let parcel = ParcelId::of(transfer);
        let open = move || {
            let content = ContentReader::new(ApprovedEntries::open(&workspace, plan)?, &source, 0)?;
            Ok((ApprovedEntries::open(&workspace, plan)?, content))
        };
        let (mut entries, mut content) = blocking(open).await?;

        let mut offset = 0;
        loop {
            let read;
            (read, content) =
                blocking(move || Ok((content.next_piece(Vec::new())?, content))).await?;
            if read.is_empty() {
                break;
            }
            for piece in read.chunks(PIECE_BYTES) {
                self.deposit_part(EnvelopeId::Content(parcel, offset), piece, listed).await?;
                offset += piece.len() as u32;
            }
        }
        let mut frames = 0;
        loop {
            let frame;
            (frame, entries) = blocking(move || Ok((entries.next_entries()?, entries))).await?;
            if frame.is_empty() {
                break;
            }
            frames += 1;
            let body = serde_json::to_vec(&frame).map_err(|_| INTERRUPTED)?;
            self.deposit_part(EnvelopeId::Names(parcel, frames), &body, listed).await?;
        }
        Ok(self.deposit_part(parcel.last_envelope(), frames.to_string().as_bytes(), listed).await?)
    }

    /// `None` unless all of the transfer's files are in this mailbox.
    pub async fn into_parcel(mut self, transfer: RequestId) -> Result<Option<Parcel>, MailError> {
        let id = ParcelId::of(transfer);
        let listed = self.list().await?.ids;
        let offsets = listed.iter().filter_map(|envelope| match *envelope {
            EnvelopeId::Content(parcel, offset) if parcel == id => Some(offset),
            _ => None,
        });
        let parcel = Parcel { mailbox: self, id, offsets: offsets.collect() };
        Ok(listed.contains(&id.last_envelope()).then_some(parcel))
    }

    async fn deposit_part(
        &mut self,
        id: EnvelopeId,
        body: &[u8],
        listed: &[EnvelopeId],
    ) -> Result<(), MailError> {
        if listed.contains(&id) {
            return Ok(());
        }
        self.pipe.put(vec![self.seal(id, body).ok_or(INTERRUPTED)?]).await
    }
}

impl Parcel {
    /// The number of frames in the manifest.
    pub async fn manifest_frames(&mut self) -> Result<u32, MailError> {
        self.read_json(self.id.last_envelope()).await
    }

    /// The frames are counted from 1.
    pub async fn manifest_frame(&mut self, number: u32) -> Result<Vec<ManifestEntry>, MailError> {
        self.read_json(EnvelopeId::Names(self.id, number)).await
    }

    /// At least one byte of the content, from the byte at `position` on.
    pub async fn content_from(&mut self, position: u64) -> Result<Vec<u8>, MailError> {
        let offset = self.offsets.iter().rfind(|&&offset| u64::from(offset) <= position);
        let &offset = offset.ok_or(INTERRUPTED)?;
        let piece = self.read(EnvelopeId::Content(self.id, offset)).await?;
        let rest = piece.get((position - u64::from(offset)) as usize..);
        rest.filter(|rest| !rest.is_empty()).map(<[u8]>::to_vec).ok_or(INTERRUPTED)
    }

    async fn read_json<T: DeserializeOwned>(&mut self, id: EnvelopeId) -> Result<T, MailError> {
        serde_json::from_slice(&self.read(id).await?).map_err(|_| INTERRUPTED)
    }

    async fn read(&mut self, id: EnvelopeId) -> Result<Vec<u8>, MailError> {
        self.mailbox.fetch(&[id]).await?.pop().and_then(|(_, body)| body).ok_or(INTERRUPTED)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, TransferFault> + Send + 'static,
) -> Result<T, ParcelError> {
    spawn_blocking(work).await.map_err(|_| INTERRUPTED)?.map_err(ParcelError::Files)
}

impl From<MailError> for ParcelError {
    fn from(error: MailError) -> Self {
        Self::Mail(error)
    }
}
