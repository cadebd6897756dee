// SPDX-License-Identifier: MIT
/* The library's messages and failures, as Python objects. */
#include "native.h"

/* A peer chooses these octets, and must not be able to cause an exception with them. */
PyObject *text_from(struct npamp_span span)
{
	return PyUnicode_DecodeUTF8(span.ptr, span.len, "replace");
}

/* A tuple of @type.  It takes over the references in @items, of which any may be NULL. */
static PyObject *tuple_of(PyObject *type, PyObject **items, size_t count)
{
	PyObject *tuple = PyErr_Occurred() ? NULL : PyType_GenericAlloc((void *)type, count);

	for (size_t i = 0; i < count; i++) {
		if (tuple)
			PyTuple_SetItem(tuple, i, items[i]);
		else
			Py_XDECREF(items[i]);
	}
	return tuple;
}

static PyObject *member_of(PyObject *members, unsigned int number)
{
	return Py_XNewRef(PyTuple_GetItem(members, number));
}

static PyObject *fields_from(const struct npamp_field *fields, size_t count)
{
	PyObject *list = PyList_New(count);

	for (size_t i = 0; list && i < count; i++) {
		PyObject *items[] = {
			text_from(fields[i].name),
			PyUnicode_DecodeLatin1(fields[i].value.ptr, fields[i].value.len, NULL),
		};
		PyObject *pair = tuple_of((PyObject *)&PyTuple_Type, items, 2);

		if (pair)
			PyList_SetItem(list, i, pair);
		else
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *http_from(const struct npamp_http *http)
{
	PyObject *items[] = {
		text_from(http->method),
		text_from(http->target),
		PyLong_FromLong(http->status),
		fields_from(http->headers, http->header_count),
		http->trailer_count ? fields_from(http->trailers, http->trailer_count) :
				      PyTuple_New(0),
		text_from(http->authority),
		text_from(http->scheme),
		text_from(http->reason),
	};

	return tuple_of(package.http_type, items, sizeof(items) / sizeof(*items));
}

PyObject *message_from(const struct npamp_message *msg)
{
	PyObject *items[] = {
		member_of(package.kinds, msg->kind),
		PyBytes_FromStringAndSize(msg->body.ptr, msg->body.len),
		text_from(msg->method),
		msg->media.len ? text_from(msg->media) : member_of(package.contents, msg->content),
		member_of(package.effects, msg->effect),
		text_from(msg->scope),
		PyLong_FromUnsignedLongLong(msg->event_id),
		msg->http ? http_from(msg->http) : Py_NewRef(Py_None),
		text_from(msg->target),
	};

	return tuple_of(package.message_type, items, sizeof(items) / sizeof(*items));
}

PyObject *error_from(const struct npamp_failure *failure)
{
	return PyObject_CallFunction(package.make_error, "isisiI", failure->sys_errno,
				     failure->text, failure->error,
				     npamp_reason_name(failure->reason), failure->retry_safe,
				     failure->retry_after_ms);
}

PyObject *raise_failure(const struct npamp_failure *failure)
{
	PyObject *error = error_from(failure);

	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
	return NULL;
}
