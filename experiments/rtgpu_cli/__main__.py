# SPDX-License-Identifier: MIT
from rtgpu_cli.main import main

main()
