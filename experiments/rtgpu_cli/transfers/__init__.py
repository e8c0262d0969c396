# SPDX-License-Identifier: MIT
"""Measuring copies: the transfer table, and the experiments of the two papers on transfers."""
