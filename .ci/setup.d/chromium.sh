# The browser for tests/dashboard.
command -v chromium >/dev/null || apt-get install -y --no-install-recommends chromium fonts-liberation
