"""The lint of the source's layers refuses each kind of violation."""

import subprocess

import pytest

from harness.tools import DEADLINE, SOURCE


def lint(top, files):
    for name, text in files.items():
        path = top / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return subprocess.run(
        [SOURCE / ".ci/layers", top], capture_output=True, text=True, timeout=DEADLINE, check=False
    )


@pytest.mark.parametrize(
    ("source", "header", "words"),
    [
        ("base/a.c", "xml/scan.h", "base may not use xml"),
        ("bayeux/a.h", "wsn/paths.h", "bayeux may not use wsn"),
        ("bayeux/a.c", "soapH.h", "bayeux may not use soap"),
        ("link/a.c", "admin/routes.h", "link may not use admin"),
        ("wsnctl/a.c", "wsnd/daemon.h", "wsnctl may not use wsnd"),
        ("wsn/a.c", "core/broker_private.h", "private to core"),
        ("net/a.c", "net/http/server_private.h", "private to net/http"),
        ("admin/a.c", "core/queue/queue.h", "the subfolders of core"),
        ("base/a.c", "base/../core/broker.h", "by its path from src/"),
        ("unlisted/a.c", "base/log.h", "give its folder a place"),
    ],
)
def test_a_forbidden_include_fails_the_lint(tmp_path, source, header, words):
    result = lint(tmp_path, {source: f'#include "{header}"\n'})
    assert result.returncode == 1
    assert result.stderr.startswith(f"src/{source}:") and words in result.stderr


def test_a_folder_may_have_25_c_files_and_no_more(tmp_path):
    assert lint(tmp_path, {f"xml/{n}.c": '#include "base/log.h"\n' for n in range(25)}).returncode == 0
    result = lint(tmp_path, {"xml/more.c": ""})
    assert result.returncode == 1 and "src/xml: has 26 C files" in result.stderr
