// SPDX-License-Identifier: GPL-2.0
/* The data path between hosts, compiled as one for the same reason as npamp_hot.c. */

#include "proto/npamp_frame.c"
#include "proto/npamp_wire.c"
#include "proto/npamp_tls_record.c"
#include "tcp/npamp_aead.c"
#include "tcp/npamp_cipher.c"
#include "tcp/npamp_tls.c"
#include "tcp/npamp_remote.c"
#include "tcp/npamp_tcp_rx.c"
#include "tcp/npamp_tcp_tx.c"
