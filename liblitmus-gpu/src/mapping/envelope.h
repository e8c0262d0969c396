/* SPDX-License-Identifier: MIT */
/* A message that carries one descriptor over a UNIX socket. */
#ifndef LGPU_ENVELOPE_H
#define LGPU_ENVELOPE_H

#include "util.h"

int envelope_send(int socket, const void *message, size_t size, int fd);
/* Returns the descriptor, or -EPROTO without an explanation if something else has come. */
int envelope_receive(int socket, void *message, size_t size);

#endif
