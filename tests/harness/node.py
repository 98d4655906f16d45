"""The npm packages of tests/interop/package.json, installed in the build folder on first use.

To add one: `npm install --package-lock-only --save-dev --save-exact NAME` in tests/interop.
"""

import fcntl
import shutil

from .tools import BUILD, SOURCE, require, run, unavailable

MANIFESTS = SOURCE / "tests" / "interop"
FOLDER = BUILD / "node"


def node_environment():
    """Variables with which require() finds the packages. For an ES module: import(require.resolve(NAME))."""
    require("node")
    FOLDER.mkdir(parents=True, exist_ok=True)
    wanted = (MANIFESTS / "package-lock.json").read_bytes()
    installed = FOLDER / "installed"
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_bytes() != wanted:
            for name in ("package.json", "package-lock.json"):
                shutil.copyfile(MANIFESTS / name, FOLDER / name)
            options = ("--no-audit", "--no-fund", "--ignore-scripts")
            result = run(require("npm"), "ci", *options, cwd=FOLDER, status=None, timeout=300)
            if result.returncode:
                unavailable(f"npm could not install the test packages: {result.stderr[-500:]}")
            installed.write_bytes(wanted)
    return {"NODE_PATH": str(FOLDER / "node_modules")}
