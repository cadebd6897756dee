# SPDX-License-Identifier: MIT
# OpenSSL and yyjson, which a script of the same name finds or builds.  Their
# flags are kept in files, so that each is looked for only when something needs
# it.  An object that includes yyjson.h depends on $(YYJSON) and is compiled
# with $(YYJSON_CFLAGS); a program links with $(YYJSON_LIBS).  OpenSSL likewise.

# $(call library,VARIABLE,SCRIPT,ARCHIVE)
# Deleting the cached copy makes a newer one, and links it.
define library
$1 := $(B)/$2.cflags $(B)/$2.libs
$1_CFLAGS := @$(B)/$2.cflags
$1_LIBS := @$(B)/$2.libs
$1_ARCHIVES := $(patsubst -L%,%/$3,$(sort $(filter -L%,$(file <$(B)/$2.libs))))
$$($1_ARCHIVES):

$$($1): $(B)/$2.%: $$($1_ARCHIVES)
	@mkdir -p $$(@D)
	scripts/$2 --$$* >$$@
endef

$(eval $(call library,OPENSSL,openssl,libcrypto.a))
$(eval $(call library,YYJSON,yyjson,libyyjson.a))
