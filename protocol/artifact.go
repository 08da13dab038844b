package protocol

import "time"

// Artifact describes a file that a tool has kept beside the state.
type Artifact struct {
	ID string `json:"id"`
	// Filename is the name under which it is exported.
	Filename  string `json:"filename"`
	MediaType string `json:"mediaType"`
	Size      int64  `json:"size"`
	// Metadata is what the tool says about it, such as an image's prompt and model.
	Metadata  map[string]string `json:"metadata"`
	ThreadID  string            `json:"threadId"`
	CallID    string            `json:"callId"`
	Tool      string            `json:"tool"`
	CreatedAt time.Time         `json:"createdAt"`
}
