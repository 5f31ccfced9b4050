#!/bin/sh
# Installs Drawbridge under ~/.local, or DRAWBRIDGE_PREFIX, on Linux or macOS. It needs no root.
set -eu

# .ci/release/installers fills these in.
version='@VERSION@'
address='@ADDRESS@'
sums='@SUMS@'

fail() {
  printf 'Drawbridge was not installed. %s\n' "$1" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

this_system() {
  case $(uname -s) in
    Linux) echo "linux-$(uname -m)" ;;
    # Under Rosetta, uname names the wrong processor.
    Darwin) [ "$(/usr/sbin/sysctl -in hw.optional.arm64)" = 1 ] && echo macos-aarch64 || echo macos-x86_64 ;;
    *) uname -s ;;
  esac
}

download() {
  if has curl; then
    curl --fail --silent --show-error --location --output "$2" "$1"
  elif has wget; then
    wget -q -O "$2" "$1"
  else
    fail "It needs curl or wget. Install one, then run this again."
  fi
}

sha256() {
  if has sha256sum; then
    sha256sum
  elif has shasum; then
    shasum -a 256
  else
    fail "It needs sha256sum or shasum to check the download. Install one, then run this again."
  fi
}

explain_path() {
  case :$PATH: in
    *:"$bin":*)
      found=$(command -v drawbridge || :)
      [ "$found" = "$bin/drawbridge" ] || printf 'Another copy comes first on your PATH. Remove it: %s\n' "$found"
      ;;
    *)
      echo "That folder is not on your PATH. Add this to ~/.zshrc or ~/.bashrc, and open a new terminal:"
      # shellcheck disable=SC2016 # It is for the person's shell to expand.
      printf '  export PATH="%s:$PATH"\n' "$(printf %s "$bin" | sed 's/["$`\\]/\\&/g')"
      ;;
  esac
}

main() {
  prefix=${DRAWBRIDGE_PREFIX:-${HOME:?Set HOME or DRAWBRIDGE_PREFIX.}/.local}
  case $prefix in
    /*) ;;
    \~ | \~/*) prefix=$HOME${prefix#?} ;;
    *) prefix=$PWD/$prefix ;;
  esac
  bin=${prefix%/}/bin system=$(this_system) expected=
  for sum in $sums; do
    [ "${sum%=*}" != "$system" ] || expected=${sum#*=}
  done
  [ -n "$expected" ] || fail "Version $version has no archive for $system. Build it from source with cargo."
  name=drawbridge-$version-$system

  # Beside the program, since /tmp may forbid running one, and a move from there is not one step.
  work=$(mkdir -p "$bin" && mktemp -d "$bin/.drawbridge-XXXXXX") ||
    fail "Cannot write to $bin. Choose another place with DRAWBRIDGE_PREFIX."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM

  download "$address/$name.tar.gz" "$work/archive" ||
    fail "Cannot download $address/$name.tar.gz. Check your connection, then run this again."
  actual=$(sha256 <"$work/archive")
  [ "${actual%% *}" = "$expected" ] ||
    fail "The download is not the archive that was released, so it was deleted. Fetch the installer again."
  (cd "$work" && tar -xzf archive)

  new=$work/$name/bin/drawbridge
  case $system in macos-*) xattr -d com.apple.quarantine "$new" 2>/dev/null || : ;; esac
  "$new" --version >/dev/null || fail "It does not run on this system. Build it from source with cargo."
  # A running copy keeps its own file.
  mv -f "$new" "$bin/drawbridge"
  cp -R "$work/$name/share" "$prefix" || echo "The completions, man pages and licences could not be copied." >&2

  printf 'Installed Drawbridge %s as %s\n' "$version" "$bin/drawbridge"
  explain_path
  echo "Next, run: drawbridge start. If it is running already, restart it and your agents."
}

# Last, so that a download which breaks off runs nothing.
main
