# SPDX-License-Identifier: MIT
"""The evaluation of the GPUSync paper (Elliott, Ward and Anderson); see docs/paper.md."""
