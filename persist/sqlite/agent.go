package sqlite

import (
	"cmp"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func (t *tables) agent() string { return cmp.Or(t.batch.actingAs, t.store.options.Agent) }

func (t *tables) ActAs(agent string) {
	if agent != t.batch.actingAs {
		t.batch.actingAs = agent
		t.batch.forget()
	}
}

func (t *tables) SeesAllAgents() bool { return t.store.options.AllAgents }

func (t *tables) AgentOf(id string) string {
	if id == "" || !t.SeesAllAgents() {
		return ""
	}
	return value[string](t.session, `SELECT agent FROM interactions WHERE id = ?1
		UNION ALL SELECT job_agent FROM jobs WHERE job_id = ?2
		UNION ALL SELECT agent FROM outputs WHERE id = ?1 LIMIT 1`, id, protocol.JobID(id))
}

// listedAgent returns the one agent that a list covers, or "" for all. wanted may be empty.
func (t *tables) listedAgent(wanted string) string {
	if t.SeesAllAgents() {
		return wanted
	}
	return t.agent()
}

// listedAgents is listedAgent for a query that needs each agent's name.
func (t *tables) listedAgents(wanted string) []string {
	if agent := t.listedAgent(wanted); agent != "" {
		return []string{agent}
	}
	return t.agents()
}

func (t *tables) AgentsToReconcile() []string {
	return values[string](t.session, `SELECT agent FROM owners UNION SELECT agent FROM inboxes`)
}

// agents jumps from one name to the next in an index, so it does not grow with the journal.
func (t *tables) agents() []string {
	return values[string](t.session, `WITH RECURSIVE names (name) AS (SELECT min(agent) FROM calls
			UNION ALL SELECT (SELECT min(agent) FROM calls WHERE agent > name) FROM names WHERE name IS NOT NULL)
		SELECT name FROM names WHERE name IS NOT NULL`)
}

// toolsOf does the same for the tools that an agent has called.
func (t *tables) toolsOf(agent string) []string {
	return values[string](t.session, `WITH RECURSIVE names (name) AS (SELECT min(tool) FROM calls WHERE agent = ?1
			UNION ALL SELECT (SELECT min(tool) FROM calls WHERE agent = ?1 AND tool > name)
			FROM names WHERE name IS NOT NULL)
		SELECT name FROM names WHERE name IS NOT NULL`, agent)
}

func (t *tables) listAgents() (agents []protocol.AgentActivity) {
	const countJobs = `SELECT count(*) FROM jobs INDEXED BY jobs_open CROSS JOIN calls ON id = job_call
		WHERE job_agent = ? AND open
		AND (promoted OR worker != 0 AND (parent IS NOT NULL OR owner NOT IN (SELECT id FROM owners)))`
	for _, name := range t.agents() {
		agents = append(agents, protocol.AgentActivity{
			Agent:     name,
			Questions: value[int](t.session, `SELECT open FROM inboxes WHERE agent = ?`, name),
			Jobs:      value[int](t.session, countJobs, name),
			Tools:     t.toolsOf(name),
		})
	}
	return agents
}

func (t *tables) otherAgentsOf(threadID string) []string {
	const query = `SELECT 1 FROM calls INDEXED BY calls_by_thread
		WHERE agent = ? AND thread_id = ? AND delivery != 'done' LIMIT 1`
	return slices.DeleteFunc(t.agents(), func(agent string) bool {
		return agent == t.agent() || !value[bool](t.session, query, agent, threadID)
	})
}
