"""The built programs have the protections for which configure found flags."""

import re

import pytest

from harness.tools import BUILD, require, run

# A flag, and what it leaves in the output of readelf.
MARKS = {
    "-pie": r"FLAGS_1.*\bPIE\b",
    "relro": r"GNU_RELRO",
    "now": r"BIND_NOW|FLAGS_1.*\bNOW\b",
    "noexecstack": r"GNU_STACK.* RW +0x",
    "-fstack-protector-strong": r"__stack_chk_fail",
    "-D_FORTIFY_SOURCE=2": r"__\w+printf_chk",
}


def variable(name):
    if not (BUILD / "Makefile").exists():
        pytest.skip("these programs are installed, so their flags are not known")
    return re.search(rf"^{name} =(.*)", (BUILD / "Makefile").read_text(), re.M)[1].split()


@pytest.mark.parametrize("flag", MARKS)
def test_both_programs_are_hardened(flag):
    if flag not in variable("HARDENING_CFLAGS") + variable("HARDENING_LDFLAGS"):
        pytest.skip("this build was configured without that hardening flag")
    if "FORTIFY" in flag and not any(re.fullmatch("-O[1-3s]?", each) for each in variable("CFLAGS")):
        pytest.skip("fortified calls need an optimised build")
    for program in "wsnd", "wsnctl":
        report = run(require("readelf"), "--wide", "--segments", "--dynamic", "--dyn-syms", BUILD / program)
        assert re.search(MARKS[flag], report.stdout), program
