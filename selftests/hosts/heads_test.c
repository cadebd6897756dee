// SPDX-License-Identifier: GPL-2.0
/* Another implementation leaves "final" unset on a whole response. */
#include "lib/fixture.h"

#define RESPONSE_FRAME	0x0101
#define NOT_FINAL	"0010 0007 21 02 02 00 0168 00 "

TEST_F(host, empty_response_is_no_head_of_a_stream)
{
	static const char *const responses[] = {
		NOT_FINAL "a2 0102 0618c8",
		NOT_FINAL "a2 0102 0618ca",
		NOT_FINAL "a3 0102 0618c8 08 81 82'content-type'<application/json>",
	};

	CONNECT();
	for (size_t i = 0; i < ARRAY_SIZE(responses); i++) {
		APP_SENDS(REQUEST, .cookie = 1, .protocol = HTTP, .id = "h", .method = "GET /",
			  .cbor = "a3 0101 02'GET' 03'/'");
		PEER_GETS(REQUEST, .protocol = HTTP, .id = "h");
		ASSERT_TRUE(peer_send_hex(peer, BRIDGE, RESPONSE_FRAME, responses[i]));
		APP_GETS(RESPONSE, .cookie = 1, .flags = 0);
		SETTLED();
		EXPECT_EQ(0, counter(NPAMP_A_STATS_EXCHANGES));
	}
}

TEST_HARNESS_MAIN
