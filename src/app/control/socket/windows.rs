//! A named pipe for this user alone. The file at the socket's path holds its name.
//!
//! All users share one namespace for pipes, so the name is new each time and nobody can take it
//! first. A caller also checks the pipe's owner, since anybody can take the name of a node that has
//! stopped.

use std::io::{self, ErrorKind};
use std::os::windows::io::AsHandle;
use std::path::Path;

use anyhow::Context;
use drawbridge_model::Bytes;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericNamespaced, ListenerOptions, Name};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::U16CString;
use windows_permissions::constants::{SeObjectType, SecurityInformation};
use windows_permissions::utilities::current_process_sid;
use windows_permissions::wrappers::GetSecurityInfo;

type PipeId = Bytes<16>;

pub fn listen(socket: &Path) -> anyhow::Result<Listener> {
    let listen = || {
        let (id, user) = (PipeId::random(), current_process_sid()?.to_string());
        // The owner is named because an elevated process would otherwise make the Administrators
        // group the owner.
        let access = U16CString::from_str(format!("O:{user}D:P(A;;GA;;;{user})"))?;
        let options = ListenerOptions::new().name(name(id)?);
        let options = options.security_descriptor(SecurityDescriptor::deserialize(&access)?);
        let listener = options.create_tokio()?;
        std::fs::write(socket, id.to_string())?;
        anyhow::Ok(listener)
    };
    listen().with_context(|| {
        format!("Cannot listen at {}. Choose another folder with --home", socket.display())
    })
}

pub async fn connect(socket: &Path) -> io::Result<Stream> {
    let id = std::fs::read_to_string(socket)?.parse().map_err(|_| ErrorKind::InvalidData)?;
    let stream = Stream::connect(name(id)?).await?;
    let Stream::NamedPipe(pipe) = &stream;
    let (kind, part) = (SeObjectType::SE_KERNEL_OBJECT, SecurityInformation::Owner);
    if GetSecurityInfo(&pipe.as_handle(), kind, part)?.owner() != Some(&*current_process_sid()?) {
        return Err(io::Error::new(ErrorKind::NotFound, "the pipe is another user's"));
    }
    Ok(stream)
}

fn name(id: PipeId) -> io::Result<Name<'static>> {
    format!("drawbridge-{id}").to_ns_name::<GenericNamespaced>()
}

#[cfg(test)]
#[tokio::test]
async fn each_listener_has_a_new_name_and_its_own_user_gets_through() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("control.sock");
    let (_earlier, earlier_name) = (listen(&socket).unwrap(), std::fs::read(&socket).unwrap());
    let listener = listen(&socket).unwrap();
    assert_ne!(std::fs::read(&socket).unwrap(), earlier_name);
    tokio::try_join!(listener.accept(), connect(&socket)).unwrap();
}
