# An older scikit-learn and pandas, for the client. remote.sh defines the function.
peer_environment sklearn15 'scikit-learn==1.5.*' 'pandas==2.2.*' cloudpickle
# What `coverset wrap` needs. Its tests put these on the path of each model's own environment.
peer_environment wrap httpx msgspec orjson rich starlette typer typing-extensions uvicorn
