"""MLflow. Only the driver talks to it, so workers need neither its address nor its credentials."""

from pathlib import Path

from occray.errors import OccrayError
from occray.run_folder import RunFolder
from occray.storage import Place
from occray.tracking.store import OFFLINE, TrackingStore, find_run

__all__ = ["OFFLINE", "attach"]


def attach(run: Place, file: Path, shows_faces: bool, send_faces: bool = False) -> bool:
    """Log a file to the MLflow run of a run folder, and return whether it went there.

    It does not if the folder has no run in this store, or if it shows faces and would leave this machine unasked.
    """
    folder = RunFolder(run)
    if not (identity := folder.info().get("id")):
        return False
    store = TrackingStore(folder.location)
    try:
        client, experiment = store.connect()
        tracked = find_run(client, experiment, identity)
        if not tracked or (shows_faces and not (send_faces or store.may_show_faces(tracked))):
            return False
        client.log_artifact(tracked.info.run_id, str(file))
    except Exception as error:  # its message may repeat a password
        raise OccrayError(f"MLflow at {store} did not take {file.name} ({type(error).__name__}); try again.") from None
    return True
