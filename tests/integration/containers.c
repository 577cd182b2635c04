/* Compiled containers for test_new_container.py. They hide their items from the garbage collector, as do their
   iterators and views. Each wraps a list or a dict. */
#include <Python.h>

typedef struct { PyObject_HEAD PyObject *inner; } Wrapper;
#define INNER(self) (((Wrapper *)(self))->inner)

static PyTypeObject *Iterator;

static PyObject *wrap(PyTypeObject *type, PyObject *inner) {
    PyObject *self = inner ? type->tp_alloc(type, 0) : NULL;
    if (self) INNER(self) = inner;
    return self;
}

static void release(PyObject *self) { Py_XDECREF(INNER(self)); Py_TYPE(self)->tp_free(self); }
static PyObject *iterate(PyObject *self) { return wrap(Iterator, PyObject_GetIter(INNER(self))); }
static PyObject *advance(PyObject *self) { return PyIter_Next(INNER(self)); }
static Py_ssize_t length(PyObject *self) { return PyObject_Length(INNER(self)); }
static PyObject *load(PyObject *self, PyObject *key) { return PyObject_GetItem(INNER(self), key); }
static int store(PyObject *self, PyObject *key, PyObject *item) { return PyObject_SetItem(INNER(self), key, item); }

static PyObject *new_sequence(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    return wrap(type, PyObject_Call((PyObject *)&PyList_Type, args, kwargs));
}

static PyObject *new_mapping(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    return wrap(type, PyObject_Call((PyObject *)&PyDict_Type, args, kwargs));
}

static PyObject *extend(PyObject *self, PyObject *items) {
    return PyObject_CallMethod(INNER(self), "extend", "(O)", items);
}

static PyObject *twice_the_first(PyObject *self, PyObject *unused) {
    return PyFloat_FromDouble(2 * PyFloat_AsDouble(PyList_GetItem(INNER(self), 0)));
}

#define VIEW(name) \
    static PyObject *name(PyObject *self, PyObject *unused) { \
        return wrap(Iterator, PyObject_GetIter(PyObject_CallMethod(INNER(self), #name, NULL))); \
    }
VIEW(keys) VIEW(values) VIEW(items)

static PyMethodDef vector_methods[] = {{"extend", extend, METH_O}, {"twice", twice_the_first, METH_NOARGS}, {0}};
static PyMethodDef map_methods[] = {
    {"keys", keys, METH_NOARGS}, {"values", values, METH_NOARGS}, {"items", items, METH_NOARGS}, {0}};

#define READABLE {Py_tp_dealloc, release}, {Py_tp_iter, iterate}, {Py_mp_length, length}, {Py_mp_subscript, load}
#define WRITABLE READABLE, {Py_mp_ass_subscript, store}
static PyType_Slot vector[] = {WRITABLE, {Py_tp_new, new_sequence}, {Py_tp_methods, vector_methods}, {0}};
static PyType_Slot frozen_vector[] = {READABLE, {Py_tp_new, new_sequence}, {0}};
static PyType_Slot map[] = {WRITABLE, {Py_tp_new, new_mapping}, {Py_tp_methods, map_methods}, {0}};
static PyType_Slot frozen_map[] = {READABLE, {Py_tp_new, new_mapping}, {Py_tp_methods, map_methods}, {0}};
static PyType_Slot iterator[] = {
    {Py_tp_dealloc, release}, {Py_tp_iter, PyObject_SelfIter}, {Py_tp_iternext, advance}, {0}};

static PyTypeObject *define(PyObject *module, const char *name, PyType_Slot *slots) {
    PyType_Spec spec = {name, sizeof(Wrapper), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    PyModule_AddType(module, type);
    return type;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "containers", NULL, -1};

PyMODINIT_FUNC PyInit_containers(void) {
    PyObject *module = PyModule_Create(&definition);
    Iterator = define(module, "containers.Iterator", iterator);
    define(module, "containers.Vector", vector);
    define(module, "containers.FrozenVector", frozen_vector);
    define(module, "containers.Map", map);
    define(module, "containers.FrozenMap", frozen_map);
    return module;
}
