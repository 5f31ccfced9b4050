//! Programs that read or edit the files that they are given, or change their metadata.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::shell::unescaped;
use super::super::values::{ANY_DEPTH, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, RiskClass, in_list, path_risk};
use super::known_output::{changed, filtered};
use super::{ProgramCall, check_credential_paths, find, interpreters, read_files};

pub const SEARCH_VALUE_FLAGS: &str = "-e -f -m -A -B -C -g -t -j -M --regexp --file --include \
    --exclude --exclude-dir --glob --iglob --type --type-not --max-count --max-depth --context \
    --after-context --before-context --replace --sort --max-columns --ignore --ignore-dir";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, input, .. } = *call;
    match program {
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" | "ag" | "ack" => {
            return Some(search(analyser, call));
        }
        "sed" | "gsed" | "awk" | "gawk" | "mawk" | "jq" | "yq" | "sd" => {
            return Some(edit(analyser, call));
        }
        "shuf" => return Some(filtered(input, &[])),
        "tr" if args.iter().all(|arg| arg.starts_with(['\\', ' '])) => {
            return Some(filtered(input, &[]));
        }
        "tr" => return Some(changed(input, &[])),
        "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => permissions(analyser, call),
        "touch" | "mkdir" | "vi" | "vim" | "nvim" | "nano" | "emacs" | "ed" | "ex" | "patch"
        | "dos2unix" => {
            let value_flags = match program {
                "touch" => "-d -t -r",
                "mkdir" => "-m",
                _ => "-c -u -i -p -d -o -S --cmd --eval",
            };
            let options = ParsedOptions::parse(args, value_flags);
            // Creating a folder, or changing a file's time, loses nothing.
            for file in options.operands.iter().filter(|file| !file.starts_with('+')) {
                if in_list(program, "touch mkdir") {
                    analyser.change_metadata(file, FileAccess::Append);
                } else {
                    analyser.use_file(file, FileAccess::Read);
                    analyser.use_file(file, FileAccess::Write);
                }
            }
        }
        "stat" | "du" | "tree" | "file" | "df" | "exa" | "eza" => {
            let options =
                ParsedOptions::parse(args, "-c -d -L -I -P -t -B --format --exclude --max-depth");
            options
                .operands
                .iter()
                .filter(|file| !file.contains('%'))
                .for_each(|file| analyser.list_names(file));
        }
        // These programs use a key, or make one, without showing it.
        "ssh-add" | "ssh-keygen" => {}
        "openssl" | "gpg" | "gpg2" => {
            let options = ParsedOptions::parse_long_flags(args, "-in -out -o --output");
            read_files(analyser, options.value("-in"));
            options.values("-out -o --output").for_each(|file| analyser.overwrite(file));
            if options.has("--export-secret-keys --export-secret-key --export-secret-subkeys") {
                analyser.add_unprovable_risk(
                    RiskClass::CredentialsRead,
                    "It exports private keys.".into(),
                );
            }
        }
        _ if !call.row.reads => return None,
        _ => {
            let options = ParsedOptions::parse(args, call.row.value_flags);
            let files: Vec<_> =
                options.operands.iter().filter(|file| !file.starts_with('+')).cloned().collect();
            read_files(analyser, &files);
            if let Some(file) = options.value("-o --output").filter(|_| program == "sort") {
                analyser.overwrite(file);
            }
            // Compressing a file removes the original.
            if in_list(program, "gzip xz bzip2 pigz") && !options.has("-c -k -l -t --stdout --keep")
            {
                files.iter().for_each(|file| analyser.use_file(file, FileAccess::Delete));
            }
            check_credential_paths(
                analyser,
                options.flags.iter().filter_map(|(_, value)| value.as_ref()),
            );
            return Some(match program {
                "sort" | "uniq" | "tac" if files.is_empty() => input.clone(),
                "head" | "tail" => filtered(input, &files),
                _ => changed(input, &files),
            });
        }
    }
    Some(Stream::unknown())
}

fn search(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let options = ParsedOptions::parse(call.args, SEARCH_VALUE_FLAGS);
    let files = options.from(usize::from(!options.has("-e -f --regexp --file --files")));
    read_files(analyser, files.iter().chain(options.values("-f --file")));
    if options.has("-o --only-matching") {
        return changed(call.input, files);
    }
    if !options.has("-l -L --files --files-with-matches --files-without-match") {
        return filtered(call.input, files);
    }
    let here = [Arg::new(".")];
    let roots = if files.is_empty() { &here } else { files };
    let unknown = UNKNOWN.to_string();
    Stream::Names(roots.iter().map(|root| find::below(root, &unknown)).collect())
}

