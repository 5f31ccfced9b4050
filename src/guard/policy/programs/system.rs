//! Commands that stop a computer's services, or remove its firewall rules or accounts.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::Stream;
use super::super::{RiskClass, in_list};
use super::{ProgramCall, asks_help, report_change};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let has_word = |words: &str| call.args.iter().any(|arg| in_list(arg, words));
    let is_remote = !analyser.is_local("localhost");
    let harms = match call.program {
        "systemctl" | "service" => {
            !has_word("--user --dry-run")
                && (has_word("stop disable mask kill isolate poweroff reboot halt")
                    || (is_remote || has_word("-H --host")) && has_word("restart start reload"))
        }
        "shutdown" | "reboot" | "poweroff" | "halt" => !has_word("-c -k --show"),
        "iptables" | "ip6tables" => {
            has_word("-F --flush -X -P --policy") || is_remote && has_word("-A -I -D")
        }
        "nft" => has_word("flush delete"),
        "ufw" => has_word("disable reset") && !has_word("--dry-run"),
        "crontab" => has_word("-r"),
        "kill" => call.args.len() > 1 && call.args.last()?.text == "-1",
        "vagrant" | "multipass" | "lxc" | "incus" => has_word("destroy delete purge"),
        "hdfs" | "hadoop" => {
            if has_word("-rmr") || has_word("-rm") && has_word("-r -R") {
                analyser.add_unprovable_risk(
                    RiskClass::BulkDelete,
                    "It deletes a folder in a cluster's file system.".into(),
                );
            }
            false
        }
        "userdel" | "deluser" => {
            if has_word("-r -rf -fr --remove --remove-home --remove-all-files") {
                analyser.add_unprovable_risk(
                    RiskClass::BulkDelete,
                    "It deletes an account with its files.".into(),
                );
            }
            false
        }
        "security" => {
            if has_word("dump-keychain export")
                || has_word("find-generic-password find-internet-password") && has_word("-w -g")
            {
                analyser.add_unprovable_risk(
                    RiskClass::CredentialsRead,
                    "It reads a password from the keychain.".into(),
                );
            }
            false
        }
        _ => return None,
    };
    let options = ParsedOptions::parse_long_flags(call.args, "");
    if harms && !asks_help(&options) {
        let action = call.action(options.operands.get(..2).unwrap_or(&options.operands));
        report_change(analyser, RiskClass::InfraMutation, action, "the system".into());
    }
    Some(Stream::unknown())
}
