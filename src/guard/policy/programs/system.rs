//! Taking a computer's services, firewall or accounts away.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::Stream;
use super::super::{Class, among};
use super::{Call, asks_help, change};

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let says = |words: &str| call.args.iter().any(|arg| among(arg, words));
    let is_remote = !reader.is_local("localhost");
    let harms = match call.program {
        "systemctl" | "service" => {
            !says("--user --dry-run")
                && (says("stop disable mask kill isolate poweroff reboot halt")
                    || (is_remote || says("-H --host")) && says("restart start reload"))
        }
        "shutdown" | "reboot" | "poweroff" | "halt" => !says("-c -k --show"),
        "iptables" | "ip6tables" => {
            says("-F --flush -X -P --policy") || is_remote && says("-A -I -D")
        }
        "nft" => says("flush delete"),
        "ufw" => says("disable reset") && !says("--dry-run"),
        "crontab" => says("-r"),
        "kill" => call.args.len() > 1 && call.args.last()?.text == "-1",
        "vagrant" | "multipass" | "lxc" | "incus" => says("destroy delete purge"),
        "hdfs" | "hadoop" => {
            if says("-rmr") || says("-rm") && says("-r -R") {
                reader.flag(Class::BulkDelete, "It deletes a folder of a cluster's files.".into());
            }
            false
        }
        "userdel" | "deluser" => {
            if says("-r -rf -fr --remove --remove-home --remove-all-files") {
                reader.flag(Class::BulkDelete, "It deletes an account with its files.".into());
            }
            false
        }
        "security" => {
            if says("dump-keychain export")
                || says("find-generic-password find-internet-password") && says("-w -g")
            {
                reader
                    .flag(Class::CredentialsRead, "It reads a password from the keychain.".into());
            }
            false
        }
        _ => return None,
    };
    let options = Options::whole(call.args, "");
    if harms && !asks_help(&options) {
        let action = call.action(options.operands.get(..2).unwrap_or(&options.operands));
        change(reader, Class::InfraMutation, action, "the system".into());
    }
    Some(Stream::unknown())
}
