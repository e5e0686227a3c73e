#!/bin/bash
# The verifier of every bundled task. It compares what commands print, so code that merely exits with 0 earns nothing.
reward=1

expect() {
    local got
    got=$(bash -c "$1" 2>&1 </dev/null)
    if [ "$got" != "$2" ]; then
        reward=0
        printf 'FAILED: %s\nexpected: %s\ngot: %s\n' "$1" "$2" "$(tail -c 400 <<<"$got")"
    fi
}

expect_python() {
    expect "python -B -c $(printf %q "$1")" "$2"
}

source "$(dirname "$0")/checks.sh"
rm -rf "$VERIFIER_LOGS"/reward.*
echo "$reward" > "$VERIFIER_LOGS/reward.txt"
