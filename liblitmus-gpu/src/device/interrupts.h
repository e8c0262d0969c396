/* SPDX-License-Identifier: MIT */
#ifndef LGPU_INTERRUPTS_H
#define LGPU_INTERRUPTS_H

#include "device/device.h"

/* Adds the kernel threads that serve a card's interrupts, as helpers for @gpu. */
void find_interrupt_threads(struct helpers *helpers, const char *pci_address, unsigned int gpu);

#endif
