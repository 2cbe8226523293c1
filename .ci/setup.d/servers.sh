# The servers that tests/scale starts on loopback, and the tool that checks docker-compose.yml.
if ! command -v haproxy >/dev/null || ! command -v wrk >/dev/null ||
    ! ls /usr/lib/postgresql/*/bin/postgres >/dev/null 2>&1; then
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        postgresql haproxy wrk
fi
if [ ! -x .venv-servers/bin/weed ] || [ ! -x .venv-servers/bin/docker-compose ]; then
    micromamba create -q -y -p "$PWD/.venv-servers" -c conda-forge seaweedfs=4.18 docker-compose
fi
