//! A Unix socket. Its folder's mode keeps other users from calling it or taking its place.

use std::io;
use std::path::Path;

use anyhow::Context;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};

pub fn listen(socket: &Path) -> anyhow::Result<Listener> {
    let listen = |name| ListenerOptions::new().name(name).try_overwrite(true).create_tokio();
    socket.to_fs_name::<GenericFilePath>().and_then(listen).with_context(|| {
        format!(
            "Cannot listen on {}. A socket's path can have about 100 characters; if this one is \
             longer, move the data folder and name it with --home",
            socket.display()
        )
    })
}

pub async fn connect(socket: &Path) -> io::Result<Stream> {
    Stream::connect(socket.to_fs_name::<GenericFilePath>()?).await
}
