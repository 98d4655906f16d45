"""The daemon on a disk that can be full, and that loses unsynced writes when the process is killed."""

from .tools import BUILD


def on_faulty_disk(new_daemon, **options):
    """Writes fail while the file `daemon.disk_full` exists, and syncs while `daemon.syncs_fail`."""
    daemon = new_daemon(start=False, **options)
    daemon.disk_full = daemon.folder / "disk-is-full"
    daemon.command[0] = BUILD / "wsnd-on-faulty-disk"
    daemon.env["WSND_DISK_FULL"] = str(daemon.disk_full)
    daemon.syncs_fail = daemon.folder / "syncs-fail"
    daemon.env["WSND_SYNCS_FAIL"] = str(daemon.syncs_fail)
    return daemon.start()
