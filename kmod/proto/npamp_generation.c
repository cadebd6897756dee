// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_frame.h"
#include "proto/npamp_generation.h"

const struct npamp_generation npamp_generations[] = {
	{	/* draft-02 */
		.alpn = "n-pamp/3",
		.client_context = "N-PAMP/3, client CertificateVerify",
		.server_context = "N-PAMP/3, server CertificateVerify",
		.number = 3,
		.id_size = 2,
		.last_assigned_id = 10,
		.media_types = true,
		.drops_forgeries = true,
		.state_machine = true,
		.flow_control = true,
	},
	{	/* draft-01 */
		.alpn = "n-pamp/2",
		.client_context = "N-PAMP/2, client CertificateVerify",
		.server_context = "N-PAMP/2, server CertificateVerify",
		.number = 2,
		.id_size = 1,
		.last_assigned_id = 4,
		.optional_flags = NPAMP_FRAME_URG,
	},
	{}
};
