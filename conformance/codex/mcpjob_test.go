//go:build unix

package codex

import (
	"fmt"
	"testing"
)

func TestMCPJobOutlivesCodex(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c, thread := r.withJobs("").mcpHost("on-request")
		handle := c.use(thread, "mcp__side.suite", nameOf("unit"))
		contains(t, "the handle", handle, "running", "job_status")
		job := firstID(t, "job_", handle)
		r.check(c.stdin.Close()) // Unlike quit, this does not wait for the job.
		c.exitCode()

		c = r.connect(nil, "codex", "app-server")
		c.resume(thread)
		r.release("unit", "all passed")
		status := c.use(thread, "mcp__side.job_status", fmt.Sprintf(`{"job":%q,"wait_seconds":20}`, job))
		contains(t, "the status", status, "completed", "verdict of unit")
		found := c.use(thread, "mcp__side.read_output", fmt.Sprintf(`{"id":%q,"grep":"verdict"}`, job))
		contains(t, "the output", found, "verdict of unit")
		c.quit()
	})
}
