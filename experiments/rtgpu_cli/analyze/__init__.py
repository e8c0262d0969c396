# SPDX-License-Identifier: MIT
"""The work of `rtgpu analyze`."""
