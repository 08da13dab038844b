package protocol

import "time"

// Topic is what a [Notification] is about.
type Topic string

// The topics.
const (
	TopicQuestion Topic = "question" // a question or an approval has been asked
	TopicJob      Topic = "job"      // a job has ended
	TopicUnknown  Topic = "unknown"  // a call with effects was cut off, and nobody knows its outcome
)

// Topics lists every topic.
func Topics() []Topic { return []Topic{TopicQuestion, TopicJob, TopicUnknown} }

// Notification tells people of something that they should look at. It leaves the machine, so
// it has no arguments and no output.
type Notification struct {
	// ID is the same each time that it is sent.
	ID        string           `json:"id"`
	Type      Topic            `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      NotificationData `json:"data"`
}

// NotificationData says which call a [Notification] is about.
type NotificationData struct {
	Agent    string `json:"agent"`
	ThreadID string `json:"threadId"`
	CallID   string `json:"callId"`
	Tool     string `json:"tool"`
	// Entry is the id of the call's entry in the journal.
	Entry string    `json:"entry"`
	State CallState `json:"state"`
	// Reason says what cut the call off, if a stop or the end of a process did.
	Reason Reason `json:"reason,omitempty"`
	// Job is set if the call is a job.
	Job string `json:"job,omitempty"`
	// Question is set for [TopicQuestion].
	Question *NotifiedQuestion `json:"question,omitzero"`
}

// NotifiedQuestion names a question.
type NotifiedQuestion struct {
	ID   string          `json:"id"`
	Kind InteractionKind `json:"kind"`
	// Title may be a model's text. A long one is cut.
	Title string `json:"title"`
}
