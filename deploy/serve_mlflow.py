"""An MLflow server whose history outlives its machine. Artifacts go to S3, and the database is copied there."""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import boto3

from occray.atomic import published
from occray.storage import locate
from occray.storage.location import Location
from occray.tracking import OFFLINE

SECONDS_BETWEEN_COPIES = 30


def serve(home: Location, database: Path, port: int) -> None:
    copy, ending = home / "mlflow.db", threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    if not database.exists() and copy.is_file():  # if S3 fails this raises, so an empty history never replaces it
        with published(database) as draft:
            copy.download(draft)
    stores = ["--backend-store-uri", f"sqlite:///{database}", "--artifacts-destination", str(home / "artifacts")]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    variables = os.environ | OFFLINE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen([*command, *stores], env=variables, start_new_session=True) as server:
        try:
            while not _answers(port):
                if ending.wait(1) or server.poll() is not None:
                    sys.exit("The MLflow server did not start.")
            print("MLflow is up.", flush=True)
            copied, last_turn = 0, False
            while not last_turn:
                last_turn = ending.wait(SECONDS_BETWEEN_COPIES) or server.poll() is not None
                changed = max(file.stat().st_mtime_ns for file in database.parent.glob(f"{database.name}*"))
                if changed != copied and _save(database, copy):
                    copied = changed
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


def _answers(port: int) -> bool:
    try:
        urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
    except OSError:
        return False
    return True


def _save(database: Path, copy: Location) -> bool:
    try:
        with copy.writing() as file, closing(sqlite3.connect(database, timeout=60)) as source:
            source.execute("VACUUM INTO ?", [str(file)])  # whole, even while the server writes
    except (OSError, sqlite3.OperationalError) as error:
        print(f"The database was not copied, and will be tried again: {error}", flush=True)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    about = "default: OCCRAY_MLFLOW_HOME, or s3://occray-ACCOUNT/mlflow"
    parser.add_argument("--home", default=os.environ.get("OCCRAY_MLFLOW_HOME"), help=about)
    parser.add_argument("--database", type=Path, default=Path.home() / "mlflow.db")
    parser.add_argument("--port", type=int, default=5000)
    given = parser.parse_args()
    home = locate(given.home or f"s3://occray-{boto3.client('sts').get_caller_identity()['Account']}/mlflow")
    with home.held():  # a second server would overwrite this one's history
        serve(home, given.database.absolute(), given.port)


if __name__ == "__main__":
    main()
