# The client's wheel is tested on the oldest Python that it supports.
command -v git >/dev/null || apt-get install -y -qq --no-install-recommends git
[ -x .venv-python310/bin/python ] ||
    micromamba create -q -y -p "$PWD/.venv-python310" -c conda-forge python=3.10
export CLIENT_PYTHON=$PWD/.venv-python310/bin/python
