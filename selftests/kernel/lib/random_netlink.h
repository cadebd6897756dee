/* SPDX-License-Identifier: MIT */
/* Random requests to the module's netlink family. */
#ifndef SELFTESTS_RANDOM_NETLINK_H
#define SELFTESTS_RANDOM_NETLINK_H

#include <stdbool.h>

/* Asks the kernel which commands and attributes there are. */
bool random_netlink_learn(void);
/* Sends one that mostly has the right shape.  Returns 0 or an errno. */
int random_netlink_send(unsigned int *random);

#endif
