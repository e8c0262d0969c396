# SPDX-License-Identifier: MIT
"""`rtgpu top`."""
