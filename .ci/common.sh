# shellcheck shell=bash
# Sourced by every step: strict mode, the repository as the working folder, and the tools that
# `steps/setup` installs.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The folder for tools and for the builds for other targets. Set CI_CACHE to keep it between clones.
cache=${CI_CACHE:-$PWD/target/ci}
export PATH=$cache/bin:$cache/python/bin:$PATH
export CARGO_INCREMENTAL=0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The oldest Rust that we support. It does the builds for other targets.
oldest_rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
oldest_toolchain=$cache/rust-$oldest_rust

oldest_cargo() {
    PATH=$oldest_toolchain/bin:$PATH CARGO_TARGET_DIR=$cache/target-cross "$oldest_toolchain/bin/cargo" "$@"
}

# Fails unless folder $1 holds, for each unit in the other folders, the result that lies beside it.
expect_known_results() {
    local results=$1 units unit known count=0
    shift
    for units in "$@"; do
        for unit in "$units"/*.dat; do
            known=${unit%.dat}.out
            diff --ignore-matching-lines 'Elapsed Time' "$known" "$results/${known##*/}"
            count=$((count + 1))
        done
    done
    echo "$count results match the known ones"
}

# Fails unless the command in the arguments does the whole job on a copy of the sample units, far
# from the checkout.
expect_whole_job() (
    home=$(mktemp -d -p "$scratch")
    cp -r assets/units "$home/units"
    cd "$home"
    export HOME=$home
    "$@" work units
    "$@" results --out results
    expect_known_results results units
)
