// SPDX-License-Identifier: MIT
// The entry points of the apps. Each is an app's whole main(), and several may run at once as
// threads of rtgpu-threads: none keeps global state, installs a signal handler or calls exit().
#pragma once

namespace rtgpu {

enum ExitStatus { exit_done = 0, exit_bad_input = 2, exit_failed = 3 };

int gesture_main(int argc, char **argv);
int graphspin_main(int argc, char **argv);
int gpuspin_main(int argc, char **argv);
int klt_tracker_main(int argc, char **argv);
int plasma_control_main(int argc, char **argv);

} // namespace rtgpu
