# The wheel is tested on a later Python than the rest.
[ -x .venv-python313/bin/python ] ||
    micromamba create -q -y -p "$PWD/.venv-python313" -c conda-forge python=3.13
export WHEEL_PYTHON=$PWD/.venv-python313/bin/python
