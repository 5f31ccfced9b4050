//! The memory that connections share beyond the small buffers that each one always has.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::limits::LARGE_BUFFER_BYTES;

/// The semaphore counts in units of this size, so that a large ceiling fits it on a 32-bit system
/// too.
const UNIT_BYTES: usize = 1024;

pub struct SharedBuffers {
    free: Semaphore,
    units: usize,
}

impl SharedBuffers {
    pub fn new(bytes: u64) -> Self {
        let units = usize::try_from(bytes / UNIT_BYTES as u64).unwrap_or(usize::MAX);
        let units = units.min(Semaphore::MAX_PERMITS);
        Self { free: Semaphore::new(units), units }
    }

    pub async fn reserve(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.free.acquire_many(bytes.div_ceil(UNIT_BYTES) as u32).await.ok()
    }

    /// Reserves memory for the large buffers of this many connections. Large buffers are kept until
    /// their connections close, so they must leave a quarter of the memory for [`Self::reserve`].
    pub fn try_reserve_for_links(&self, links: usize) -> Option<SemaphorePermit<'_>> {
        let permit =
            self.free.try_acquire_many((links * LARGE_BUFFER_BYTES / UNIT_BYTES) as u32).ok();
        permit.filter(|_| self.free.available_permits() >= self.units / 4)
    }

    pub fn reserved_bytes(&self) -> u64 {
        (self.units - self.free.available_permits()) as u64 * UNIT_BYTES as u64
    }
}
