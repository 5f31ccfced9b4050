# shellcheck shell=bash
# Sets `root`, and builds the release binary unless DRAWBRIDGE_BIN names one.

root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ -z ${DRAWBRIDGE_BIN:-} ]]; then
  (cd "$root" && cargo build --release --locked --target-dir target)
  export DRAWBRIDGE_BIN=$root/target/release/drawbridge
fi

install_packages() {
  for folder in "$root/tests" "$root/tests/bench"; do
    # Standard output is kept for the results.
    npm ls --prefix "$folder" >/dev/null 2>&1 || npm ci --prefix "$folder" >&2
  done
}

# drive NAME ARGUMENT...: runs one of the drivers that are written in Rust.
drive() {
  DRAWBRIDGE_BIN=$(realpath "$DRAWBRIDGE_BIN")
  # /tmp is often in memory, where a sync costs nothing.
  scratch=$(mktemp -d "$(realpath "${BENCH_DIR:-/var/tmp}")/db-XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 130' INT TERM HUP
  # Each idle listener or stranger has sockets of its own.
  ulimit -n "$(ulimit -Hn)"
  cd "$root" || exit
  # A driver mostly waits for the binary that it measures, so it needs no release build.
  TMPDIR=$scratch DRAWBRIDGE_LOG=warn cargo bench --locked --quiet --profile dev --bench "$1" -- "${@:2}"
}
