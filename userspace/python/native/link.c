// SPDX-License-Identifier: MIT
/* Link: one connection of the library.  A subclass in Python puts it on the event loop. */
#include "native.h"

#include <sys/socket.h>

/* One batch of received messages ends at either, so that a pause takes hold soon. */
#define BATCH_MESSAGES	256
#define BATCH_SIZE	(1024 << 10)

/**
 * struct link - a connection, and what the loop has been told about it
 * @ob_base: Python's own
 * @conn: NULL before it is made and after it is closed
 * @options: the struct options that @conn points into
 * @received: the list that receive() is to return, or NULL
 * @events: those that watch() last gave
 * @has_timer: watch() last gave a time too
 * @turn_due: the loop will call receive() and watch() without being asked again
 */
struct link {
	PyObject ob_base;
	struct npamp_conn *conn;
	PyObject *options, *received;
	short events;
	bool has_timer, turn_due;
};

/* The package asks first, since it knows why a connection has ended. */
static bool is_open(const struct link *self)
{
	if (!self->conn)
		PyErr_SetString(PyExc_RuntimeError, "the link is closed");
	return self->conn;
}

static bool has_arguments(Py_ssize_t count, Py_ssize_t wanted)
{
	if (count != wanted)
		PyErr_Format(PyExc_TypeError, "%zd arguments are needed", wanted);
	return count == wanted;
}

static PyObject *item_from(const struct npamp_message *msg)
{
	if (msg->kind == NPAMP_FAILED || msg->kind == NPAMP_CANCEL)
		return error_from(msg->failure);
	if (msg->kind < NPAMP_END || (msg->http && msg->http->trailer_count))
		return message_from(msg);
	return Py_NewRef(Py_None);
}

/* Takes over the reference to @item, which may be NULL. */
static int add_received(struct link *self, int kind, long long name, int flags, PyObject *item)
{
	PyObject *entry = Py_BuildValue("iLiN", kind, name, flags, item);
	int err;

	if (!entry)
		return -1;
	self->received = self->received ?: PyList_New(0);
	err = self->received ? PyList_Append(self->received, entry) : -1;
	Py_DECREF(entry);
	return err;
}

static int add_message(struct link *self, const struct npamp_message *msg)
{
	int flags = msg->session * SESSION | msg->duplex * DUPLEX | msg->outcome * OUTCOME |
		    msg->last * LAST;

	/* Whoever reads an exchange's events must learn that it is over, and data asks for that. */
	if (msg->kind == NPAMP_REQUEST && (msg->duplex || msg->session))
		npamp_set_data(self->conn, msg->exchange, self);
	return add_received(self, msg->kind, msg->exchange ?: -(intptr_t)msg->data, flags,
			    item_from(msg));
}

/* Lets the library send and read.  It reads again only while more is known to be ready. */
static int collect(struct link *self)
{
	const struct npamp_message *msg;
	struct npamp_failure why;
	struct pollfd pfd;
	size_t size = 0;

	for (int i = 0; i < BATCH_MESSAGES && size < BATCH_SIZE; i++) {
		int got = npamp_next(self->conn, &msg, 0, &why);

		if (got == -EAGAIN || got == -EINTR)
			break;
		if (got <= 0)
			return add_received(self, CLOSED, 0, 0,
					    got ? error_from(&why) : Py_NewRef(Py_None));
		size += msg->body.len;
		if (add_message(self, msg))
			return -1;
		if (npamp_pollfd(self->conn, &pfd))
			break;
	}
	return 0;
}

/* After any use of the connection: asks for a turn if the loop's watch is out of date. */
static PyObject *finish_use(struct link *self, PyObject *result)
{
	struct pollfd pfd;
	PyObject *none;

	if (!result || self->turn_due ||
	    (npamp_pollfd(self->conn, &pfd) < 0 && pfd.events == self->events && !self->received))
		return result;
	self->turn_due = true;
	none = PyObject_CallMethod((PyObject *)self, "schedule", NULL);
	if (!none)
		Py_CLEAR(result);
	Py_XDECREF(none);
	return result;
}

static PyObject *link_receive(struct link *self, PyObject *unused)
{
	PyObject *list;

	if (!is_open(self) || (!self->received && collect(self)))
		return NULL;
	self->turn_due = true;
	list = self->received ?: PyList_New(0);
	self->received = NULL;
	return list;
}

static PyObject *link_watch(struct link *self, PyObject *unused)
{
	struct pollfd pfd;
	int ms;

	if (!is_open(self))
		return NULL;
	self->turn_due = false;
	ms = npamp_pollfd(self->conn, &pfd);
	ms = self->received ? 0 : ms;
	if (ms < 0 && !self->has_timer && pfd.events == self->events)
		return Py_NewRef(Py_None);
	self->events = pfd.events;
	self->has_timer = ms >= 0;
	return Py_BuildValue("ii", pfd.events, ms);
}

