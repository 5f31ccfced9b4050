//! Programs that read, edit or mark the files that they are given.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::shell::unescaped;
use super::super::values::{Arg, BELOW, Stream, UNKNOWN};
use super::super::{Access, Class, among, worth};
use super::printers::{changed, filtered};
use super::{Call, check_keys, find, interpreters, read_files};

/// Programs whose operands are files to read, and their flags that take a value.
const READERS: &[(&str, &str)] = &[
    ("head tail", "-n -c -s --lines --bytes --pid"),
    ("sort", "-k -t -o -S -T --key --output"),
    ("cut paste", "-d -f -c -b --delimiter --fields"),
    ("uniq fold fmt nl base64 base32", "-f -s -w"),
    ("xxd od hexdump strings column", "-l -s -c -g -n -t -A -N -j -e -o"),
    ("diff cmp comm", "-x -I -U -C -W -L --exclude --label"),
    ("less more bat batcat view", "-l -r -p --language --line-range"),
    ("tac rev wc md5sum sha1sum sha256sum sha512sum shasum cksum", "-a"),
    ("zcat gzcat bzcat xzcat zstdcat zless gunzip unxz bunzip2 gzip xz bzip2 zstd pigz", "-S -T"),
];
const SEARCH_VALUED: &str = "-e -f -m -A -B -C -g -t -j -M --regexp --file --include --exclude \
    --exclude-dir --glob --iglob --type --type-not --max-count --max-depth --context \
    --after-context --before-context --replace --sort --max-columns --ignore --ignore-dir";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, input, .. } = *call;
    match program {
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" | "ag" | "ack" => {
            return Some(search(reader, call));
        }
        "sed" | "gsed" | "awk" | "gawk" | "mawk" | "jq" | "yq" | "sd" => {
            return Some(edit(reader, call));
        }
        "shuf" => return Some(filtered(input, &[])),
        "tr" if args.iter().all(|arg| arg.starts_with(['\\', ' '])) => {
            return Some(filtered(input, &[]));
        }
        "tr" => return Some(changed(input, &[])),
        "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => permissions(reader, call),
        "touch" | "mkdir" | "vi" | "vim" | "nvim" | "nano" | "emacs" | "ed" | "ex" | "patch"
        | "dos2unix" => {
            let valued = match program {
                "touch" => "-d -t -r",
                "mkdir" => "-m",
                _ => "-c -u -i -p -d -o -S --cmd --eval",
            };
            let options = Options::parse(args, valued);
            // Making a folder, or a file's time, takes nothing away.
            for file in options.operands.iter().filter(|file| !file.starts_with('+')) {
                if among(program, "touch mkdir") {
                    reader.mark(file, Access::Append);
                } else {
                    reader.touch(file, Access::Read);
                    reader.touch(file, Access::Write);
                }
            }
        }
        "stat" | "du" | "tree" | "file" | "df" | "exa" | "eza" => {
            let options =
                Options::parse(args, "-c -d -L -I -P -t -B --format --exclude --max-depth");
            options
                .operands
                .iter()
                .filter(|file| !file.contains('%'))
                .for_each(|file| reader.look(file));
        }
        // They use a key, or make one, without showing it.
        "ssh-add" | "ssh-keygen" => {}
        "openssl" | "gpg" | "gpg2" => {
            let options = Options::whole(args, "-in -out -o --output");
            read_files(reader, options.value("-in"));
            options.values("-out -o --output").for_each(|file| reader.touch(file, Access::Write));
            if options.has("--export-secret-keys --export-secret-key --export-secret-subkeys") {
                reader.flag(Class::CredentialsRead, "It exports private keys.".into());
            }
        }
        _ => {
            let (_, valued) = READERS.iter().find(|(programs, _)| among(program, programs))?;
            let options = Options::parse(args, valued);
            let files: Vec<_> =
                options.operands.iter().filter(|file| !file.starts_with('+')).cloned().collect();
            read_files(reader, &files);
            if let Some(file) = options.value("-o --output").filter(|_| program == "sort") {
                reader.touch(file, Access::Write);
            }
            // Packing a file removes it.
            if among(program, "gzip xz bzip2 pigz") && !options.has("-c -k -l -t --stdout --keep") {
                files.iter().for_each(|file| reader.touch(file, Access::Delete));
            }
            check_keys(reader, options.flags.iter().filter_map(|(_, value)| value.as_ref()));
            return Some(match program {
                "sort" | "uniq" | "tac" if files.is_empty() => input.clone(),
                "head" | "tail" => filtered(input, &files),
                _ => changed(input, &files),
            });
        }
    }
    Some(Stream::unknown())
}

