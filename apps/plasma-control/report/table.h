// SPDX-License-Identifier: MIT
// Shots as numbers: a row for each on standard output, and a row for each cycle in a CSV file.
#pragma once

#include "core/shot.h"

#include <cstdio>
#include <span>
#include <string>

namespace rtgpu::plasma {

// The mean total amplitude of the second half.
double settled_amplitude(const Cycles &cycles);

void print_heading(const std::string &hardware);
void print_row(const FiredShot &fired);
void print_footing(uint64_t shots);

void write_csv(FILE *file, std::span<const FiredShot> shots, const std::string &hardware);

} // namespace rtgpu::plasma