/* Takes the three arguments of draft_payload(), and flags. */
static PyObject *send_draft(struct link *self, struct draft *draft, PyObject *const *args)
{
	struct npamp_message *msg = &draft->msg;
	long flags = PyLong_AsLong(args[3]);
	struct npamp_failure why;
	struct pollfd pfd;
	__s64 name = -1;

	msg->session = flags & SESSION;
	msg->more = flags & MORE;
	msg->resumable = flags & RESUMABLE;
	msg->compose = flags & COMPOSE;
	msg->retry_safe = flags & RETRY_SAFE;
	if (!PyErr_Occurred() && !draft_payload(draft, args) && is_open(self)) {
		name = npamp_send(self->conn, msg, &why);
		/* Nothing is sent after an error, so an opening message may be tried again. */
		why.retry_safe = !msg->exchange;
		if (name < 0) {
			Py_XDECREF(finish_use(self, Py_NewRef(Py_None)));
			raise_failure(&why);
		}
	}
	Py_XDECREF(draft->kept);
	if (name < 0)
		return NULL;

	/* An answer that has left still needs npamp_next(), to free its exchange. */
	if ((flags & NOW) && !npamp_flush(self->conn, 0, NULL) && !self->received &&
	    !npamp_pollfd(self->conn, &pfd) && collect(self))
		return NULL;
	return finish_use(self, PyLong_FromLongLong(name));
}

static PyObject *link_start(struct link *self, PyObject *const *args, Py_ssize_t count)
{
	struct npamp_lmos about = {};
	struct draft draft = {};
	long token;

	if (!has_arguments(count, 11) || draft_label(&draft, args + 5) ||
	    span_from_text(&draft.msg.target, args[9], "the target's name") ||
	    span_from_text(&about.thing, args[10], "the thing's id"))
		return NULL;
	token = PyLong_AsLong(args[0]);
	draft.msg.kind = token ? NPAMP_NOTIFY : NPAMP_REQUEST;
	draft.msg.data = token ? (void *)token : self;
	draft.msg.lmos = about.thing.len ? &about : NULL;
	return send_draft(self, &draft, args + 1);
}

static PyObject *link_send(struct link *self, PyObject *const *args, Py_ssize_t count)
{
	struct draft draft = {};

	if (!has_arguments(count, 7))
		return NULL;
	draft.msg.exchange = PyLong_AsLongLong(args[0]);
	draft.msg.kind = PyLong_AsLong(args[1]);
	draft.msg.error = PyLong_AsLong(args[6]);
	return send_draft(self, &draft, args + 2);
}

/* The library's refusal means only that the exchange has ended already. */
static PyObject *link_finish(struct link *self, PyObject *const *args, Py_ssize_t count)
{
	struct npamp_message msg = { .kind = NPAMP_DONE };

	if (!has_arguments(count, 2) || !is_open(self))
		return NULL;
	msg.exchange = PyLong_AsLongLong(args[0]);
	if (args[1] == Py_True) {
		msg.kind = NPAMP_FAILED;
		msg.body = npamp_str("the handler failed");
	}
	if (PyErr_Occurred())
		return NULL;
	npamp_send(self->conn, &msg, NULL);
	return finish_use(self, Py_NewRef(Py_None));
}

static PyObject *link_cancel(struct link *self, PyObject *args)
{
	long long name;

	if (!PyArg_ParseTuple(args, "L", &name) || !is_open(self))
		return NULL;
	npamp_cancel(self->conn, name);
	return finish_use(self, Py_NewRef(Py_None));
}

/* True for 0, False for -EAGAIN, and otherwise an exception. */
static PyObject *finish_try(struct link *self, int err, struct npamp_failure *why)
{
	PyObject *result = finish_use(self, PyBool_FromLong(!err));

	if (!result || !err || err == -EAGAIN)
		return result;
	Py_DECREF(result);
	why->retry_safe = false;
	return raise_failure(why);
}

static PyObject *link_resume(struct link *self, PyObject *args)
{
	struct npamp_failure why;
	unsigned long long cursor;
	long long name;
	int err;

	if (!PyArg_ParseTuple(args, "LK", &name, &cursor) || !is_open(self))
		return NULL;
	err = npamp_resume(self->conn, name, cursor, &why);
	if (!err)
		npamp_set_data(self->conn, name, self);
	return finish_try(self, err, &why);
}

static PyObject *link_flush(struct link *self, PyObject *unused)
{
	struct npamp_failure why;

	return is_open(self) ? finish_try(self, npamp_flush(self->conn, 0, &why), &why) : NULL;
}

static PyObject *link_pause(struct link *self, PyObject *paused)
{
	if (!is_open(self))
		return NULL;
	npamp_pause(self->conn, paused == Py_True);
	return finish_use(self, Py_NewRef(Py_None));
}

static PyObject *link_congested(struct link *self, PyObject *unused)
{
	return PyBool_FromLong(self->conn && npamp_congested(self->conn));
}

