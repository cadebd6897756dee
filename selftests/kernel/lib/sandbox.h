/* SPDX-License-Identifier: MIT */
/*
 * Sandboxes: network namespaces, each known by a descriptor.  The caller stays in
 * its own namespace, which is the host.
 */
#ifndef SELFTESTS_SANDBOX_H
#define SELFTESTS_SANDBOX_H

#include "pair.h"

/* Whoever has reserved or holds the name. */
#define ITS_OWNER	((uid_t)-1)

/* The value of @call, which is made in that namespace. */
#define inside(namespace, call) ({				\
	int __home = namespace_visit(namespace);		\
	__auto_type __value = (call);				\
								\
	namespace_return(__home);				\
	__value;						\
})

int namespace_visit(int namespace);
void namespace_return(int home);
int namespace_current(void);
int namespace_new(void);
unsigned int namespace_inode(int namespace);

/* These return 0 or an errno. */
int expose(int sandbox, const char *name, uid_t uid);
int unexpose(int sandbox, const char *name);

/* The client is in a sandbox, and the server on its host. */
extern const struct transport exposed_transport;

#endif