fn search(reader: &mut Reader, call: &Call) -> Stream {
    let options = Options::parse(call.args, SEARCH_VALUED);
    let files = options.from(usize::from(!options.has("-e -f --regexp --file --files")));
    read_files(reader, files.iter().chain(options.values("-f --file")));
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

/// A program whose first operand is a script, and the rest files.
fn edit(reader: &mut Reader, call: &Call) -> Stream {
    let is_sed = call.program.ends_with("sed");
    let mut args = Vec::new();
    let mut given = call.args.iter();
    while let Some(arg) = given.next() {
        match arg.text.as_str() {
            "--arg" | "--argjson" | "--slurpfile" | "--rawfile" => drop(given.nth(1)),
            // What follows `-i` is a backup's ending, and on macOS it is a word of its own.
            "" | "eval" | "e" if args.len() < 2 && (is_sed || call.program == "yq") => {}
            flag if is_sed && flag.starts_with("-i") => args.push(Arg::new("-i")),
            _ => args.push(arg.clone()),
        }
    }
    let valued = match call.program {
        "sed" | "gsed" => "-e -f --expression --file",
        "jq" | "yq" | "sd" => "-f -o --indent --from-file",
        _ => "-f -F -v -i",
    };
    let options = Options::parse(&args, valued);
    let has_script =
        options.has("-f --file --from-file") || is_sed && options.has("-e --expression");
    let count = if call.program == "sd" { 2 } else { usize::from(!has_script) };
    let (scripts, files) = options.operands.split_at(count.min(options.operands.len()));
    let files: Vec<_> = files.iter().filter(|file| !file.contains('=')).cloned().collect();
    read_files(reader, &files);
    let scripts: Vec<_> = scripts.iter().chain(options.values("-e --expression")).collect();
    if call.program.ends_with("awk") {
        scripts.iter().for_each(|script| interpreters::code(reader, script));
    }
    if call.program == "sd" || options.has("-i --in-place --inplace") {
        let added: Vec<_> =
            scripts.iter().skip(count.saturating_sub(1)).map(|script| added_by(script)).collect();
        let added = added.join("\n");
        for file in &files {
            reader.touch(file, Access::Write);
            reader.check_tests(file, &added);
        }
    }
    changed(call.input, &files)
}

/// The text that a sed script puts in: not what it looks for.
pub fn added_by(script: &str) -> String {
    let command = match script.strip_prefix('/') {
        Some(address) => address.split_once('/').map_or("", |(_, command)| command),
        None => script,
    };
    let command = command.trim_start_matches(|c: char| c.is_ascii_digit() || ",$ ".contains(c));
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

fn permissions(reader: &mut Reader, call: &Call) {
    let options = Options::parse(call.args, if call.program == "setfacl" { "-m -x" } else { "" });
    // A mode such as `-x` looks like a flag.
    let has_mode = !(call.program == "setfacl" || options.has("-r -w -x -i --reference"));
    for file in options.from(usize::from(has_mode)) {
        let place = reader.place(file);
        let is_own_home = place.path == reader.at.home;
        // Owning one's home or /usr/local again is a common repair.
        let locks_out =
            call.program == "chmod" && among(options.word(0), "0 000 0000 777 0777 a-rwx ugo-rwx");
        let repairs = !locks_out && (is_own_home || place.path.starts_with("/usr/local"));
        let is_deep = options.abbreviates("-R --recursive") || locks_out && file.contains(BELOW);
        if is_deep && worth::is_vital(&place, reader.at) && !repairs {
            reader.flag(
                Class::Wipe,
                format!("It changes who may use everything in {}.", place.shown()),
            );
        }
        reader.mark(file, Access::Write);
    }
}
