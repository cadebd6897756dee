// SPDX-License-Identifier: MIT
/* Options: what the connections of one client or one service share. */
#include "native.h"

static int options_init(PyObject *object, PyObject *args, PyObject *keywords)
{
	struct options *self = (void *)object;
	Py_ssize_t replay_size;
	const char *protocol;
	int max_effect;

	if (!PyArg_ParseTuple(args, "sin", &protocol, &max_effect, &replay_size))
		return -1;
	/* What is cut here is still too long, and the library says so. */
	snprintf(self->protocol, sizeof(self->protocol), "%s", protocol);
	self->raw.protocol = self->protocol;
	self->raw.max_effect = max_effect;
	self->raw.replay_size = replay_size;
	return 0;
}

static void options_dealloc(PyObject *object)
{
	struct options *self = (void *)object;
	PyTypeObject *type = Py_TYPE(object);

	npamp_things_free((struct npamp_things *)self->raw.things);
	npamp_catalog_free((struct npamp_catalog *)self->raw.catalog);
	PyObject_Free(object);
	Py_DECREF(type);
}

static PyObject *options_add_thing(PyObject *object, PyObject *args)
{
	struct options *self = (void *)object;
	struct npamp_things *things = (struct npamp_things *)self->raw.things;
	struct npamp_failure why;
	struct npamp_span text;
	PyObject *json;
	int err;

	if (!PyArg_ParseTuple(args, "S", &json))
		return NULL;
	text = (struct npamp_span){ PyBytes_AsString(json), PyBytes_Size(json) };
	err = npamp_things_add(&things, text, &why);
	self->raw.things = things;
	return err ? raise_failure(&why) : Py_NewRef(Py_None);
}

static PyObject *options_add_tool(PyObject *object, PyObject *args)
{
	struct options *self = (void *)object;
	struct npamp_failure why;
	struct npamp_span name;
	PyObject *text;
	int effect;

	if (!PyArg_ParseTuple(args, "Oi", &text, &effect) ||
	    span_from_text(&name, text, "each name in tools"))
		return NULL;
	self->raw.catalog = self->raw.catalog ?: npamp_catalog_new();
	if (!self->raw.catalog)
		return PyErr_NoMemory();
	if (npamp_catalog_add((struct npamp_catalog *)self->raw.catalog, NPAMP_TARGET_ACTION, name,
			      effect, &why))
		return raise_failure(&why);
	return Py_NewRef(Py_None);
}

static PyObject *options_listen(PyObject *object, PyObject *args)
{
	struct options *self = (void *)object;
	struct npamp_failure why;
	const char *address;
	int fd;

	if (!PyArg_ParseTuple(args, "s", &address))
		return NULL;
	fd = npamp_listen(address, &self->raw, &why);
	return fd < 0 ? raise_failure(&why) : PyLong_FromLong(fd);
}

static PyMethodDef options_methods[] = {
	{ "add_thing", options_add_thing, METH_VARARGS, NULL },
	{ "add_tool", options_add_tool, METH_VARARGS, NULL },
	{ "listen", options_listen, METH_VARARGS, NULL },
	{}
};

static PyType_Slot options_slots[] = {
	{ Py_tp_init, options_init },
	{ Py_tp_dealloc, options_dealloc },
	{ Py_tp_methods, options_methods },
	{}
};

PyType_Spec options_spec = {
	.name = "npamp._native.Options",
	.basicsize = sizeof(struct options),
	.slots = options_slots,
};
