#!/bin/bash
# Builds and runs the image with no Docker engine. Needs root, buildah, debootstrap, curl, jq and ip.
#
#     EXTRAS=lightgbm tests/resilience/check_image.sh [WORK_FOLDER]
#
# A work folder that is given keeps the base system for the next run.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=${1:-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker

buildah() { command buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run" "$@"; }
fail() { echo "Failed: $*" >&2; exit 1; }
configured() { buildah inspect --type image coverset | jq -r ".Docker.config | $1"; }

build() {
    [ -x "$work/base/usr/bin/python3" ] || debootstrap --variant=minbase \
        --include=python3,python3-venv,ca-certificates bookworm "$work/base"
    rm -rf "$work/storage" "$work/run"
    local base certificates=/etc/ssl/certs/ca-certificates.crt
    base=$(buildah from scratch)
    buildah add -q "$base" "$work/base" /
    buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$base"
    buildah commit -q --rm "$base" base
    buildah build --pull-never --volume "$certificates:$certificates:ro" \
        --build-arg BASE_IMAGE=localhost/base --build-arg EXTRAS="${EXTRAS:-}" -t coverset .
}

inside() { buildah run "$container" -- "$@"; }
stop() { kill "$(inside cat /data/pid)"; }

serve_once() {
    local log=$work/$1.log started=$SECONDS
    inside sh -c 'echo $$ >/data/pid; exec "$@"' sh "${command[@]}" >"$log" 2>&1 &
    local runner=$!
    trap stop EXIT
    until curl -sf -o /dev/null http://127.0.0.1:8000/readyz; do
        kill -0 $runner && ((SECONDS - started < 300)) || fail "no start: $(cat "$log")"
        sleep 0.5
    done
    echo "The $1 start took $((SECONDS - started)) s."
    inside "${health[@]}" || fail "the health check"

    local key request=(-sS -d '{"rows": [[5.1, 3.4, 1.5, 0.2]]}' 127.0.0.1:8000/models/iris/predict_set)
    key=$(grep -o 'coverset_[A-Za-z0-9_-]\{43\}' "$work/first.log")
    curl "${request[@]}" | jq -e '.status == 401' >/dev/null || fail "a set without the key"
    curl "${request[@]}" -H "Authorization: Bearer $key" | jq -ce '.sets | select(.[0][0] == "setosa")' ||
        fail "no set with the key"
    ! inside grep -rqF "$key" /data || fail "the key is stored"
    stop
    trap - EXIT
    wait $runner || fail "an unclean exit"
}

check() {
    ip link set lo up
    container=$(buildah from --pull-never coverset)
    mapfile -t command < <(configured '.Entrypoint + .Cmd | .[]')
    mapfile -t health < <(configured '.Healthcheck.Test[1:] | .[]')
    [ "$(inside id -u)" != 0 ] || fail "it runs as root"
    ! inside "${health[@]}" 2>/dev/null || fail "healthy with no server"
    [[ ${EXTRAS:-} != *lightgbm* ]] || inside python -c 'import lightgbm'
    serve_once first
    serve_once second
    [ "$(cat "$work"/{first,second}.log | grep -c 'Admin key')" = 1 ] || fail "the key is not shown once"
    echo "The image works, and holds $(du -sm "$(buildah mount "$container")" | cut -f1) MiB."
}

mkdir -p "$work"
build
# In a network of its own, as a container would be.
export work
export -f buildah fail configured inside stop serve_once check
unshare --net bash -euo pipefail -c check
