# SPDX-License-Identifier: MIT
"""Unmodified programs under the preload shim."""
