package engine

import (
	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

// heap is QuickJS's allocator. When memory runs out it ends the process and does not return
// NULL. After a NULL, QuickJS may throw null, or drop a promise callback and go on as if all
// were well.
type heap struct {
	limit     uint64
	exhausted func() // must not return
}

func usableSize(_ *libc.TLS, block uintptr) lib.Tsize_t {
	return lib.Tsize_t(libc.UsableSize(block)) //nolint:unconvert // the two types are one only on some systems
}

func (h *heap) malloc(tls *libc.TLS, state uintptr, size lib.Tsize_t) uintptr {
	return h.realloc(tls, state, 0, size)
}

func (h *heap) free(tls *libc.TLS, state, block uintptr) { h.realloc(tls, state, block, 0) }

// realloc also keeps the count by which QuickJS times its garbage collector.
func (h *heap) realloc(tls *libc.TLS, state, block uintptr, size lib.Tsize_t) uintptr {
	used := &at[lib.TJSMallocState](state).Fmalloc_size
	if block != 0 {
		*used -= usableSize(tls, block)
	}
	if size == 0 {
		libc.Xfree(tls, block)
		return 0
	}
	//nolint:unconvert // size_t has 32 bits on some systems
	if uint64(size) > h.limit || uint64(*used)+uint64(size) > h.limit {
		h.exhausted()
	}
	block = libc.Xrealloc(tls, block, size)
	if block == 0 {
		h.exhausted()
	}
	*used += usableSize(tls, block)
	return block
}

// ceiling is how much the system lets the process grow, given the heap's limit.
// It has room for a block that is being moved, a result that is being read, and
// the Go stack of the deepest recursion.
func ceiling(limit uint64) uint64 { return 2*limit + 256<<20 }
