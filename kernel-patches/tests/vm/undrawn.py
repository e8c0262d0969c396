# SPDX-License-Identifier: GPL-2.0-only
"""The rtgpu command with an empty report page, since matplotlib takes minutes in QEMU."""

import sys
from types import SimpleNamespace

from rtgpu_cli.main import main

sys.modules["rtgpu_analysis.report.run_page"] = SimpleNamespace(run_page=lambda *_, **__: "")
main()
