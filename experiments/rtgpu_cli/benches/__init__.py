# SPDX-License-Identifier: MIT
"""The benchmarks of `rtgpu bench`."""
