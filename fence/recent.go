package fence

import "container/list"

// moment is a logical time that orders events. The first event has 1.
type moment uint64

// recent is a set of limited size. When it is full, adding a key drops the oldest.
type recent[K comparable] struct {
	limit   int
	clock   *moment
	order   list.List // of K, oldest first
	entries map[K]entry
}

type entry struct {
	place *list.Element
	added moment
}

func newRecent[K comparable](limit int, clock *moment) *recent[K] {
	return &recent[K]{limit: limit, clock: clock, entries: map[K]entry{}}
}

// added returns when a key was last added, or 0 if it is not in the set.
func (r *recent[K]) added(key K) moment { return r.entries[key].added }

func (r *recent[K]) has(key K) bool { return r.added(key) != 0 }

func (r *recent[K]) add(key K) {
	r.remove(key)
	*r.clock++
	r.entries[key] = entry{r.order.PushBack(key), *r.clock}
	if r.order.Len() > r.limit {
		r.remove(r.order.Front().Value.(K))
	}
}

func (r *recent[K]) remove(key K) {
	if r.has(key) {
		r.order.Remove(r.entries[key].place)
		delete(r.entries, key)
	}
}
