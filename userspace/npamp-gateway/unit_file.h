/* SPDX-License-Identifier: MIT */
/* The file from which systemd takes a gateway's ARGS. */
#ifndef GATEWAY_UNIT_FILE_H
#define GATEWAY_UNIT_FILE_H

/*
 * systemd passes over a line that it cannot read, and so could start a gateway
 * without some of its options.  This makes each such line a usage error.
 */
void unit_file_check(const char *path);

#endif
