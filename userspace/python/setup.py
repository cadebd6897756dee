# SPDX-License-Identifier: MIT
"""Has the project's Makefile build the extension, with libnpamp inside it."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

TOP = Path(__file__).resolve().parents[2]
TARGET = "build/wheel/_native.abi3.so"


def bundle_libraries(extension: Path) -> None:
    """A wheel must need nothing but libc, so it brings the others, and their licences."""
    listing = subprocess.check_output(["ldd", TOP / TARGET], text=True)
    for library in map(Path, re.findall(r"=> (\S+/lib(?:cbor|yyjson)\.so\S*)", listing)):
        shutil.copy(library, extension.parent)
        name = library.name.partition(".")[0]
        for licence in Path("/usr/share/doc").glob(f"{name}*/copyright"):
            shutil.copy(licence, extension.parent / f"{name}.copyright")


class BuildWithMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        headers = f"PYTHON_CFLAGS=-isystem {sysconfig.get_path('include')}"
        subprocess.run([TOP / "scripts/deps", "wheel"], check=True)
        subprocess.run(["make", "-C", TOP, headers, TARGET], check=True)
        path = Path(self.get_ext_fullpath(extension.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / TARGET, path)
        bundle_libraries(path)


setup(
    ext_modules=[Extension("npamp._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
