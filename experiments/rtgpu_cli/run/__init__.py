# SPDX-License-Identifier: MIT
"""`rtgpu run`. Start reading at runner.py."""
