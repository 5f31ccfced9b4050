# shellcheck shell=bash
# Sets `root`, and builds the release binary unless DRAWBRIDGE_BIN names one.

root=$(cd "$(dirname "$0")/.." && pwd)

if [[ -z ${DRAWBRIDGE_BIN:-} ]]; then
  (cd "$root" && cargo build --release --locked --target-dir target)
  export DRAWBRIDGE_BIN=$root/target/release/drawbridge
fi

install_packages() {
  for folder in "$root" "$root/bench"; do
    # Standard output is kept for the results.
    npm ls --prefix "$folder" >/dev/null 2>&1 || npm ci --prefix "$folder" >&2
  done
}
