/* SPDX-License-Identifier: GPL-2.0-only */
/* liblitmus copies this file out of the tree when it is built, but uses nothing from it. */
