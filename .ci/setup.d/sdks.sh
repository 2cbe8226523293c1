# The generators that tests/sdks runs, in a folder of their own as their pins differ from ours.
if [ ! -x .venv-sdks/bin/openapi-python-client ]; then
    .venv/bin/python -m venv .venv-sdks
    .venv-sdks/bin/python -m pip install -q openapi-python-client==0.29.1
fi
if [ ! -x .venv-sdks/node_modules/.bin/tsc ]; then
    command -v npm >/dev/null || apt-get install -y -qq --no-install-recommends nodejs npm
    npm install --silent --prefix .venv-sdks --no-package-lock --no-audit --no-fund \
        openapi-typescript@7.13.0 openapi-fetch@0.17.0 typescript@5.9.3 @types/node@20
fi