/* Whether the kernel's next record gives up an exchange. */
static PyObject *link_cancel_is_next(struct link *self, PyObject *unused)
{
	struct npamp_record next = {};

	if (self->conn)
		recv(npamp_fd(self->conn), &next, sizeof(next),
		     MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	return PyBool_FromLong(next.kind == NPAMP_CANCEL || next.kind == NPAMP_ERROR);
}

static PyObject *link_may_send(struct link *self, PyObject *args)
{
	long long name;

	if (!PyArg_ParseTuple(args, "L", &name))
		return NULL;
	return PyBool_FromLong(self->conn && npamp_may_send(self->conn, name));
}

static PyObject *link_caller(struct link *self, PyObject *unused)
{
	struct npamp_caller_info caller;
	struct npamp_failure why;

	if (!is_open(self))
		return NULL;
	if (npamp_caller(self->conn, &caller, &why))
		return raise_failure(&why);
	return Py_BuildValue("IINs", caller.uid, caller.pid,
			     PyUnicode_DecodeFSDefault(caller.cgroup), caller.peer);
}

/* False if discover() would wait.  The connection is then congested until it would not. */
static PyObject *link_try_discover(struct link *self, PyObject *unused)
{
	const struct npamp_catalog *catalog;

	if (!is_open(self))
		return NULL;
	return finish_use(self, PyBool_FromLong(npamp_try_discover(self->conn, &catalog, NULL) !=
						-EAGAIN));
}

static PyObject *link_discover(struct link *self, PyObject *unused)
{
	const struct npamp_target *target = NULL;
	const struct npamp_catalog *catalog;
	struct npamp_failure why;
	PyObject *list;

	if (!is_open(self))
		return NULL;
	if (npamp_discover(self->conn, &catalog, &why))
		return raise_failure(&why);
	if (!catalog)
		return Py_NewRef(Py_None);
	list = PyList_New(0);
	while (list && (target = npamp_catalog_next(catalog, target))) {
		struct npamp_span name = { target->name, target->name_len };
		PyObject *item = Py_BuildValue("Nii", text_from(name), target->kind,
					       target->effect);

		if (!item || PyList_Append(list, item))
			Py_CLEAR(list);
		Py_XDECREF(item);
	}
	return list;
}

static PyObject *link_close(struct link *self, PyObject *unused)
{
	npamp_close(self->conn);
	self->conn = NULL;
	Py_CLEAR(self->received);
	Py_CLEAR(self->options);
	return Py_NewRef(Py_None);
}

/* The other end is an address to connect to, or a listener to accept from. */
static PyObject *link_open(struct link *self, PyObject *args)
{
	const char *address = NULL;
	struct options *options;
	struct npamp_conn *conn;
	struct npamp_failure why;
	PyThreadState *thread;
	int listener;

	if (!PyArg_ParseTuple(args, "O!zi", package.options_type, &options, &address, &listener))
		return NULL;
	thread = PyEval_SaveThread();
	conn = address ? npamp_connect(address, &options->raw, &why) :
			 npamp_accept(listener, &options->raw, &why);
	PyEval_RestoreThread(thread);
	if (!conn)
		return raise_failure(&why);
	Py_DECREF(link_close(self, NULL));
	self->conn = conn;
	self->options = Py_NewRef((PyObject *)options);
	return PyLong_FromLong(npamp_fd(conn));
}

static void link_dealloc(struct link *self)
{
	PyTypeObject *type = Py_TYPE((PyObject *)self);
	freefunc release = PyType_GetSlot(type, Py_tp_free);

	Py_DECREF(link_close(self, NULL));
	release(self);
	Py_DECREF(type);
}

#define METHOD(name, flags)	{ #name, (PyCFunction)(void (*)(void))link_##name, flags, NULL }

static PyMethodDef link_methods[] = {
	METHOD(open, METH_VARARGS),
	METHOD(close, METH_NOARGS),
	METHOD(receive, METH_NOARGS),
	METHOD(watch, METH_NOARGS),
	METHOD(start, METH_FASTCALL),
	METHOD(send, METH_FASTCALL),
	METHOD(finish, METH_FASTCALL),
	METHOD(cancel, METH_VARARGS),
	METHOD(resume, METH_VARARGS),
	METHOD(flush, METH_NOARGS),
	METHOD(pause, METH_O),
	METHOD(congested, METH_NOARGS),
	METHOD(cancel_is_next, METH_NOARGS),
	METHOD(may_send, METH_VARARGS),
	METHOD(caller, METH_NOARGS),
	METHOD(discover, METH_NOARGS),
	METHOD(try_discover, METH_NOARGS),
	{}
};

static PyType_Slot link_slots[] = {
	{ Py_tp_dealloc, link_dealloc },
	{ Py_tp_methods, link_methods },
	{}
};

PyType_Spec link_spec = {
	.name = "npamp._native.Link",
	.basicsize = sizeof(struct link),
	.flags = Py_TPFLAGS_BASETYPE,
	.slots = link_slots,
};
