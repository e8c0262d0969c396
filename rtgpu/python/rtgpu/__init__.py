# SPDX-License-Identifier: MIT
"""Python bindings of liblitmus-gpu."""
