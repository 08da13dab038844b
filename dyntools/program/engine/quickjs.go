package engine

import (
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

// value is a counted reference to a JavaScript value. Those that are made once
// are never freed, since the process ends with its program.
type value = lib.TJSValue

// quickJS is the part of QuickJS's C API that the engine needs. The wrapper
// modernc.org/quickjs is not used, because it reports neither unhandled rejections nor failed
// allocations.
type quickJS struct {
	tls              *libc.TLS
	runtime, context uintptr
	callbacks        []any // keeps alive what the C side points to
	rejected         map[value]rejection
	rejections       int
}

// rejection describes a rejected promise that has no handler so far.
type rejection struct {
	order  int
	reason value
}

// newQuickJS returns an engine with the language's own globals and nothing else:
// no module loader, no std and no os.
func newQuickJS(heap *heap) *quickJS {
	q := &quickJS{tls: libc.NewTLS(), rejected: map[value]rejection{}}
	allocator := q.tls.Alloc(int(unsafe.Sizeof(lib.TJSMallocFunctions{})))
	*at[lib.TJSMallocFunctions](allocator) = lib.TJSMallocFunctions{
		Fjs_malloc:             callback(q, heap.malloc),
		Fjs_free:               callback(q, heap.free),
		Fjs_realloc:            callback(q, heap.realloc),
		Fjs_malloc_usable_size: callback(q, usableSize),
	}
	q.runtime = lib.XJS_NewRuntime2(q.tls, allocator, 0)
	q.context = lib.XJS_NewContext(q.tls, q.runtime)
	lib.XJS_SetHostPromiseRejectionTracker(q.tls, q.runtime, callback(q, q.track), 0)
	return q
}

// at returns a pointer to memory of the C side, which Go does not manage.
func at[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

// callback turns a Go func into a function pointer for the translated C code. Such a pointer
// is the single machine word of the func value.
func callback[F any](q *quickJS, f F) uintptr {
	q.callbacks = append(q.callbacks, f)
	return *(*uintptr)(unsafe.Pointer(&f))
}

func (q *quickJS) free(v value) { lib.XFreeValue(q.tls, q.context, v) }

func (q *quickJS) integer(n int) value { return lib.XNewInt32(q.tls, q.context, int32(n)) }

// cString returns a copy of text that ends in a NUL, for the caller to free.
func cString(text string) uintptr {
	address, err := libc.CString(text)
	if err != nil {
		panic(err)
	}
	return address
}

func (q *quickJS) string(text string) value {
	address := cString(text)
	defer libc.Xfree(q.tls, address)
	return lib.XJS_NewStringLen(q.tls, q.context, address, lib.Tsize_t(len(text)))
}

// view converts a value to UTF-8 and passes it to use, which must not keep the bytes. It does
// not call use if the conversion throws.
func (q *quickJS) view(v value, use func([]byte)) {
	size := q.tls.Alloc(8)
	defer q.tls.Free(8)
	if address := lib.XJS_ToCStringLen2(q.tls, q.context, size, v, 0); address != 0 {
		defer lib.XJS_FreeCString(q.tls, q.context, address)
		use(unsafe.Slice(at[byte](address), *at[lib.Tsize_t](size)))
	}
}

func (q *quickJS) text(v value) (text string) {
	q.view(v, func(b []byte) { text = string(b) })
	return text
}

// outcome returns v or, if the step that made it threw, the exception and false.
func (q *quickJS) outcome(v value) (value, bool) {
	if lib.XJS_HasException(q.tls, q.context) != 0 {
		return lib.XJS_GetException(q.tls, q.context), false
	}
	return v, true
}

// compile parses a script, which may await at its top level.
func (q *quickJS) compile(file, source string) (value, bool) {
	name := cString(file)
	defer libc.Xfree(q.tls, name)
	text := cString(source)
	defer libc.Xfree(q.tls, text)
	const flags = lib.MJS_EVAL_FLAG_COMPILE_ONLY | lib.MJS_EVAL_FLAG_ASYNC
	return q.outcome(lib.XJS_Eval(q.tls, q.context, text, lib.Tsize_t(len(source)), name, flags))
}

// start runs a compiled script until it waits. It returns a promise of an object whose member
// "value" is the value of the script's last expression.
func (q *quickJS) start(script value) value { return lib.XJS_EvalFunction(q.tls, q.context, script) }

// promised returns what a promise holds, and its state.
func (q *quickJS) promised(promise value) (value, lib.TJSPromiseStateEnum) {
	return lib.XJS_PromiseResult(q.tls, q.context, promise), lib.XJS_PromiseState(q.tls, q.context, promise)
}

func (q *quickJS) member(object value, name string) value {
	key := cString(name)
	defer libc.Xfree(q.tls, key)
	return lib.XJS_GetPropertyStr(q.tls, q.context, object, key)
}

// call calls a function, and frees the arguments.
func (q *quickJS) call(function value, arguments ...value) (value, bool) {
	size := (len(arguments) + 1) * int(unsafe.Sizeof(function))
	address := q.tls.Alloc(size)
	defer q.tls.Free(size)
	copy(unsafe.Slice(at[value](address), len(arguments)), arguments)
	result := lib.XJS_Call(q.tls, q.context, function, function, int32(len(arguments)), address)
	for _, argument := range arguments {
		q.free(argument)
	}
	return q.outcome(result)
}

// function returns a JavaScript function that takes a number and a string.
func (q *quickJS) function(body func(n int, text []byte) int) value {
	const arity = 2 // QuickJS fills in the arguments that are missing
	wrapper := func(_ *libc.TLS, _ uintptr, _ value, _ int32, argv uintptr) value {
		arguments := at[[arity]value](argv)
		n := q.tls.Alloc(8)
		defer q.tls.Free(8)
		result := 0
		if lib.XJS_ToInt32(q.tls, q.context, n, arguments[0]) == 0 {
			q.view(arguments[1], func(text []byte) { result = body(int(*at[int32](n)), text) })
		}
		if thrown, ok := q.outcome(arguments[0]); !ok {
			return lib.XJS_Throw(q.tls, q.context, thrown)
		}
		return q.integer(result)
	}
	return lib.XJS_NewCFunction2(q.tls, q.context, callback(q, wrapper), 0, arity, lib.EJS_CFUNC_generic, 0)
}

// getter returns a JavaScript function that takes nothing, and gives a BigInt.
func (q *quickJS) getter(body func() int64) value {
	wrapper := func(*libc.TLS, uintptr, value, int32, uintptr) value {
		return lib.XJS_NewBigInt64(q.tls, q.context, body())
	}
	return lib.XJS_NewCFunction2(q.tls, q.context, callback(q, wrapper), 0, 0, lib.EJS_CFUNC_generic, 0)
}

// seedRandom sets the state of Math.random, which must not be 0.
func (q *quickJS) seedRandom(seed uint64) { at[lib.TJSContext](q.context).Frandom_state = seed }

// runPending runs the pending promise callbacks until none is left, or one throws.
func (q *quickJS) runPending() (thrown value, ok bool) {
	for lib.XJS_ExecutePendingJob(q.tls, q.runtime, 0) > 0 { //nolint:revive // the condition does the work
	}
	return q.outcome(thrown)
}

// track is called by QuickJS when a promise is rejected, and when a rejected one gets a
// handler.
func (q *quickJS) track(_ *libc.TLS, _ uintptr, promise, reason value, handled int32, _ uintptr) {
	if r, known := q.rejected[promise]; known && handled != 0 {
		delete(q.rejected, promise)
		q.free(r.reason)
		q.free(promise)
	} else if !known && handled == 0 {
		q.rejections++
		key := lib.XDupValue(q.tls, q.context, promise)
		q.rejected[key] = rejection{order: q.rejections, reason: lib.XDupValue(q.tls, q.context, reason)}
	}
}

// unhandled returns the reason of the first rejection that has no handler.
func (q *quickJS) unhandled() (reason value, found bool) {
	var first rejection
	for _, r := range q.rejected {
		if !found || r.order < first.order {
			first = r
			found = true
		}
	}
	return first.reason, found
}
