package protocol

import "time"

// The methods of init jobs. Each request has the tool's latest job as its result.
const (
	MethodInitStart  = "tool/init/start"
	MethodInitRead   = "tool/init/read"
	MethodInitCancel = "tool/init/cancel"
	// MethodInitUpdated is a notification that the sidecar sends about the init jobs that it runs.
	MethodInitUpdated = "tool/init/updated"
)

// InitState is where an [InitJob] stands.
type InitState string

// The states of an init job, in order. It ends in one of the last two.
const (
	InitPending    InitState = "pending"
	InitInProgress InitState = "in_progress"
	InitCompleted  InitState = "completed"
	InitFailed     InitState = "failed"
)

// InitStates returns all the states.
func InitStates() []InitState {
	return []InitState{InitPending, InitInProgress, InitCompleted, InitFailed}
}

// Active reports whether a job in this state has yet to end.
func (s InitState) Active() bool { return s == InitPending || s == InitInProgress }

// InitParams are the params of the tool/init requests.
type InitParams struct {
	Tool string `json:"tool"`
	// Force makes a new init job redo the work that is already done.
	Force bool `json:"force,omitzero"`
}

// InitJob is one run of a tool's preparation. Its times are UTC. CreatedAt, StartedAt
// and CompletedAt are in that order, even if the clock is set back.
type InitJob struct {
	Tool        string     `json:"tool"`
	State       InitState  `json:"state"`
	CreatedAt   time.Time  `json:"createdAt"`
	StartedAt   *time.Time `json:"startedAt" jsonschema:"nullable"`
	CompletedAt *time.Time `json:"completedAt" jsonschema:"nullable"`
	// Message says what the job is doing, or what it did.
	Message string `json:"message"`
	// ErrorDetail is nil unless the job failed.
	ErrorDetail *string      `json:"errorDetail" jsonschema:"nullable"`
	Progress    InitProgress `json:"progress"`
	Force       bool         `json:"force"`
}

// InitProgress is how far a job has come. The total is 0 until it is known.
type InitProgress struct {
	DocumentsProcessed int `json:"documentsProcessed"`
	TotalDocuments     int `json:"totalDocuments"`
}

// SetInitStatus sets the InitStatus of each tool that supports init to the state of its init job.
func SetInitStatus(tools []Tool, jobs []InitJob) {
	states := map[string]*InitState{}
	for _, job := range jobs {
		states[job.Tool] = &job.State
	}
	for i, tool := range tools {
		if tool.SupportsInit {
			tools[i].InitStatus = states[tool.Name]
		}
	}
}
