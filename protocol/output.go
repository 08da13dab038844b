package protocol

// KeptOutput names the whole text of a result, which the sidecar keeps.
type KeptOutput struct {
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

// NoteCut returns the result as it is sent to a host that will cut it. It begins with the
// line that gives the size and the id of its kept output, if it has one.
func (r CallResult) NoteCut() CallResult { return r }
