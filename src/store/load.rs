//! Turning a stored record into a value.

use serde::de::DeserializeOwned;

/// Proof that a record was read from the vault, and so was not made up by the caller. Only this
/// crate can create one, and it lends it only to [`Load::load`].
pub struct FromVault(());

/// A type that can be read from the vault. Whatever implements `Deserialize` does so as it is. A
/// type that holds a clearance does not implement that, and names a separate record type here.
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
