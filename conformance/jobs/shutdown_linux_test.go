package jobs

import "testing"

func TestShutdownStopsAJobThatIsStillBeingTakenOver(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	job := h.begin("a")
	h.crash()
	h = m.serve()
	h.send("thread/declare", object{"threadId": "t"})
	h.request("shutdown", nil)
	h.exits(0)
	m.equal(m.stateOf(job), "unknown")
	m.gone("a")
}
