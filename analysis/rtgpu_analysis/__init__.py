# SPDX-License-Identifier: MIT
"""Task sets, traces and reports. Nothing in this package needs the native library."""
