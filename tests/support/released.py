"""The archives of what each release wrote."""

import tarfile

from support.commands import ROOT


def unpack(name, folder):
    with tarfile.open(ROOT / f"tests/released/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
