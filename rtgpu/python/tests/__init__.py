# SPDX-License-Identifier: MIT
# Without this file pytest names these modules rtgpu.python.tests.*, which hides the real package.
