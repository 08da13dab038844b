package engine

// Unwanted reports whether what the call's work returns will be thrown away, as when the call
// was stopped. A call whose time is up still wants it.
func (c *Call) Unwanted() bool {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	return c.phase > expired
}
