# SPDX-License-Identifier: MIT
import runpy
import shutil
import sys

import pytest

from rtgpu import paths

LIBRARY = "liblitmus-gpu.so.0"


def prefix_seen_from(site):
    (site / "rtgpu").mkdir(parents=True)
    module = runpy.run_path(shutil.copy(paths.__file__, site / "rtgpu"))
    return module["prefix"]()


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """One that has a library of its own."""
    (tmp_path / "environment/lib").mkdir(parents=True)
    (tmp_path / "environment/lib" / LIBRARY).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "environment"))
    monkeypatch.delenv("RTGPU_PREFIX", raising=False)
    return tmp_path / "environment"


def test_a_checkout_uses_the_libraries_of_its_environment(environment, tmp_path):
    assert prefix_seen_from(tmp_path / "checkout") == environment


@pytest.mark.usefixtures("environment")
def test_an_installation_under_another_prefix_uses_its_own(tmp_path, monkeypatch):
    site = tmp_path / "other/lib/python3.11/site-packages"
    (site / "rtgpu-1.dist-info").mkdir(parents=True)
    (site / "rtgpu-1.dist-info/RECORD").write_text(f"../../{LIBRARY},,\n")  # as pip writes it
    (tmp_path / "other/lib" / LIBRARY).touch()
    monkeypatch.syspath_prepend(site)
    assert prefix_seen_from(site) == tmp_path / "other"
