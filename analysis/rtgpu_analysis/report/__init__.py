# SPDX-License-Identifier: MIT
"""Self-contained HTML pages, and their pictures, drawn from a run's statistics."""
