"""The daemon on a disk that can be full, and that loses unsynced writes when the process is killed."""

from .tools import BUILD


def on_faulty_disk(new_daemon, **options):
    """Every write fails while the file `daemon.disk_full` exists."""
    daemon = new_daemon(start=False, **options)
    daemon.disk_full = daemon.folder / "disk-is-full"
    daemon.command[0] = BUILD / "wsnd-on-faulty-disk"
    daemon.env["WSND_DISK_FULL"] = str(daemon.disk_full)
    return daemon.start()
