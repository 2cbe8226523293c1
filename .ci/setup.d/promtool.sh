# promtool checks deploy/alerts.yml. The package is only unpacked, so that no server starts.
if ! command -v promtool >/dev/null; then
    (
        cd "$(mktemp -d)" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb . &&
            install usr/bin/promtool /usr/local/bin/promtool
    )
fi
