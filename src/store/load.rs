//! Turning a stored record into a value.

use serde::de::DeserializeOwned;

/// Proof that a record was read from the vault, and so was not made up by the caller. Only this
/// crate can create one, and it lends it only to [`Load::load`].
pub struct FromVault(());

/// A type that can be read from the vault. Every type that implements `Deserialize` is its own
/// record. A type that holds a clearance does not implement `Deserialize`, so it names a separate
/// record type here.
pub trait Load: Sized {
    type Record: DeserializeOwned;

    fn load(record: Self::Record, proof: &FromVault) -> Self;
}

impl<T: DeserializeOwned> Load for T {
    type Record = Self;

    fn load(record: Self, _: &FromVault) -> Self {
        record
    }
}

pub(crate) fn loaded<T: Load>(record: T::Record) -> T {
    T::load(record, &FromVault(()))
}
