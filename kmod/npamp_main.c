// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

MODULE_DESCRIPTION("N-PAMP sockets");
MODULE_LICENSE("GPL");
