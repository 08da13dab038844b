package mcpserver

import "time"

// SetRoundTime spares a test an hour of the runtime's polling.
func (o *Options) SetRoundTime(d time.Duration) { o.roundTime = d }
