# SPDX-License-Identifier: MIT
"""Task sets from other tools' files (docs/import.md)."""

from rtgpu_analysis.importers.convert import Imported, import_file, import_text
from rtgpu_analysis.importers.draft import ImportOptions

__all__ = ["ImportOptions", "Imported", "import_file", "import_text"]
