// SPDX-License-Identifier: MIT
/* Python's arguments, as a message for the library.  Each error names its argument. */
#include "native.h"

#define MAX_TIMEOUT	1e9

/* The members of npamp.Http */
enum { METHOD, TARGET, STATUS, HEADERS, TRAILERS, AUTHORITY, SCHEME, REASON };

int wrong_type(const char *name, const char *wanted, PyObject *got)
{
	PyObject *type = PyType_GetName(Py_TYPE(got));

	if (type)
		PyErr_Format(PyExc_TypeError, "%s must be %s, not %U", name, wanted, type);
	Py_XDECREF(type);
	return -1;
}

/* Takes over a new reference, or NULL, and lends it until the message has been sent. */
static PyObject *keep(struct draft *draft, PyObject *object)
{
	bool kept;

	if (!object)
		return NULL;
	draft->kept = draft->kept ?: PyList_New(0);
	kept = draft->kept && !PyList_Append(draft->kept, object);
	Py_DECREF(object);
	return kept ? object : NULL;
}

int span_from_text(struct npamp_span *span, PyObject *text, const char *name)
{
	Py_ssize_t len;

	if (!PyUnicode_Check(text))
		return wrong_type(name, "a str", text);
	span->ptr = PyUnicode_AsUTF8AndSize(text, &len);
	if (!span->ptr)
		return -1;
	span->len = len;
	return 0;
}

static int span_from_bytes(struct npamp_span *span, PyObject *bytes)
{
	if (!bytes)
		return -1;
	*span = (struct npamp_span){ PyBytes_AsString(bytes), PyBytes_Size(bytes) };
	return 0;
}

/* Returns a number from 0 to @max. */
static long number_from(PyObject *number, long max, const char *name, const char *wanted)
{
	int overflow;
	long value;

	if (!PyLong_Check(number))
		return wrong_type(name, wanted, number);
	value = PyLong_AsLongAndOverflow(number, &overflow);
	if (value >= 0 && value <= max)
		return value;
	PyErr_Format(PyExc_ValueError, "%s must be %s, not %R", name, wanted, number);
	return -1;
}

static int draft_body(struct draft *draft, PyObject *body)
{
	struct npamp_span *span = &draft->msg.body;

	if (PyBytes_Check(body))
		return span_from_bytes(span, body);
	if (PyUnicode_Check(body))
		return span_from_text(span, body, "body");
	if (PyObject_CheckBuffer(body))
		return span_from_bytes(span, keep(draft, PyBytes_FromObject(body)));
	if (!PyDict_Check(body) && !PyList_Check(body))
		return wrong_type("body", "bytes, a str, a dict or a list", body);
	if (draft->msg.content > NPAMP_CONTENT_JSON) {
		PyErr_SetString(PyExc_ValueError,
				"a dict or a list is sent as JSON, so content cannot be another");
		return -1;
	}
	body = PyObject_CallFunctionObjArgs(package.encode_json, body, NULL);
	return span_from_bytes(span, keep(draft, body));
}

static int draft_field(struct draft *draft, struct npamp_field *field, PyObject *pair,
		       const char *name)
{
	static const char wanted[] = "pairs of str";
	PyObject *value;

	if (!PyTuple_Check(pair) && !PyList_Check(pair))
		return wrong_type(name, wanted, pair);
	pair = keep(draft, PySequence_Tuple(pair));
	if (!pair)
		return -1;
	if (PyTuple_Size(pair) != 2 || !PyUnicode_Check(PyTuple_GetItem(pair, 0)) ||
	    !PyUnicode_Check(PyTuple_GetItem(pair, 1))) {
		PyErr_Format(PyExc_TypeError, "%s must be %s, not %R", name, wanted, pair);
		return -1;
	}
	*field = (struct npamp_field){};
	if (span_from_text(&field->name, PyTuple_GetItem(pair, 0), name))
		return -1;
	value = PyUnicode_AsLatin1String(PyTuple_GetItem(pair, 1));
	if (!value && PyErr_ExceptionMatches(PyExc_UnicodeError))
		PyErr_Format(PyExc_ValueError, "the value of %s in %s is not Latin-1",
			     field->name.ptr, name);
	return span_from_bytes(&field->value, keep(draft, value));
}

