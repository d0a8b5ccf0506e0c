# What each node's shells, and so its Ray and its jobs, run with.
export PATH=~/occray-venv/bin:$PATH
export MLFLOW_TRACKING_URI=http://127.0.0.1:5000  # only drivers use it, and they run on the head
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_GRAFANA_HOST=DISABLED RAY_PROMETHEUS_HOST=disabled
export RAY_idle_worker_killing_time_threshold_ms=600000  # or each window of faces may wait for a new reader
export MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=1 MLFLOW_MODEL_CATALOG_URI=
if [ -w /opt/dlami/nvme ]; then  # where the image mounts the local SSDs
    export OCCRAY_CACHE=/opt/dlami/nvme/occray
fi
