// SPDX-License-Identifier: MIT
/* The module's functions, types and constants. */
#include "native.h"

#define MAX_ADDRESSES	16

struct package package;

static PyObject *setup(PyObject *module, PyObject *args)
{
	if (!PyArg_ParseTuple(args, "OOOOOOO", &package.message_type, &package.http_type,
			      &package.make_error, &package.encode_json, &package.kinds,
			      &package.contents, &package.effects))
		return NULL;
	/* The module is never unloaded, and keeps them all through their tuple. */
	Py_INCREF(args);
	return Py_NewRef(Py_None);
}

static PyObject *look_up(PyObject *module, PyObject *args)
{
	struct sockaddr_npamp addrs[MAX_ADDRESSES];
	char text[NPAMP_ADDRESS_SIZE];
	struct npamp_failure why;
	PyThreadState *thread;
	const char *address;
	PyObject *list;
	int count;

	if (!PyArg_ParseTuple(args, "s", &address))
		return NULL;
	thread = PyEval_SaveThread();
	count = npamp_address_list(addrs, MAX_ADDRESSES, address, &why);
	PyEval_RestoreThread(thread);
	if (count < 0)
		return raise_failure(&why);

	list = PyList_New(count);
	for (int i = 0; list && i < count; i++) {
		PyObject *item = PyUnicode_FromString(npamp_address_format(&addrs[i], text));

		if (item)
			PyList_SetItem(list, i, item);
		else
			Py_CLEAR(list);
	}
	return list;
}

static int add_members(PyObject *module)
{
	PyObject *link_type = PyType_FromSpec(&link_spec);
	int err = PyModule_AddObjectRef(module, "Link", link_type);

	Py_XDECREF(link_type);
	package.options_type = err ? NULL : PyType_FromSpec(&options_spec);
	return PyModule_AddObjectRef(module, "Options", package.options_type) ?:
	       PyModule_AddIntMacro(module, SESSION) ?:
	       PyModule_AddIntMacro(module, MORE) ?:
	       PyModule_AddIntMacro(module, RESUMABLE) ?:
	       PyModule_AddIntMacro(module, COMPOSE) ?:
	       PyModule_AddIntMacro(module, RETRY_SAFE) ?:
	       PyModule_AddIntMacro(module, NOW) ?:
	       PyModule_AddIntMacro(module, DUPLEX) ?:
	       PyModule_AddIntMacro(module, OUTCOME) ?:
	       PyModule_AddIntMacro(module, LAST) ?:
	       PyModule_AddIntMacro(module, CLOSED);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyMethodDef functions[] = {
		{ "setup", setup, METH_VARARGS, NULL },
		{ "look_up", look_up, METH_VARARGS, NULL },
		{}
	};
	static PyModuleDef definition = {
		PyModuleDef_HEAD_INIT,
		.m_name = "npamp._native", .m_size = -1, .m_methods = functions,
	};
	PyObject *module = PyModule_Create(&definition);

	if (module && add_members(module))
		Py_CLEAR(module);
	return module;
}