/* @given is a sequence of pairs, or a dict. */
static int draft_fields(struct draft *draft, const struct npamp_field **fields, size_t *count,
			PyObject *given, const char *name)
{
	struct npamp_field *field;
	PyObject *pairs, *room;

	if (!PyDict_Check(given) && !PySequence_Check(given))
		return wrong_type(name, "a dict, or pairs of str", given);
	pairs = keep(draft, PyDict_Check(given) ? PyDict_Items(given) : PySequence_List(given));
	if (!pairs)
		return -1;
	*count = PyList_Size(pairs);
	if (!*count)
		return 0;
	room = keep(draft, PyByteArray_FromStringAndSize(NULL, *count * sizeof(*field)));
	if (!room)
		return -1;
	field = (void *)PyByteArray_AsString(room);
	*fields = field;
	for (size_t i = 0; i < *count; i++)
		if (draft_field(draft, &field[i], PyList_GetItem(pairs, i), name))
			return -1;
	return 0;
}

static int draft_http(struct draft *draft, PyObject *given)
{
	struct npamp_http *http = &draft->http;
	long status;

	if (!PyObject_TypeCheck(given, (PyTypeObject *)package.http_type))
		return wrong_type("http", "an npamp.Http", given);
	status = number_from(PyTuple_GetItem(given, STATUS), 999, "http.status", "an HTTP status");
	if (status < 0)
		return -1;
	*http = (struct npamp_http){ .status = status };
	draft->msg.http = http;
	return span_from_text(&http->method, PyTuple_GetItem(given, METHOD), "http.method") ?:
	       span_from_text(&http->target, PyTuple_GetItem(given, TARGET), "http.target") ?:
	       span_from_text(&http->scheme, PyTuple_GetItem(given, SCHEME), "http.scheme") ?:
	       span_from_text(&http->reason, PyTuple_GetItem(given, REASON), "http.reason") ?:
	       span_from_text(&http->authority, PyTuple_GetItem(given, AUTHORITY),
			      "http.authority") ?:
	       draft_fields(draft, &http->headers, &http->header_count,
			    PyTuple_GetItem(given, HEADERS), "http.headers") ?:
	       draft_fields(draft, &http->trailers, &http->trailer_count,
			    PyTuple_GetItem(given, TRAILERS), "http.trailers");
}

int draft_payload(struct draft *draft, PyObject *const *args)
{
	PyObject *body = args[0], *content = args[1], *http = args[2];
	long number;

	if (PyUnicode_Check(content))
		number = span_from_text(&draft->msg.media, content, "content");
	else
		number = number_from(content, NPAMP_CONTENT_GRPC, "content",
				     "an npamp.Content or a media type");
	if (number < 0)
		return -1;
	draft->msg.content = number;
	return draft_body(draft, body) ?: http == Py_None ? 0 : draft_http(draft, http);
}

static int draft_timeout(struct draft *draft, PyObject *timeout)
{
	double seconds = PyFloat_AsDouble(timeout);

	if (PyErr_Occurred()) {
		PyErr_Clear();
		return wrong_type("timeout", "a number of seconds or None", timeout);
	}
	seconds = seconds > MAX_TIMEOUT ? MAX_TIMEOUT : seconds;
	draft->msg.timeout_ns = seconds * 1e9 > 1 ? seconds * 1e9 : 1;
	return 0;
}

int draft_label(struct draft *draft, PyObject *const *args)
{
	PyObject *effect = args[0], *scope = args[1], *method = args[2], *timeout = args[3];

	if (effect != Py_None) {
		long label = number_from(effect, NPAMP_EFFECT_DESTRUCTIVE, "effect",
					 "an npamp.Effect or None");

		if (label < 0)
			return -1;
		draft->msg.label = label;
		draft->msg.unlabelled = !label;
	}
	return span_from_text(&draft->msg.scope, scope, "scope") ?:
	       span_from_text(&draft->msg.method, method, "method") ?:
	       timeout == Py_None ? 0 : draft_timeout(draft, timeout);
}
