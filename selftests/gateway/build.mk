# SPDX-License-Identifier: MIT
# The gateway's fuzz targets link all of its code.

GATEWAY_FUZZERS := $(basename $(wildcard selftests/fuzz/gateway_*_fuzz.c))

$(GATEWAY_FUZZERS:%=$(B)/obj/%.o): TEST_CFLAGS += $(LLHTTP_CFLAGS)
$(GATEWAY_FUZZERS:%=$(B)/%): $(GATEWAY_OBJS) $(LLHTTP_OBJS)
$(GATEWAY_FUZZERS:%=$(B)/%): private TEST_LIBS += $(LLHTTP_LIBS) -levent_core -lwslay $(YYJSON_LIBS)
