//! A short queue from a socket to a thread that writes to disk. When it is full, the socket waits.

use drawbridge_model::TransferFault;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use super::blocking::joined;
use super::transfer_dialer::TransferError;

pub struct DiskWriter<Item, Writer> {
    queue: mpsc::Sender<Item>,
    /// Items that have been written, returned so that their memory can be reused.
    used: mpsc::Receiver<Item>,
    thread: JoinHandle<Result<Writer, TransferFault>>,
}

impl<Item: Default + Send + 'static, Writer: Send + 'static> DiskWriter<Item, Writer> {
    pub fn spawn(
        length: usize,
        mut writer: Writer,
        mut write: impl FnMut(&mut Writer, &Item) -> Result<(), TransferFault> + Send + 'static,
    ) -> Self {
        let ((queue, mut items), (returns, used)) = (mpsc::channel(length), mpsc::channel(length));
        let thread = spawn_blocking(move || {
            while let Some(item) = items.blocking_recv() {
                write(&mut writer, &item)?;
                returns.try_send(item).ok();
            }
            Ok(writer)
        });
        Self { queue, used, thread }
    }

    /// An item to fill, whose memory has been used before if possible.
    pub fn spare(&mut self) -> Item {
        self.used.try_recv().unwrap_or_default()
    }

    /// Queues an item. This fails if the writer has failed, and [`Self::close`] then says why.
    pub async fn send(&self, item: Item) -> Result<(), TransferError> {
        self.queue.send(item).await.map_err(|_| TransferError::Stopped)
    }

    /// Waits until all that was sent is written.
    pub async fn close(self) -> Result<Writer, TransferFault> {
        drop(self.queue);
        joined(self.thread).await
    }
}