/// Analyses a program whose first operand is a script, and whose other operands are files.
fn edit(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let is_sed = call.program.ends_with("sed");
    let mut args = Vec::new();
    let mut given = call.args.iter();
    while let Some(arg) = given.next() {
        match arg.text.as_str() {
            "--arg" | "--argjson" | "--slurpfile" | "--rawfile" => drop(given.nth(1)),
            // `-i` takes a suffix for the backup, which on macOS is a separate argument.
            "" | "eval" | "e" if args.len() < 2 && (is_sed || call.program == "yq") => {}
            flag if is_sed && flag.starts_with("-i") => args.push(Arg::new("-i")),
            _ => args.push(arg.clone()),
        }
    }
    let value_flags = match call.program {
        "sed" | "gsed" => "-e -f --expression --file",
        "jq" | "yq" | "sd" => "-f -o --indent --from-file",
        _ => "-f -F -v -i",
    };
    let options = ParsedOptions::parse(&args, value_flags);
    let has_script =
        options.has("-f --file --from-file") || is_sed && options.has("-e --expression");
    let count = if call.program == "sd" { 2 } else { usize::from(!has_script) };
    let (scripts, files) = options.operands.split_at(count.min(options.operands.len()));
    let files: Vec<_> = files.iter().filter(|file| !file.contains('=')).cloned().collect();
    read_files(analyser, &files);
    let scripts: Vec<_> = scripts.iter().chain(options.values("-e --expression")).collect();
    if call.program.ends_with("awk") {
        scripts.iter().for_each(|script| interpreters::analyse_code(analyser, script));
    }
    if call.program == "sd" || options.has("-i --in-place --inplace") {
        let added: Vec<_> =
            scripts.iter().skip(count.saturating_sub(1)).map(|script| added_by(script)).collect();
        let added = added.join("\n");
        for file in &files {
            analyser.use_file(file, FileAccess::Write);
            analyser.check_tests(file, &added);
        }
        if !files.is_empty() {
            return Stream::unknown();
        }
    }
    changed(call.input, &files)
}

/// The text that a sed script inserts, as opposed to the text that it searches for.
pub fn added_by(script: &str) -> String {
    let command = match script.strip_prefix('/') {
        Some(address) => address.split_once('/').map_or("", |(_, command)| command),
        None => script,
    };
    let command = command.trim_start_matches(|character: char| {
        character.is_ascii_digit() || ",$ ".contains(character)
    });
    let mut chars = command.chars();
    let added = match (chars.next(), chars.clone().next()) {
        (Some('s'), Some(mark)) if mark.is_ascii_punctuation() => {
            command.split(mark).nth(2).unwrap_or_default()
        }
        (Some('a' | 'i' | 'c'), Some(' ' | '\\' | '@' | '#')) => {
            chars.as_str().trim_start_matches('\\')
        }
        (Some('d'), None) => "",
        _ => command,
    };
    unescaped(added).replace(['\\', '&'], "")
}

fn permissions(analyser: &mut Analyser, call: &ProgramCall) {
    let options =
        ParsedOptions::parse(call.args, if call.program == "setfacl" { "-m -x" } else { "" });
    // A mode such as `-x` looks like a flag.
    let has_mode = !(call.program == "setfacl" || options.has("-r -w -x -i --reference"));
    for file in options.from(usize::from(has_mode)) {
        let location = analyser.locate(file);
        let is_own_home = location.path == analyser.context.home;
        // Changing the owner of the home folder or /usr/local back is a common repair.
        let locks_out = call.program == "chmod"
            && in_list(options.word(0), "0 000 0000 777 0777 a-rwx ugo-rwx");
        let repairs = !locks_out && (is_own_home || location.path.starts_with("/usr/local"));
        let is_recursive =
            options.abbreviates("-R --recursive") || locks_out && file.contains(ANY_DEPTH);
        if is_recursive && path_risk::is_home_or_system(&location, analyser.context) && !repairs {
            analyser.add_unprovable_risk(
                RiskClass::Wipe,
                format!("It changes the permissions of everything in {}.", location.display_text()),
            );
        }
        analyser.change_metadata(file, FileAccess::Write);
    }
}
