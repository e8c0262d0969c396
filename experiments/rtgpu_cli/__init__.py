# SPDX-License-Identifier: MIT
"""The rtgpu command."""
