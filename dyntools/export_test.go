package dyntools

// Commits returns how many transactions the runtime has committed.
func (rt *Runtime) Commits() int { return rt.store.Commits() }
