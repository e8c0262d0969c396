// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jump_label.h>

DEFINE_STATIC_KEY_FALSE(litmus_plugin_key);
