/* SPDX-License-Identifier: MIT */
/*
 * npamp._native: libnpamp for the Python package, which has the event loop's part.
 * _native.pyi describes what Python sees.  As in Python's own C interface, a
 * function that fails has set an exception, and returns NULL or -1.
 */
#ifndef NATIVE_H
#define NATIVE_H

/* One build serves every later version. */
#define Py_LIMITED_API	0x030b0000
#include <Python.h>
#include <errno.h>
#include <npamp.h>
#include <stdio.h>

/* The flags of a message, which Python has under the same names */
enum {
	SESSION = 0x01,
	MORE = 0x02,		/* sent */
	RESUMABLE = 0x04,	/* sent */
	COMPOSE = 0x08,		/* sent */
	RETRY_SAFE = 0x10,	/* sent */
	NOW = 0x20,		/* sent: no other message is likely to share its system call */
	DUPLEX = 0x40,		/* received */
	OUTCOME = 0x80,		/* received */
	LAST = 0x100,		/* received */
};

/* A kind beside the library's: the connection has ended. */
#define CLOSED	0

/* One of our types, and what setup() was given.  The last three are tuples, indexed by number. */
extern struct package {
	PyObject *options_type;
	PyObject *message_type, *http_type, *make_error, *encode_json;
	PyObject *kinds, *contents, *effects;
} package;

/* options.c.  The library points into @raw for as long as a connection lasts. */
struct options {
	PyObject ob_base;
	struct npamp_options raw;
	char protocol[NPAMP_NAME_SIZE + 1];
};

extern PyType_Spec options_spec;

/* link.c */
extern PyType_Spec link_spec;

/* received.c */
PyObject *text_from(struct npamp_span span);
PyObject *message_from(const struct npamp_message *msg);
PyObject *error_from(const struct npamp_failure *failure);
/* Returns NULL. */
PyObject *raise_failure(const struct npamp_failure *failure);

/* sent.c */

/* A message, and the objects that were made for it to point into. */
struct draft {
	struct npamp_message msg;
	struct npamp_http http;
	PyObject *kept;		/* a list, or NULL */
};

/* Raises a TypeError that names the argument @name.  Returns -1. */
int wrong_type(const char *name, const char *wanted, PyObject *got);
int span_from_text(struct npamp_span *span, PyObject *text, const char *name);
/* Takes the three arguments body, content and http. */
int draft_payload(struct draft *draft, PyObject *const *args);
/* Takes the four arguments effect, scope, method and timeout. */
int draft_label(struct draft *draft, PyObject *const *args);

#endif
