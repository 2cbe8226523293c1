# The model servers and the client of tests/blackbox/remote/test_peers.py. Their pins conflict with
# ours and with each other's, so each has an environment of its own.
# Python 3.11's own pip cannot resolve MLServer's pre-release dependencies.
.venv/bin/python -m pip install -q uv
peer_environment() {
    peer_folder=.venv-$1
    shift
    if [ "$(cat "$peer_folder/installed" 2>/dev/null)" != "$*" ]; then
        .venv/bin/python -m venv --clear --without-pip "$peer_folder"
        .venv/bin/uv pip install -q --python "$peer_folder/bin/python" "$@"
        echo "$*" >"$peer_folder/installed"
    fi
}
peer_environment mlserver mlserver==1.7.1 mlserver-sklearn==1.7.1 'tritonclient[http]==2.76.0'
peer_environment mlflow mlflow==3.19.0
