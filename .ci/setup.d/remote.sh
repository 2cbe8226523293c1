# The model servers and the client of tests/blackbox/remote/test_peers.py. Their pins conflict with
# ours and with each other's, so each has an environment of its own.
peer_environment() {
    peer_folder=.venv-$1
    shift
    if [ "$(cat "$peer_folder/installed" 2>/dev/null)" != "$*" ]; then
        .venv/bin/python -m venv --clear "$peer_folder"
        "$peer_folder/bin/python" -m pip install -q --no-compile "$@"
        echo "$*" >"$peer_folder/installed"
    fi
}
peer_environment mlserver mlserver==1.7.1 mlserver-sklearn==1.7.1 'tritonclient[http]==2.76.0'
peer_environment mlflow mlflow==3.19.0
