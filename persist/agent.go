package persist

import "github.com/toolsidecar/toolsidecar/protocol"

// A store is opened for one agent, and its tables find and write that agent's rows. A store may
// also be opened to see all agents, for a person who looks after them. Its lists then cover every
// agent, and a command that is given an id acts as the agent to which that id belongs.

// AgentTable says whose rows the other tables work on.
type AgentTable interface {
	// ActAs has them work on an agent's rows until the command ends. "" is the store's own agent.
	ActAs(agent string)
	// AgentOf returns the agent of a question, a job or an output. It returns "" if there is
	// none with that id, or if the store does not see all agents.
	AgentOf(id string) string
	// SeesAllAgents reports whether the store was opened so.
	SeesAllAgents() bool
	// AgentsToReconcile returns all agents that may have a dead process or an overdue call.
	AgentsToReconcile() []string
}

// addressed is a command that may name its subject by an id.
type addressed interface{ subject() string }

func (c *Answer) subject() string {
	if c.TakeOver { // A process holds only its own agent's calls.
		return ""
	}
	return c.Reference.ID
}

func (c *FindQuestion) subject() string { return c.Reference.ID }
func (c *ListJobs) subject() string     { return c.Search.ID }
func (c *Stop) subject() string         { return c.Scope.JobID }
func (c *FindOutput) subject() string   { return c.ID }

// ListAgents reads what each agent that has a call in the journal has open, by name. It does
// so whether or not the store sees all agents.
type ListAgents struct {
	command

	Agents []protocol.AgentActivity
}

// FindOtherAgents reads the other agents that have calls in a thread which are open, or whose outcomes its model lacks.
type FindOtherAgents struct {
	command
	ThreadID string

	Agents []string
}
