package fence

import "container/list"

// recent is a set that keeps the keys that were added last.
type recent[K comparable] struct {
	limit   int
	order   list.List // of K, oldest first
	entries map[K]*list.Element
}

func newRecent[K comparable](limit int) *recent[K] {
	return &recent[K]{limit: limit, entries: map[K]*list.Element{}}
}

func (r *recent[K]) has(key K) bool { return r.entries[key] != nil }

func (r *recent[K]) add(key K) {
	r.remove(key)
	r.entries[key] = r.order.PushBack(key)
	if r.order.Len() > r.limit {
		r.remove(r.order.Front().Value.(K))
	}
}

func (r *recent[K]) remove(key K) {
	if entry := r.entries[key]; entry != nil {
		r.order.Remove(entry)
		delete(r.entries, key)
	}
}
